"""TF Serving's protocol, over tiny models whose version n multiplies by n."""

import shutil

import grpc
import pytest
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from fancycle.core.config import Config
from fancycle.core.files import write_text
from fancycle.serving.service import running
from tests.serving.support import QUICK, eventually, status_of

FLOAT, STRING = tf.float32.as_datatype_enum, tf.string.as_datatype_enum
THREE = {"dim": [{"size": 3}]}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for number in (1, 2, 3):
        root = tf.Module()
        root.factor = tf.Variable(float(number))

        def serve(x, word, factor=root.factor):
            return {"scaled": x * factor, "length": tf.cast(tf.strings.length(word), tf.float32)}

        specs = {
            "x": tf.TensorSpec([None], name="x"),
            "word": tf.TensorSpec([None], tf.string, "word"),
        }
        function = tf.function(lambda x, word: serve(x, word), autograph=False)
        tf.saved_model.save(root, folder / str(number), function.get_concrete_function(**specs))
    return folder


def request(spec=None, wanted=(), **inputs):
    given = {"x": tf.make_tensor_proto([1.0, 2.0]), "word": tf.make_tensor_proto(["é"])} | inputs
    return PredictRequest(
        model_spec={"name": "m"} | (spec or {}),
        inputs={name: tensor for name, tensor in given.items() if tensor is not None},
        output_filter=wanted,
    )


class Server:
    def __init__(self, models, workspace):
        self.folder = workspace / "serving"
        self.config = Config(workspace=workspace, serving=QUICK)
        shutil.copytree(models, self.folder / "m")

    def connect(self, address):
        channel = grpc.insecure_channel(address)
        self.stub, self.models = PredictionServiceStub(channel), ModelServiceStub(channel)

    def ask_for(self, policy, **labels):
        named = " ".join(f'version_labels {{ key: "{k}" value: {v} }}' for k, v in labels.items())
        write_text(
            self.folder / "models.config",
            f"""model_config_list {{ config {{ name: "m" base_path: "/moved/m"
                model_platform: "tensorflow" model_version_policy {{ {policy} }} {named} }} }}""",
        )

    def version(self, **spec):
        answer = self.stub.Predict(request(spec))
        assert answer.outputs["scaled"].float_val[0] == answer.model_spec.version.value
        return answer.model_spec.version.value

    def states(self, **spec):
        answer = self.models.GetModelStatus(GetModelStatusRequest(model_spec={"name": "m"} | spec))
        name = ModelVersionStatus.State.Name
        return {
            s.version: name(s.state) + " failed" * bool(s.status.error_code)
            for s in answer.model_version_status
        }


@pytest.fixture(scope="module")
def steady(models, tmp_path_factory):
    server = Server(models, tmp_path_factory.mktemp("steady"))
    server.ask_for("specific { versions: [1, 2, 9] }", stable=1, canary=2)
    with running(server.config) as service:
        server.connect(service.address)
        yield server


@pytest.fixture
def server(models, tmp_path):
    server = Server(models, tmp_path)
    server.ask_for("specific { versions: 1 }", stable=1)
    with running(server.config) as service:
        server.connect(service.address)
        yield server


def test_versions_and_labels_choose_what_answers(steady):
    assert steady.version() == 2
    assert steady.version(version={"value": 1}) == 1
    assert [steady.version(version_label=label) for label in ("stable", "canary")] == [1, 2]


def test_answers_use_typed_fields_and_obey_the_filter(steady):
    answer = steady.stub.Predict(request())
    assert {n: list(t.float_val) for n, t in answer.outputs.items()} == {
        "scaled": [2, 4],
        "length": [2],
    }
    assert answer.model_spec.signature_name == "serving_default"
    assert list(steady.stub.Predict(request(wanted=["length"])).outputs) == ["length"]


@pytest.mark.parametrize(
    ("tensor", "scaled"),
    [
        ({"float_val": [1, 5]}, [2, 10, 10]),
        ({"float_val": [1, 2, 3, 4]}, [2, 4, 6]),
        ({"float_val": [7, 7, 7], "tensor_content": bytes(12)}, [0, 0, 0]),
    ],
)
def test_short_lists_are_padded_long_ones_cut_and_content_wins(steady, tensor, scaled):
    x = TensorProto(dtype=FLOAT, tensor_shape=THREE, **tensor)
    assert steady.stub.Predict(request(x=x)).outputs["scaled"].float_val == scaled


@pytest.mark.parametrize(
    ("faulty", "code"),
    [
        (PredictRequest(), "INVALID_ARGUMENT"),
        (request({"name": ""}), "INVALID_ARGUMENT"),
        (request({"name": "other"}), "NOT_FOUND"),
        (request({"version": {"value": 3}}), "NOT_FOUND"),
        (request({"version": {"value": 0}}), "NOT_FOUND"),
        (request({"version_label": "beta"}), "INVALID_ARGUMENT"),
        (request({"name": "other", "version_label": "stable"}), "INVALID_ARGUMENT"),
        (request({"signature_name": "other"}), "FAILED_PRECONDITION"),
        (request(x=None), "INVALID_ARGUMENT"),
        (request(extra=tf.make_tensor_proto([1.0])), "INVALID_ARGUMENT"),
        (request(x=tf.make_tensor_proto([1.0], tf.float64)), "INVALID_ARGUMENT"),
        (request(x=tf.make_tensor_proto([[1.0]])), "INVALID_ARGUMENT"),
        (
            request(x={"dtype": FLOAT, "tensor_shape": THREE, "tensor_content": b"x"}),
            "INVALID_ARGUMENT",
        ),
        (
            request(x={"dtype": FLOAT, "tensor_shape": {"dim": [{"size": 2**40}]}}),
            "INVALID_ARGUMENT",
        ),
        (
            request(
                word={
                    "dtype": STRING,
                    "tensor_shape": {"dim": [{"size": 10**6}]},
                    "string_val": [bytes(99)],
                }
            ),
            "INVALID_ARGUMENT",
        ),
        (request(wanted=["other"]), "INVALID_ARGUMENT"),
        (request(wanted=["length", "length"]), "INVALID_ARGUMENT"),
    ],
)
def test_faults_get_tf_servings_codes(steady, faulty, code):
    assert status_of(steady.stub.Predict, faulty) == code


def test_metadata_names_the_version_behind_a_label(steady):
    asked = GetModelMetadataRequest(model_spec={"name": "m", "version_label": "stable"})
    assert status_of(steady.stub.GetModelMetadata, asked) == "INVALID_ARGUMENT"
    asked.metadata_field.append("signature_def")
    answer, signatures = steady.stub.GetModelMetadata(asked), SignatureDefMap()
    assert answer.metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def["serving_default"].inputs) == {"x", "word"}
    assert answer.model_spec.version.value == 1


def test_status_lists_versions_and_ignores_labels(steady):
    assert steady.states(version_label="stable") == {2: "AVAILABLE", 1: "AVAILABLE"}
    assert steady.states(version={"value": 1}) == {1: "AVAILABLE"}
    assert status_of(steady.states, version={"value": 3}) == "NOT_FOUND"
    assert status_of(steady.states, name="other") == "NOT_FOUND"


def test_it_follows_each_version_policy(server):
    (server.folder / "m/3").rename(server.folder / "m/003")
    (server.folder / "m/.staging-9").mkdir()
    server.ask_for("")
    eventually(lambda: server.states() == {3: "AVAILABLE", 1: "END"})
    assert status_of(server.version, version={"value": 1}) == "NOT_FOUND"
    server.ask_for("latest { num_versions: 2 }")
    eventually(lambda: server.states() == {3: "AVAILABLE", 2: "AVAILABLE", 1: "END"})
    server.ask_for("all {}", stable=8)
    eventually(lambda: set(server.states().values()) == {"AVAILABLE"})
    write_text(server.folder / "models.config", "model_config_list {}")
    eventually(lambda: status_of(server.version) == "NOT_FOUND")


def cut_weights(folder):
    next(folder.glob("variables/*.data-*")).write_bytes(b"cut")


def failing_warmup(folder):
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra/tf_serving_warmup_requests")) as file:
        file.write(PredictionLog(predict_log={"request": request(x=None)}).SerializeToString())


@pytest.mark.parametrize("damage", [cut_weights, failing_warmup])
def test_a_broken_version_leaves_the_old_one_serving(server, damage):
    damage(server.folder / "m/2")
    server.ask_for("specific { versions: 2 }", stable=2)
    eventually(lambda: server.states() == {2: "END failed", 1: "AVAILABLE"})
    assert server.version(version_label="stable") == server.version() == 1
    server.ask_for("specific { versions: 3 }", stable=3)
    eventually(lambda: server.version(version_label="stable") == 3)


def test_a_restart_on_a_broken_version_serves_the_one_before(models, tmp_path):
    server = Server(models, tmp_path)
    cut_weights(server.folder / "m/2")
    server.ask_for("all {}", stable=2, canary=3)
    with running(server.config) as service:
        server.connect(service.address)
        assert server.version(version_label="stable") == 1


def test_a_bad_config_file_changes_nothing(server, caplog):
    write_text(server.folder / "models.config", "model_config_list { config { nam")
    eventually(lambda: "Keeping the models" in caplog.text)
    assert server.version(version_label="stable") == 1

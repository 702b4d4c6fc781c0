"""Pushing to a server that keeps TF Serving's rule: a label moves only to a loaded version."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import numpy as np
import pytest

from fancycle.core.errors import FancycleError, InputError
from fancycle.core.workspace import Workspace
from fancycle.serving.model_info import INFO_FILE, ModelInfo
from fancycle.serving.push import push
from fancycle.serving.push_checks import verify
from fancycle.serving.registry import live
from fancycle.serving.registry_labels import promote, rollback
from tests.registry.support import candidate, changed, march, publish, served


class StrictServer:
    """Polls models.config, and takes a moment to load a version."""

    def __init__(self, config, folder):
        from fancycle.serving.export import warmup_requests

        self.config, self.loads, self.skew = config, True, 0
        self.ready_at, self.labels, self.rejected = {}, {}, []
        requests = (request.inputs for request in warmup_requests(folder))
        self.answers = list(zip(requests, ModelInfo.of(folder).known_scores, strict=True))
        self.stopped = threading.Event()

    def poll(self):
        while not self.stopped.wait(0.02):
            with suppress(FileNotFoundError, KeyError):  # Until the first version is listed.
                self.reload(*served(self.config))

    def reload(self, stable, canary, listed):
        labels = {"stable": stable, "canary": canary}
        if any(
            self.labels.get(k) not in (None, v) and not self.ready(v) for k, v in labels.items()
        ):
            self.rejected.append(labels)
            return
        self.ready_at = {v: self.ready_at.get(v, time.monotonic() + 0.2) for v in listed}
        self.labels = labels
        if not self.loads:
            self.ready_at |= {v: np.inf for v in listed if v not in labels.values()}

    def ready(self, version):
        return self.ready_at.get(version, np.inf) <= time.monotonic()

    def GetModelStatus(self, request, context):
        version = request.model_spec.version.value
        if version not in self.ready_at:
            context.abort(grpc.StatusCode.NOT_FOUND, "no such version")
        state = "AVAILABLE" if self.ready(version) else "LOADING"
        return self.status(model_version_status=[{"version": version, "state": state}])

    def GetModelMetadata(self, request, context):
        version = self.labels.get(request.model_spec.version_label)
        if not version or list(request.metadata_field) != ["signature_def"]:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "unknown label or field")
        return self.metadata(model_spec={"version": {"value": version}})

    def Predict(self, request, context):
        import tensorflow as tf

        assert self.ready(request.model_spec.version.value)
        scores = next(scores for inputs, scores in self.answers if inputs == request.inputs)
        return self.prediction(outputs={"scores": tf.make_tensor_proto(np.add(scores, self.skew))})

    Classify = Regress = MultiInference = HandleReloadConfigRequest = Predict


@pytest.fixture
def strict(config, exported):
    """(config that names the server, the server, a SavedModel), with version 1 live."""
    from tensorflow_serving.apis import (
        get_model_metadata_pb2,
        get_model_status_pb2,
        model_service_pb2_grpc,
        predict_pb2,
        prediction_service_pb2_grpc,
    )

    folder = exported[-1]
    servicer, server = StrictServer(config, folder), grpc.server(ThreadPoolExecutor(2))
    servicer.status = get_model_status_pb2.GetModelStatusResponse
    servicer.metadata = get_model_metadata_pb2.GetModelMetadataResponse
    servicer.prediction = predict_pb2.PredictResponse
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, server)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    poller = threading.Thread(target=servicer.poll)
    poller.start()
    servicer.stop = lambda: server.stop(0).wait()
    try:
        config = changed(config, registry={"server": address, "server_timeout_seconds": 60})
        publish(config, folder, march(1))
        yield config, servicer, folder
    finally:
        servicer.stopped.set()
        poller.join()
        servicer.stop()


def impatient(config):
    return changed(config, registry={"server_timeout_seconds": 0.5})


def test_every_label_move_is_one_that_the_server_accepts(strict):
    config, server, folder = strict
    for day in (2, 3):
        assert publish(config, folder, march(day)).version == server.labels["stable"] == day
    assert rollback(config, number=1).version == server.labels["stable"] == 1
    assert promote(config).version == server.labels["stable"] == 3
    assert server.rejected == []


def test_a_version_that_the_server_cannot_load_gets_no_label_until_it_can(strict):
    config, server, folder = strict
    server.loads, challenger = False, candidate(config, march(2), folder)
    with pytest.raises(InputError, match="did not load fancycle version 2"):
        push(impatient(config), challenger)
    assert served(config) == (1, 1, [1])
    server.loads = True
    while 2 in server.ready_at:
        time.sleep(0.02)
    assert push(config, challenger).version.version == server.labels["stable"] == 2


def test_a_server_that_gives_other_scores_gets_no_label(strict):
    config, server, folder = strict
    server.skew = 0.01
    with pytest.raises(FancycleError, match=r"differ from the trained network's by 0\.01"):
        publish(config, folder, march(2))
    assert served(config) == (1, 1, [1])


def test_a_rollback_takes_effect_while_the_server_is_down(strict):
    config, server, folder = strict
    publish(config, folder, march(2))
    server.stop()
    with pytest.raises(InputError, match="UNAVAILABLE"):
        rollback(impatient(config))
    assert live(Workspace(config.workspace)).version == served(config)[0] == 1


def test_the_embedded_server_confirms_pushes_and_a_rollback(config, exported):
    from fancycle.serving.service import running

    config = changed(config, serving={"poll_seconds": 0.05})
    publish(config, exported[-1], march(1))
    with running(config) as service:
        config = changed(config, registry={"server": service.address, "server_timeout_seconds": 60})
        assert publish(config, exported[-1], march(2)).version == 2
        assert publish(changed(config, registry={"name": "new"}), exported[-1], march(2))
        assert rollback(config, "fancycle").version == 1

        broken = shutil.copytree(exported[-1], config.workspace / "broken")
        (broken / "saved_model.pb").write_bytes(b"torn")
        with pytest.raises(InputError, match="did not load new version 2"):
            publish(changed(impatient(config), registry={"name": "new"}), broken, march(3))
    assert served(config, "new") == (1, 1, [1])


def test_verify_loads_the_model_and_compares_its_scores(tmp_path, exported):
    folder = shutil.copytree(exported[-1], tmp_path / "copy")
    assert verify(folder) == verify(exported[-1])
    info = ModelInfo.of(folder)
    wrong = tuple(tuple(score + 0.01 for score in scores) for scores in info.known_scores)
    info.model_copy(update={"known_scores": wrong}).write(folder / INFO_FILE)
    with pytest.raises(FancycleError, match="differ"):
        verify(folder)

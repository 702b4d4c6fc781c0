"""Seeded hostile requests get a fitting status or finite scores, and the server goes on."""

import math
import random
from collections import Counter

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from fancycle.features.schema import raw_inputs
from fancycle.ingest.ingest import ingest
from fancycle.serving.ranker.ranker_pb2 import RankRequest, RankResponse, RecordRequest
from fancycle.serving.service import running
from tests.serving.support import NOON, copy_of, publish_eve, recorded

PREDICT = "/tensorflow.serving.PredictionService/Predict"
RANK, RECORD = "/fancycle.v1.Ranker/Rank", "/fancycle.v1.Ranker/Record"
KNOWN = ["user-1", "item-1", "item-2", "category-1"]
ODD = ["never seen", "\0", "a\0b", "é", "e\u0301", "🙂" * 99, "\u202eabc", "\ufeff", "\u2028", "\r"]
ODD += ['"; DROP TABLE entries; --', "../../FORMAT", "a\nb", "null", "=1+1", "[1]", "\U0010ffff"]
UNUSABLE = ["", " ", "x" * 513]
INTEGERS = [0, 1, -1, 7, NOON, NOON - 1000, NOON * 1000, 2**63 - 1, -(2**63)]
FLOATS = [0, 1, 50, -1, 1e38, math.inf, -math.inf, math.nan]


@pytest.fixture(scope="module")
def served(pushed, tmp_path_factory):
    config = publish_eve(copy_of(pushed, tmp_path_factory.mktemp("fuzzed")))
    with running(config) as service, grpc.insecure_channel(service.address) as channel:

        def call(method, message):
            try:
                return "OK", channel.unary_unary(method)(message, 60)
            except grpc.RpcError as error:
                return error.code().name, error.details()

        yield config, call
        assert call(RANK, RankRequest(user_id="u", item_ids=["a"]).SerializeToString())[0] == "OK"


def corrupted(draw, request):
    """Usually its bytes as they are; sometimes cut, or with one changed."""
    message = bytearray(request.SerializeToString())
    if message and draw.random() < 0.1:
        place = draw.randrange(len(message))
        message[place : draw.choice([place + 1, None])] = draw.randbytes(1)
    return bytes(message)


def predict_request(draw, config, **sizes):
    sizes = {
        group: sizes.get(group, draw.choice([0, 1, 1, 2, 5]))
        for group in ("request", "clicks", "exposures", "candidates")
    }
    request, wild = PredictRequest(model_spec={"name": "fan"}), draw.random()
    for name, raw in raw_inputs(config.features).items():
        shape = [sizes["request"]] + [sizes[raw.group]] * (raw.group != "request")
        pool = {
            "string": [text.encode() for text in KNOWN + ODD + UNUSABLE] + [b"\xff\xfe"],
            "int64": INTEGERS,
            "float32": FLOATS if wild < 0.3 else FLOATS[:3],
        }[raw.dtype]
        values = np.array(
            draw.choices(pool, k=math.prod(shape)), tf.as_dtype(raw.dtype).as_numpy_dtype
        )
        request.inputs[name].CopyFrom(tf.make_tensor_proto(values.reshape(shape), raw.dtype))
    return request


def spoil(draw, request):
    name = draw.choice(sorted(request.inputs))
    tensor = request.inputs[name]
    match draw.randrange(5):
        case 0:
            del request.inputs[name]
        case 1:
            tensor.dtype = draw.choice(
                [t for t in (0, 1, 2, 3, 7, 9, 20, 21, 999) if t != tensor.dtype]
            )
        case 2:
            tensor.tensor_shape.dim.add(size=1)
        case 3:
            tensor.tensor_shape.dim[-1].size += draw.choice([1, 10**9, -9])
        case 4:
            tensor.tensor_shape.unknown_rank = True


def test_predict(served):
    config, call = served
    draw, outcomes = random.Random(0), Counter()
    for _ in range(400):
        request, spoilt = predict_request(draw, config), draw.random() < 0.3
        if spoilt:
            spoil(draw, request)
        message = request.SerializeToString() if spoilt else corrupted(draw, request)
        code, answer = call(PREDICT, message)
        outcomes[code] += 1
        assert code in (
            ["INVALID_ARGUMENT"] if spoilt else ["OK", "INVALID_ARGUMENT", "NOT_FOUND"]
        ), answer
        if code == "OK":
            scores = PredictResponse.FromString(answer).outputs["scores"].float_val
            assert all(0 <= score <= 1 for score in scores)
    assert min(outcomes["OK"], outcomes["INVALID_ARGUMENT"]) > 100


@pytest.mark.parametrize(
    "sizes", [{"candidates": 50_001}, {"clicks": 3000}, {"exposures": 40_000, "candidates": 1000}]
)
def test_predict_refuses_work_past_its_limits(served, sizes):
    config, call = served
    request = predict_request(random.Random(0), config, request=1, **sizes)
    code, message = call(PREDICT, request.SerializeToString())
    assert code == "INVALID_ARGUMENT" and "past the limit" in message


def test_a_message_past_the_limit_is_refused(served):
    assert served[1](RANK, bytes(33 * 2**20))[0] == "RESOURCE_EXHAUSTED"


def test_rank_and_record(served):
    config, call = served
    draw, outcomes = random.Random(0), Counter()

    def text():
        return draw.choice(UNUSABLE if draw.random() < 0.03 else KNOWN + ODD)

    def moment():
        return draw.choice(INTEGERS) if draw.random() < 0.1 else NOON + draw.randrange(10**7)

    for _ in range(250):
        user, items = text(), [text() for _ in range(draw.choice([0, 1, 3, 8]))]
        shown = [
            {
                "item_id": item,
                "category_id": draw.choice([None, text()]),
                "position": draw.choice([None, 0, -1, 2**31 - 1]),
                "score": draw.choice(FLOATS),
                **draw.choice([{}, {"clicked": True}, {"clicked": True, "click_time": moment()}]),
            }
            for item in items
        ]
        record = RecordRequest(
            user_id=user, request_id=text(), timestamp=moment(), arm=text(), impressions=shown
        )
        rank = RankRequest(
            user_id=user, item_ids=items, timestamp=moment(), categories={text(): text()}
        )
        for method, request in ((RECORD, record), (RANK, rank)):
            code, answer = call(method, corrupted(draw, request))
            outcomes[method, code] += 1
            assert code in ("OK", "INVALID_ARGUMENT"), answer
        if code == "OK":
            ranking = RankResponse.FromString(answer)
            assert not ranking.fallback, ranking.fallback_reason
            assert all(0 <= score <= 1 for score in (*ranking.scores, *ranking.fatigue))
    assert min(outcomes.values()) > 30
    assert len(recorded(config)) > 200
    assert ingest(config).quarantined == 0  # Whatever was acknowledged can be trained on.

"""Made-up requests that warm a version up and prove that it scores as it was trained to."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from fancycle.core.clock import HOUR
from fancycle.core.config.features import FeaturesConfig
from fancycle.features.records import Lists, Requests
from fancycle.features.schema import raw_inputs
from fancycle.features.vocabulary import id_columns
from fancycle.serving.model_info import WARMUP_FILE
from fancycle.serving.runtime import SIGNATURE

_SIZES = (
    {"clicks": 1, "exposures": 1, "candidates": 1},
    {"clicks": 20, "exposures": 100, "candidates": 50},
)


def made_up_requests(settings: FeaturesConfig, vocabularies: Path, now: int) -> list[Requests]:
    """They hold known items and categories, but no real user and no user's attributes."""
    words = {
        column: _first_lines(vocabularies / f"{name}.txt")
        for name, column in id_columns(settings).items()
        if not name.startswith("user")
    }
    random, requests = np.random.default_rng(0), []
    for sizes in _SIZES:
        columns: dict[str, dict[str, np.ndarray]] = {group: {} for group in (*sizes, "request")}
        for name, raw in raw_inputs(settings).items():
            size = sizes.get(raw.group, 1)
            if raw.dtype == "string":
                choices = words.get(
                    name.removeprefix("click_").removeprefix("exposure_"), ["warm-up"]
                )
                values = random.choice(np.array(choices, object), size)
            elif name.endswith("_time"):
                values = now - np.arange(size, 0, -1) * HOUR
            elif name == "timestamp":
                values = np.array([now])
            else:
                values = random.integers(0, 2, size).astype(raw.dtype) + name.endswith(
                    ("shown", "impressions")
                )
            columns[raw.group][name] = values
        lists = {group: Lists(np.array([size]), columns[group]) for group, size in sizes.items()}
        requests.append(Requests(columns["request"], lists))
    return requests


def _first_lines(path: Path) -> list[str]:
    with path.open(encoding="utf-8", newline="\n") as lines:
        return [line.removesuffix("\n") for line in islice(lines, 50)]


def write_warmup(folder: Path, requests: list[Mapping[str, np.ndarray]]) -> None:
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as file:
        for inputs in requests:
            record = prediction_log_pb2.PredictionLog()
            request = record.predict_log.request
            request.model_spec.signature_name = SIGNATURE
            for name, values in inputs.items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(values))
            file.write(record.SerializeToString())


def warmup_requests(folder: Path) -> list[predict_pb2.PredictRequest]:
    records = tf.data.TFRecordDataset(str(folder / WARMUP_FILE)).as_numpy_iterator()
    return [prediction_log_pb2.PredictionLog.FromString(r).predict_log.request for r in records]

"""Scoring by a TF Serving that follows the same workspace."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import grpc
import numpy as np
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from fancycle.core.config.features import FeaturesConfig
from fancycle.core.config.serving import ServingConfig
from fancycle.core.workspace import Workspace
from fancycle.features.records import Columns
from fancycle.serving.breaker import Breaker
from fancycle.serving.client import CHANNEL_OPTIONS
from fancycle.serving.guard import CallError, Code
from fancycle.serving.model_info import ModelInfo
from fancycle.serving.predict.tensors import fill, to_array
from fancycle.serving.ranker.scorer import Query, Scored
from fancycle.serving.registry import version_folder


class RemoteScorer:
    """Asks by label, so that each replica moves when it is ready. The answer names the version."""

    def __init__(self, address: str, settings: ServingConfig, workspace: Workspace) -> None:
        self._address, self._settings, self._workspace = address, settings, workspace
        self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = PredictionServiceStub(self._channel)
        self._breaker = Breaker(
            lambda e: isinstance(e, grpc.RpcError) and e.code() == Code.DEADLINE_EXCEEDED,
            lambda: CallError(Code.UNAVAILABLE, f"TF Serving at {address} is not answering."),
        )
        self._versions: dict[tuple[str, str], int] = {}
        self._features = lru_cache(maxsize=64)(self._read_features)

    def version(self, model: str, label: str) -> int:
        return self._resolve(
            model, label, time.monotonic() + self._settings.tf_serving_timeout_seconds
        )

    def score(self, model: str, label: str, query: Query, seconds: float) -> Scored:
        deadline = time.monotonic() + min(seconds, self._settings.tf_serving_timeout_seconds)
        expected = self._versions.get((model, label)) or self._resolve(model, label, deadline)
        features = self._features(model, expected)
        try:
            scored = self._predict(model, label, query, features, deadline)
        except CallError as error:
            if error.code != Code.INVALID_ARGUMENT:
                raise
            version = self._resolve(model, label, deadline)
        else:
            version = self._versions[model, label] = scored.version
            if version == expected or self._features(model, version) == features:
                return scored
        # The label has moved to a version that takes other inputs.
        return self._predict(model, version, query, self._features(model, version), deadline)

    def close(self) -> None:
        self._channel.close()

    def _resolve(self, model: str, label: str, deadline: float) -> int:
        request = GetModelMetadataRequest(
            model_spec={"name": model, "version_label": label}, metadata_field=["signature_def"]
        )
        with self._explained():
            answer = self._stub.GetModelMetadata(request, deadline - time.monotonic())
        self._versions[model, label] = answer.model_spec.version.value
        return answer.model_spec.version.value

    def _predict(
        self, model: str, which: str | int, query: Query, features: FeaturesConfig, deadline: float
    ) -> Scored:
        choice = (
            {"version_label": which} if isinstance(which, str) else {"version": {"value": which}}
        )
        request = PredictRequest(model_spec={"name": model, **choice})
        fill(request.inputs, fixed_shapes(query, features, self._settings.tf_serving_width))
        with self._explained():
            answer = self._stub.Predict(request, deadline - time.monotonic())
        count = len(query.candidates["item_id"])
        outputs = {name: to_array(name, t).ravel()[:count] for name, t in answer.outputs.items()}
        return Scored(answer.model_spec.version.value, outputs)

    def _read_features(self, model: str, version: int) -> FeaturesConfig:
        try:
            return ModelInfo.of(version_folder(self._workspace, model, version)).features
        except (OSError, ValueError) as error:
            self._versions.clear()
            message = f"The workspace has no readable version {version} of {model}."
            raise CallError(Code.FAILED_PRECONDITION, message) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._breaker.attempt():
                yield
        except grpc.RpcError as error:
            message = f"TF Serving at {self._address} gave {error.code().name}: {error.details()}"
            raise CallError(error.code(), message) from None


def fixed_shapes(query: Query, features: FeaturesConfig, width: int) -> Columns:
    """TF Serving batches only requests that agree in every dimension but the first.

    So the history is padded to its caps, and the candidates are dealt into rows of `width`.
    """
    groups = query.inputs(features)
    rows = -(-len(query.candidates["item_id"]) // width)
    inputs: Columns = {name: values.repeat(rows) for name, values in groups["request"].items()}
    for name, values in groups["candidates"].items():
        inputs[name] = _padded(values, rows * width).reshape(rows, width)
    for group, cap in (("clicks", features.history), ("exposures", features.exposures)):
        for name, values in groups[group].items():
            inputs[name] = _padded(values, cap)[None].repeat(rows, axis=0)
    return inputs


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    padded = np.full(size, "" if values.dtype.hasobject else 0, values.dtype)
    padded[: len(values)] = values
    return padded

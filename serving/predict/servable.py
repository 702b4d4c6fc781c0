"""One loaded version of a model, and how it answers Predict."""

import weakref
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from fancycle.features.records import Columns
from fancycle.features.schema import PADDING_MARK
from fancycle.serving.guard import CallError, Code, invalid
from fancycle.serving.model_info import INFO_FILE, WARMUP_FILE, ModelInfo
from fancycle.serving.predict.tensors import shape_of, to_array
from fancycle.serving.push_checks import check_scores
from fancycle.serving.runtime import SIGNATURE, Runtime
from fancycle.serving.warmup import warmup_requests

MAX_WARMUP_REQUESTS = 1000
MAX_SCORES = 50_000
MAX_CLICK_PAIRS = 8_000_000
MAX_EXPOSURE_PAIRS = 32_000_000


class Servable:
    """Constructing one loads it and warms it up. It unloads with the last call that uses it."""

    def __init__(self, folder: Path, version: int) -> None:
        self.version = version
        self.runtime = Runtime(folder)
        weakref.finalize(self, self.runtime.close).atexit = False
        self._dtypes = {name: spec.dtype for name, spec in self.runtime.signature.inputs.items()}
        self.info = ModelInfo.of(folder) if (folder / INFO_FILE).exists() else None
        requests = warmup_requests(folder) if (folder / WARMUP_FILE).exists() else []
        if len(requests) > MAX_WARMUP_REQUESTS:
            raise ValueError(f"it has over {MAX_WARMUP_REQUESTS:,} warm-up requests")
        answers = [self.predict(request) for request in requests]
        if self.info:
            check_scores(folder, [answer["scores"] for answer in answers], "This server")

    def predict(self, request: PredictRequest) -> Columns:
        if (signature := request.model_spec.signature_name or SIGNATURE) != SIGNATURE:
            raise CallError(
                Code.FAILED_PRECONDITION, f"There is no signature {signature!r}; use {SIGNATURE}."
            )
        self._check_inputs(request)
        wanted, known = list(request.output_filter), self.runtime.signature.outputs
        if len(set(wanted)) < len(wanted) or not set(wanted) <= known.keys():
            raise invalid(f"output_filter may name each of {sorted(known)} once, not {wanted}.")
        return self.run({name: to_array(name, t) for name, t in request.inputs.items()}, wanted)

    def run(self, inputs: Columns, wanted: list[str] | None = None) -> Columns:
        try:
            outputs = self.runtime.run(inputs, wanted)
        except tf.errors.OpError as error:
            code = next(code for code in Code if code.value[0] == error.error_code)
            raise CallError(code, _cause(error.message)) from None
        except ValueError as error:  # The session checks ranks before the graph runs.
            raise invalid(str(error)) from None
        if not all(np.isfinite(values).all() for values in outputs.values()):
            raise invalid("The inputs hold numbers so far out of range that no score is finite.")
        return outputs

    def _check_inputs(self, request: PredictRequest) -> None:
        if missing := self._dtypes.keys() - set(request.inputs):
            raise invalid(f"The request lacks the inputs {sorted(missing)}.")
        if extra := set(request.inputs) - self._dtypes.keys():
            raise invalid(f"The signature has no inputs {sorted(extra)}.")
        for name, tensor in request.inputs.items():
            if tensor.dtype != self._dtypes[name]:
                raise invalid(f"{name} must be of the type {DataType.Name(self._dtypes[name])}.")
        if self.info:
            _check_size(request)


def _check_size(request: PredictRequest) -> None:
    """A small message can ask for a vast attention matrix, so that is what the limits bound."""
    shapes = {group: shape_of(name, request.inputs[name]) for group, name in PADDING_MARK.items()}
    if any(len(shape) != 2 for shape in shapes.values()):
        raise invalid(f"{', '.join(PADDING_MARK.values())} must have the shape [batch, width].")
    rows, candidates = shapes["candidates"]
    clicks, exposures, candidates = shapes["clicks"][1], shapes["exposures"][1], max(candidates, 1)
    click_pairs = rows * clicks * (clicks + candidates)
    for what, size, limit in (
        ("rows x candidates", rows * candidates, MAX_SCORES),
        ("rows x clicks x (clicks + candidates)", click_pairs, MAX_CLICK_PAIRS),
        ("rows x exposures x candidates", rows * exposures * candidates, MAX_EXPOSURE_PAIRS),
    ):
        if size > limit:
            raise invalid(f"{what} is {size:,}, past the limit of {limit:,}. Split the request.")


def _cause(message: str) -> str:
    """TensorFlow wraps the cause in the name of the node and the stack that built it."""
    lines = [line.strip() for line in message.partition("Original stack trace")[0].splitlines()]
    causes = [line for line in lines if line and not line.startswith(("[[", "Node:", "File "))]
    return causes[-1] if causes else message

"""A SavedModel in a `Session`, which is how TF Serving runs it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

SIGNATURE = "serving_default"


class Runtime:
    """Safe to call from several threads."""

    def __init__(self, folder: Path) -> None:
        self._callables: dict[tuple[str, ...], Callable[..., list[np.ndarray]]] = {}
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        except BaseException:
            self.close()
            raise
        self.signatures = graph.signature_def
        self.signature = graph.signature_def[SIGNATURE]
        self._inputs = {
            name: (tf.as_dtype(spec.dtype).as_numpy_dtype, len(spec.tensor_shape.dim))
            for name, spec in self.signature.inputs.items()
        }

    def run(
        self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str] | None = None
    ) -> dict[str, np.ndarray]:
        names = tuple(outputs or self.signature.outputs)
        if names not in self._callables:
            self._callables[names] = self._prepare(names)
        feeds = []
        for name, (dtype, rank) in self._inputs.items():
            feeds.append(np.asarray(inputs[name], dtype))
            if feeds[-1].ndim != rank:
                raise ValueError(f"{name} has the shape {feeds[-1].shape}, and needs {rank} axes.")
        return dict(zip(names, self._callables[names](*feeds), strict=True))

    def _prepare(self, outputs: tuple[str, ...]) -> Callable[..., list[np.ndarray]]:
        """`Session.run` would work out its feeds and fetches anew, in Python, on every call."""
        options = config_pb2.CallableOptions(
            feed=[self.signature.inputs[name].name for name in self._inputs],
            fetch=[self.signature.outputs[name].name for name in outputs],
        )
        return self._session._make_callable_from_options(options)

    def close(self) -> None:
        self._callables.clear()
        self._session.close()

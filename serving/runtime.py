"""A SavedModel in a `Session`, which is how TF Serving runs it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

SIGNATURE = "serving_default"


class Runtime:
    """Safe to call from several threads."""

    def __init__(self, folder: Path) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        except BaseException:
            self.close()
            raise
        self.signatures = graph.signature_def
        self.signature = graph.signature_def[SIGNATURE]
        self._feeds = {name: spec.name for name, spec in self.signature.inputs.items()}
        self._fetches = {name: spec.name for name, spec in self.signature.outputs.items()}

    def run(
        self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str] | None = None
    ) -> dict[str, np.ndarray]:
        fetches = {name: self._fetches[name] for name in outputs or self._fetches}
        feeds = {self._feeds[name]: values for name, values in inputs.items()}
        return self._session.run(fetches, feeds)

    def close(self) -> None:
        self._session.close()

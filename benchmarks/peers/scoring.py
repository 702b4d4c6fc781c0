"""A trained peer on ONNX Runtime, given ids that are already looked up and tiled."""

import io
import warnings

import numpy as np
import onnxruntime
import torch

from benchmarks.peers.network import Batch
from benchmarks.peers.training import CORES, Trainer, take

onnxruntime.disable_telemetry_events()
_CANDIDATE_COLUMNS = ("item", "category")


class ServedTrainer(Trainer):
    def export(self, requests: int, candidates: int) -> None:
        """Requests pair a validation row's user side with the items of `candidates` rows."""
        batches = [self._request(number, candidates) for number in range(requests)]
        names, model = list(batches[0]), io.BytesIO()
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.network.eval(), (batches[0], {}), model, input_names=names, dynamo=False
            )
        self._model = model.getvalue()
        self._requests = [{name: x.numpy() for name, x in batch.items()} for batch in batches]
        [scores] = self._session(1).run(None, self._requests[-1])
        np.testing.assert_allclose(scores, self.network(batches[-1]).numpy(force=True), atol=1e-4)

    def load(self) -> None:
        self._sessions = {threads: self._session(threads) for threads in {1, CORES}}
        self.score(1, CORES)

    def score(self, rounds: int, threads: int) -> int:
        for request in self._requests * rounds:
            self._sessions[threads].run(None, request)
        return len(self._requests) * rounds

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])

    def _request(self, number: int, candidates: int) -> Batch:
        items = take(self.valid, torch.arange(candidates) + number * candidates)
        user = take(self.valid, torch.full([candidates], number * candidates))
        return {
            name: (items if name.startswith(_CANDIDATE_COLUMNS) else user)[name]
            for name in self.valid
            if name != "clicked"
        }

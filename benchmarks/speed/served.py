"""Our SavedModel in a `Session`, with requests of raw ids to score."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.speed.shards import Dataset
from fancycle.core.config.training import TrainingConfig
from fancycle.features.records import Columns
from fancycle.features.schema import raw_inputs
from fancycle.ingest.ingest import ingest
from fancycle.models.metrics import auc
from fancycle.models.training import train
from fancycle.serving.export import export
from fancycle.serving.runtime import Runtime
from fancycle.serving.scoring import raw_requests, score_part


def export_two_passes(dataset: Dataset, settings: TrainingConfig) -> tuple[Path, float]:
    """The SavedModel, and its AUC on the validation day."""
    config, features, workspace = dataset.config, dataset.features, dataset.workspace
    # Training ends with a pass over "valid". Here that is a second pass, and the day stays unseen.
    twice = features.model_copy(
        update={"parts": dict.fromkeys(("train", "valid"), features.parts["train"])}
    )
    once = settings.model_copy(update={"max_epochs": 1, "backend": "tensorflow"})
    folder, out = export(workspace, train(workspace, twice, once)), workspace / "scores.parquet"
    score_part(folder, config, ingest(config), features.split.valid, out)
    scored = pq.read_table(out)
    return folder, auc(scored["clicked"].to_numpy(), scored["score"].to_numpy())


class Served:
    def __init__(self, folder: Path) -> None:
        self._runtime = Runtime(folder)

    def prepare(self, dataset: Dataset, requests: int, candidates: int) -> None:
        """Requests pair a user who has a full history with the items of several slates."""
        config, random = dataset.config, np.random.default_rng(0)
        [(chunk, padded), *_] = raw_requests(config, ingest(config), dataset.features.split.valid)
        inputs = {n: raw_inputs(config.features)[n] for n in self._runtime.signature.inputs}

        def request(user: int) -> Columns:
            items = random.choice(padded["item_id"].size, candidates, replace=False)
            return {
                name: padded[name].ravel()[items][None]
                if raw.group == "candidates"
                else padded[name][[user]]
                for name, raw in inputs.items()
            }

        full = np.flatnonzero(chunk.lists["clicks"].counts == config.features.history)
        self._requests = [_as_sent(request(user)) for user in random.choice(full, requests)]

    def score(self, rounds: int) -> int:
        for request in self._requests * rounds:
            self._runtime.run(request)
        return len(self._requests) * rounds


def _as_sent(request: Columns) -> Columns:
    """gRPC hands text over as bytes."""
    encode = np.frompyfunc(str.encode, 1, 1)
    return {name: np.asarray(encode(x)) if x.dtype == object else x for name, x in request.items()}

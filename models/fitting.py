"""The training loop: passes over shards, validation, early stopping and checkpoints."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from fancycle.core.errors import InputError
from fancycle.core.files import staged_file, write_text
from fancycle.core.progress import advance
from fancycle.features.manifest import Features, Shard
from fancycle.models import metrics
from fancycle.models.backends import Learner
from fancycle.models.feed import Feed, Source
from fancycle.models.manifest import CurvePoint
from fancycle.models.prediction import predict
from fancycle.models.state import State, load_state, save_state

CHECKPOINT_SECONDS = 300.0
_POINTS_PER_PASS = 10
# Training ends, after a whole pass, once AUC gains less than this in that many steps.
_LEAST_GAIN, _PATIENCE_STEPS = 2e-4, 600


class Progress(BaseModel):
    """Where training stands. Passes count from 0; `last_pass` is set once stopping is decided."""

    passes: int = 0
    batches: int = 0
    step: int = 0
    rows: int = 0
    best_auc: float = -1.0
    best_step: int = 0
    last_pass: bool = False
    curve: list[CurvePoint] = []


class Fitting:
    """Resumes from the checkpoint in `folder`, if there is one, and ends as if never stopped."""

    def __init__(self, learner: Learner, feed: Feed, seed: int, step: int, folder: Path) -> None:
        self.learner, self.feed, self.seed, self.folder = learner, feed, seed, folder
        self.progress = Progress(step=step)
        self._best: State | None = None
        self._saved_at = time.monotonic()
        self._resume()

    def run(self, features: Features, max_epochs: int, fatigue: bool) -> State:
        parts, progress = features.parts, self.progress
        train = [Source(shard) for shard in parts["train"]]
        if features.warm:
            revisits = [
                Source(shard, revisit=True) for shard in parts.get("revisit", ()) if fatigue
            ]
            self._pass([*revisits, *train], "Training on the new days")
            return self.learner.get()
        while not progress.last_pass:
            self._pass(train, f"Training, pass {progress.passes + 1}")
            self._validate(parts["valid"], max_epochs)
        self._pass([Source(shard) for shard in parts["valid"]], "Training on the last day")
        return self.learner.get()

    def _pass(self, sources: Sequence[Source], label: str) -> None:
        progress, size = self.progress, self.feed.batcher.impressions
        total = sum(source.shard.impressions for source in sources)
        done, losses, rows = min(progress.batches * size, total), [], 0
        for batch in self.feed.training(sources, (self.seed, progress.passes), progress.batches):
            losses.append(self.learner.step(batch))
            progress.batches, progress.step = progress.batches + 1, progress.step + 1
            progress.rows, rows = progress.rows + batch.impressions, rows + batch.impressions
            if rows >= min(total / _POINTS_PER_PASS, 1000 * size):
                self._note(losses, rows)
                done, losses, rows = done + rows, [], 0
                advance(label, min(done, total), total)
            if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
                self._checkpoint()
        self._note(losses, rows)
        advance(label, total, total)
        progress.passes, progress.batches = progress.passes + 1, 0

    def _note(self, losses: list[object], rows: int) -> None:
        loss = (
            float(np.sum([np.asarray(x) for x in losses]))
            * self.feed.batcher.impressions
            / max(rows, 1)
        )
        if not math.isfinite(loss):
            raise InputError("Training diverged. Lower `learning_rate` under [training].")
        if loss:
            self.progress.curve.append(CurvePoint(step=self.progress.step, loss=loss))

    def _validate(self, shards: Sequence[Shard], max_epochs: int) -> None:
        progress = self.progress
        labels, scores = self.feed.labels(shards), predict(self.learner, self.feed, shards)
        auc = float(np.nan_to_num(metrics.auc(labels, scores), nan=0.5))
        found = {"valid_auc": auc, "valid_log_loss": metrics.log_loss(labels, scores)}
        progress.curve[-1] = progress.curve[-1].model_copy(update=found)
        gain, waited = (
            auc - progress.best_auc,
            (progress.step - progress.best_step) / _PATIENCE_STEPS,
        )
        if gain > _LEAST_GAIN:
            progress.best_auc, progress.best_step = auc, progress.step
            self._best = self.learner.get()
        if progress.passes >= max_epochs or (waited >= 1 and gain <= _LEAST_GAIN * waited):
            assert self._best is not None
            self.learner.put(self._best)
            progress.last_pass, self._best = True, None

    def _checkpoint(self) -> None:
        """States are named by step and written first, so `progress.json` never outruns them."""
        progress = self.progress
        states = {
            f"{progress.step}.npz": self.learner.get(),
            f"best-{progress.best_step}.npz": self._best,
        }
        for name, state in states.items():
            if state and not (self.folder / name).exists():
                with staged_file(self.folder / name) as path:
                    save_state(state, path)
        write_text(self.folder / "progress.json", progress.model_dump_json())
        for old in self.folder.glob("[!.]*.npz"):
            if old.name not in states:
                old.unlink(missing_ok=True)
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        try:
            progress = Progress.model_validate_json((self.folder / "progress.json").read_bytes())
            state = load_state(self.folder / f"{progress.step}.npz")
            if progress.best_step and not progress.last_pass:
                self._best = load_state(self.folder / f"best-{progress.best_step}.npz")
        except FileNotFoundError:
            return  # There is none, or a run beside this one has just replaced it.
        self.learner.put(state)
        self.progress = progress

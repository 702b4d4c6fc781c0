"""Our feed and training step, behind the same methods as the peers' trainer."""

import itertools
from collections.abc import Iterator

import keras
import numpy as np

from benchmarks.peers.blueprint import Blueprint
from benchmarks.speed.shards import Dataset
from fancycle.core.config.training import TrainingConfig
from fancycle.models.feed import Batch, Feed, Source
from fancycle.models.layers.attention import TargetAttention
from fancycle.models.learning import prepare
from fancycle.models.prediction import predict

BACKEND = keras.backend.backend()


class Trainer:
    def __init__(self, dataset: Dataset, settings: TrainingConfig) -> None:
        self._dataset = dataset
        settings = settings.model_copy(update={"backend": BACKEND})
        self._model, self._feed, self._learner = prepare(
            dataset.workspace, dataset.features, settings
        )
        self._first = self._learner.get()

    def warm_up(self) -> None:
        """Trace or compile the step for every shape of batch."""
        shapes = {tuple(x.shape for x in batch.columns.values()): batch for batch in self._pass(0)}
        for batch in shapes.values():
            np.asarray(self._learner.step(batch))

    def restart(self, seed: int) -> None:
        """From the first weights, with the batches in another order."""
        self._learner.put(self._first)
        self._batches = (b for number in itertools.count() for b in self._pass(seed, number))

    def train(self, impressions: int) -> int:
        """Whole batches, until that many real impressions are done. Returns how many were."""
        done = 0
        while done < impressions:
            batch = next(self._batches)
            loss, done = self._learner.step(batch), done + batch.impressions
        np.asarray(loss)  # A device may still be working.
        return done

    def scores(self) -> np.ndarray:
        return predict(self._learner, self._feed, self._dataset.features.parts["valid"])

    def blueprint(self) -> Blueprint:
        model, layout, settings = self._model, self._model.layout, self._model.settings
        return Blueprint(
            columns=sorted(model.columns),
            tables={c: table for c, table in layout.tables.items() if c in model.columns},
            rows=layout.table_rows,
            sizes=model.sizes,
            hidden=list(settings.hidden),
            attention_units=TargetAttention().units,
            attention_size=settings.attention_size,
            attention_heads=settings.attention_heads,
            gate_threshold=settings.gate_threshold,
            optimizer=settings.optimizer,
            learning_rate=settings.learning_rate,
            embedding_learning_rate=settings.embedding_learning_rate,
            batch_size=self._feed.batcher.impressions,
            dense_weights=len(model.first_weights()),
            click_rate=layout.click_rate,
        )

    def multiply_adds(self) -> float:
        """For each impression of a batch in which no request is padded. JAX only."""
        from benchmarks.speed.arithmetic import training_multiply_adds

        batch = next(self._pass(0))
        return training_multiply_adds(self._model, batch) / batch.columns["item"].size

    def _pass(self, *seed: int) -> Iterator[Batch]:
        """A new feed reads the shards from disk again, as every pass over a large log does."""
        feed = Feed(self._dataset.workspace, self._model, self._feed.batcher)
        return feed.training([Source(s) for s in self._dataset.features.parts["train"]], seed)

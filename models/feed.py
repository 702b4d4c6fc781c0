"""Shards on disk to training batches, one shard in memory at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fancycle.core.ahead import ahead
from fancycle.core.workspace import Workspace
from fancycle.features.labels import UNLABELLED
from fancycle.features.manifest import Shard
from fancycle.features.records import Columns, Requests, read_requests, spread
from fancycle.models.batches import Batcher, Plan, assemble
from fancycle.models.model import Model

_HIDDEN_POSITIONS = 0.1  # These requests teach the bias of an unknown position, which ranking uses.
# One thread cannot keep a GPU fed. With few cores, more only take them from the step.
_WORKERS = min((os.cpu_count() or 1) // 4, 6)


class Batch(NamedTuple):
    """Id columns index into `rows`, the distinct rows of each table that the batch touches."""

    columns: Columns
    rows: Columns
    impressions: int


class Source(NamedTuple):
    """A revisited shard has been trained on for clicks, and now trains the fatigue task alone."""

    shard: Shard
    revisit: bool = False


class Feed:
    def __init__(self, workspace: Workspace, model: Model, batcher: Batcher) -> None:
        self._workspace, self._model, self.batcher = workspace, model, batcher
        self._held: dict[Shard, Requests] = {}
        self._tables = {c: t for c, t in model.layout.tables.items() if c in model.columns}
        self._sizes = {table: model.layout.table_rows[table] for table in model.tables}

    def training(
        self, sources: Sequence[Source], seed: Sequence[int], skip: int = 0
    ) -> Iterator[Batch]:
        """One shuffled pass, which `seed` decides wholly, less its first `skip` batches."""
        return ahead(self._jobs(sources, seed, skip), _WORKERS)

    def evaluation(self, shards: Iterable[Shard]) -> Iterator[tuple[Batch, np.ndarray, np.ndarray]]:
        """Batches without positions, each with its mask and its impressions' row numbers."""
        first = 0
        for shard in shards:
            data = self._read(shard)
            for plan in self.batcher.plans(data, np.random.default_rng(0)):
                columns = assemble(data, plan)
                mask = columns["candidates_valid"] > 0
                rows = first + spread(plan.starts, plan.counts)
                yield (
                    self._localise(
                        {name: columns[name] for name in self._model.columns}, len(rows)
                    ),
                    mask,
                    rows,
                )
            first += shard.impressions

    def labels(self, shards: Iterable[Shard]) -> np.ndarray:
        clicked = (read_requests(self._workspace / shard.path, ["clicked"]) for shard in shards)
        return np.concatenate([data.lists["candidates"].columns["clicked"] for data in clicked])

    def _jobs(
        self, sources: Sequence[Source], seed: Sequence[int], skip: int
    ) -> Iterator[Callable[[], Batch]]:
        random = np.random.default_rng(seed)
        # Revisits go first, so that the click task has the last word.
        order = sorted(
            random.permutation(len(sources)), key=lambda index: not sources[index].revisit
        )
        for index in order:
            shard, revisit = sources[index]
            data = self._read(shard)
            plans = self.batcher.plans(data, random)
            for number in range(skip, len(plans)):
                yield partial(self._batch, data, plans[number], [*seed, index, number], revisit)
            skip = max(skip - len(plans), 0)

    def _batch(self, data: Requests, plan: Plan, seed: Sequence[int], revisit: bool) -> Batch:
        columns = assemble(data, plan)
        self._hide_positions(columns, np.random.default_rng(seed))
        self._weigh(columns, revisit)
        return self._localise(columns, int(plan.counts.sum()))

    def _read(self, shard: Shard) -> Requests:
        if shard not in self._held:
            # A small log's two shards stay in memory; a large log's pass through.
            self._held = dict(islice(reversed(self._held.items()), 1))
            names = {*self._model.columns, "clicked", "position"}
            names |= {"click_item"} if "clicks_valid" in names else set()
            data = read_requests(self._workspace / shard.path, names)
            if self._model.has_fatigue:
                data.lists["candidates"].columns["fatigue_label"] = np.load(
                    self._workspace / shard.labels
                )
            self._held[shard] = data
        return self._held[shard]

    def _hide_positions(self, columns: Columns, random: np.random.Generator) -> None:
        position = columns["position"]
        position[random.random(len(position)) < _HIDDEN_POSITIONS] = 0

    def _weigh(self, columns: Columns, revisit: bool) -> None:
        """Every impression counts alike, whatever the size of the batch that it fell in."""
        weight = columns.pop("candidates_valid") / self.batcher.impressions
        columns["weight"] = weight * (not revisit)
        columns["clicked"] = columns["clicked"].astype(np.float32)
        if "fatigue_label" in columns:
            columns["fatigue_weight"] = weight * (columns["fatigue_label"] != UNLABELLED)
            columns["fatigue_label"] = columns["fatigue_label"].astype(np.float32)

    def _localise(self, columns: Columns, impressions: int) -> Batch:
        rows = {}
        for table, size in self._sizes.items():
            names = [name for name in self._tables if self._tables[name] == table]
            if size <= sum(columns[name].size for name in names):
                rows[table] = np.arange(size, dtype=np.int32)
                continue
            ids = [columns[name].ravel() for name in names]
            coded = pa.array(np.concatenate(ids)).dictionary_encode()
            rows[table] = coded.dictionary.to_numpy()
            pieces = np.split(coded.indices.to_numpy(), np.cumsum([len(x) for x in ids[:-1]]))
            for name, piece in zip(names, pieces, strict=True):
                columns[name] = piece.reshape(columns[name].shape)
        return Batch(columns, rows, impressions)

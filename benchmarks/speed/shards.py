"""Our transformed shards, sampled and reshaped, so that every side trains on the same ids."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.features.manifest import Features, Shard
from fancycle.features.records import (
    Columns,
    Lists,
    Requests,
    read_requests,
    spread,
    write_requests,
)

Part = Literal["train", "valid"]
PARTS: tuple[Part, ...] = ("train", "valid")


class Dataset(NamedTuple):
    config: Config
    features: Features

    @property
    def workspace(self) -> Workspace:
        return Workspace.open(self.config.workspace)

    def impressions(self, part: Part = "train") -> int:
        return sum(shard.impressions for shard in self.features.parts[part])

    def read(self, part: Part) -> Requests:
        """With the fatigue labels as a column. These logs are small enough for one shard."""
        [shard] = self.features.parts[part]
        with pa.ipc.open_file(self.workspace / shard.path) as file:
            data = read_requests(self.workspace / shard.path, file.schema.names)
        data.lists["candidates"].columns["fatigue_label"] = np.load(self.workspace / shard.labels)
        return data

    def labels(self) -> np.ndarray:
        return self.read("valid").lists["candidates"].columns["clicked"]

    def reshaped(self, name: str, change: Callable[[Requests, Part], Requests]) -> "Dataset":
        parts = {
            part: (write_shard(self.workspace, f"{name}-{part}", change(self.read(part), part)),)
            for part in PARTS
        }
        return Dataset(self.config, self.features.model_copy(update={"parts": parts}))


def write_shard(workspace: Workspace, name: str, data: Requests) -> Shard:
    labels = data.lists["candidates"].columns.pop("fatigue_label")
    shard = Shard(path=f"{name}.arrow", labels=f"{name}.npy", impressions=len(labels))
    write_requests(workspace / shard.path, [data])
    np.save(workspace / shard.labels, labels)
    return shard


def take(data: Requests, requests: np.ndarray) -> Requests:
    def taken(lists: Lists) -> Lists:
        rows = spread(lists.starts[requests], lists.counts[requests])
        return Lists(lists.counts[requests], {n: c[rows] for n, c in lists.columns.items()})

    fields = {name: column[requests] for name, column in data.fields.items()}
    return Requests(fields, {group: taken(lists) for group, lists in data.lists.items()})


def per_impression(data: Requests) -> Requests:
    """Each candidate as a request of its own, with a copy of the user's side."""
    candidates = data.lists["candidates"]
    rest = Requests(data.fields, {g: x for g, x in data.lists.items() if g != "candidates"})
    copies = take(rest, np.arange(len(data)).repeat(candidates.counts))
    alone = Lists(np.ones(candidates.counts.sum(), np.int64), candidates.columns)
    return Requests(copies.fields, copies.lists | {"candidates": alone})


def full_histories(dataset: Dataset, requests: int) -> Dataset:
    """A sample of the requests whose history is at its cap, so that no side gains from padding."""

    def sample(data: Requests, part: Part) -> Requests:
        full = np.flatnonzero(data.lists["clicks"].counts == dataset.config.features.history)
        wanted = requests if part == "train" else requests // 3
        return take(data, np.random.default_rng(0).permutation(full)[:wanted])

    return dataset.reshaped(f"full-{requests}", sample)


def flat_columns(dataset: Dataset, part: Part, names: Collection[str] | None = None) -> Columns:
    """A row for each impression, in the shard's order, with histories padded to their cap."""
    data = dataset.read(part)
    clicks, candidates = data.lists["clicks"], data.lists["candidates"]
    width = dataset.config.features.history
    history, valid = clicks.padded(clicks.starts, clicks.counts, width)
    user_side = data.fields | history | {"clicks_valid": valid}
    return {
        name: values.repeat(candidates.counts, axis=0) if name in user_side else values
        for name, values in (user_side | candidates.columns).items()
        if names is None or name in names
    }


def write_flat(dataset: Dataset, names: Collection[str], out: Path) -> Path:
    out.mkdir(exist_ok=True)
    for part in PARTS:
        np.savez(out / f"{part}.npz", allow_pickle=False, **flat_columns(dataset, part, names))
    return out

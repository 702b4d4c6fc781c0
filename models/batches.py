"""Batches of requests of like size, so that little is padding and few shapes need compiling."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fancycle.features.records import Columns, Requests, spread

_SLATE_WIDTHS = np.array([1, 2, 4, 8, 12, 16, 24, 32])
_FEWEST_BATCHES = 4  # A shape with fewer batches than this joins the next larger one.


class Plan(NamedTuple):
    """One batch: its requests, the range of candidates taken from each, and its padded shape."""

    requests: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    shape: tuple[int, int, int]


@dataclass(frozen=True)
class Batcher:
    """Batches hold about `impressions` each, in a number of requests that `devices` divides."""

    impressions: int
    history: int
    devices: int = 1

    def plans(self, data: Requests, random: np.random.Generator) -> list[Plan]:
        requests, starts, counts = _pieces(data)
        clicks = data.lists["clicks"].counts[requests] if "clicks" in data.lists else 0 * counts
        widths = self._round_up(counts, _SLATE_WIDTHS, counts)
        lengths = np.unique(
            [*(n for n in (4, 16, 50, 100, 200, 400) if n < self.history), self.history]
        )
        plans = []
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            padded = self._round_up(clicks[alike], lengths, counts[alike])
            size = self.devices * max(1, round(self.impressions / width / self.devices))
            for length in np.unique(padded):
                chosen = random.permutation(alike[padded == length])
                for batch in np.array_split(chosen, -(-len(chosen) // size)):
                    plans.append(
                        Plan(requests[batch], starts[batch], counts[batch], (size, length, width))
                    )
        return [plans[index] for index in random.permutation(len(plans))]

    def _round_up(
        self, values: np.ndarray, steps: np.ndarray, impressions: np.ndarray
    ) -> np.ndarray:
        index = steps.searchsorted(values)
        for step in range(index.max()):
            if impressions[index == step].sum() < _FEWEST_BATCHES * self.impressions:
                index[index == step] += 1
        return steps[index]


def _pieces(data: Requests) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slates wider than the widest shape are cut up; candidates do not affect each other."""
    candidates, widest = data.lists["candidates"], _SLATE_WIDTHS[-1]
    pieces = -(-candidates.counts // widest)
    requests = np.repeat(np.arange(len(pieces)), pieces)
    skipped = spread(0 * pieces, pieces) * widest
    return (
        requests,
        candidates.starts[requests] + skipped,
        np.minimum(candidates.counts[requests] - skipped, widest),
    )


def assemble(data: Requests, plan: Plan) -> Columns:
    """As int32 and float32 arrays, with the masks `clicks_valid` and `candidates_valid`."""
    size, length, width = plan.shape
    requests, starts, counts = (np.pad(part, (0, size - len(part))) for part in plan[:3])
    batch = {name: column.take(requests, axis=0) for name, column in data.fields.items()}
    columns, batch["candidates_valid"] = data.lists["candidates"].padded(starts, counts, width)
    batch |= columns
    if clicks := data.lists.get("clicks"):
        lengths = clicks.counts[requests] * (counts > 0)
        columns, batch["clicks_valid"] = clicks.padded(clicks.starts[requests], lengths, length)
        batch |= columns
    return {
        name: values.astype(np.int32 if values.dtype.kind == "i" else np.float32, copy=False)
        for name, values in batch.items()
    }


def whole(data: Requests) -> Columns:
    """All of a few requests as one batch."""
    candidates = data.lists["candidates"]
    shape = (len(data), max(data.lists["clicks"].counts.max(), 1), candidates.counts.max())
    return assemble(data, Plan(np.arange(len(data)), candidates.starts, candidates.counts, shape))

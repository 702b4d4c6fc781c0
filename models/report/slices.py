"""Predicted against observed clicks, for groups of impressions."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fancycle.models import metrics
from fancycle.models.report.sample import Sample

SKIP_BINS = (0, 1, 2, 3, 5, 8, 13, 21)
MOST_CATEGORIES = 200
_SLICED_CATEGORIES = 12
_CALIBRATION_BINS = 15
_Z = NormalDist().inv_cdf(0.975)


class Rates(NamedTuple):
    """Arrays with an entry for each group. Rates are NaN in an empty one."""

    impressions: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray

    @property
    def bounds(self) -> np.ndarray:
        """Wilson's 95% interval for `observed`, as [low, high]."""
        count = np.maximum(self.impressions, 1)
        prior = _Z**2 / count
        margin = np.sqrt(prior * self.observed * (1 - self.observed) + prior**2 / 4)
        return (self.observed + prior / 2 + np.array([-margin, margin])) / (1 + prior)


class Slice(NamedTuple):
    name: str
    impressions: int
    observed: float
    predicted: float
    auc: float
    log_loss: float


def rates(sample: Sample, group: np.ndarray, groups: int) -> Rates:
    impressions = np.bincount(group, minlength=groups)
    divisor = np.where(impressions, impressions, np.nan)
    observed, predicted = (np.bincount(group, x, groups) for x in (sample.clicked, sample.score))
    return Rates(impressions, observed / divisor, predicted / divisor)


def calibration_curve(sample: Sample) -> Rates:
    """In bins of score that hold equally many impressions."""
    edges = np.quantile(sample.score, np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1])
    return rates(sample, edges.searchsorted(sample.score), _CALIBRATION_BINS)


def roc_curve(sample: Sample, points: int = 200) -> np.ndarray:
    """[share of skips, share of clicks] that score above each of some falling thresholds."""
    thresholds = np.append(np.quantile(sample.score, np.linspace(1, 0, points)), -np.inf)
    classes = (np.sort(sample.score[sample.clicked == side]) for side in (False, True))
    return np.array([1 - x.searchsorted(thresholds, "right") / len(x) for x in classes])


def by_skips(sample: Sample) -> tuple[Rates, dict[int, Rates]]:
    """By `SKIP_BINS`: for all impressions, and for each of the most shown categories."""
    bins, count = _binned(sample.skips, SKIP_BINS), len(sample.categories)
    cells = rates(sample, sample.category * len(SKIP_BINS) + bins, count * len(SKIP_BINS))
    grid = [values.reshape(count, len(SKIP_BINS)) for values in cells]
    shown = range(min(count, MOST_CATEGORIES))
    return rates(sample, bins, len(SKIP_BINS)), {c: Rates(*(x[c] for x in grid)) for c in shown}


def slices(sample: Sample) -> dict[str, list[Slice]]:
    """Tables by title. The slices of a table hold each impression once."""
    known = sample.seen[sample.seen > 0]
    quartiles = np.quantile(known, [0.25, 0.5, 0.75], method="lower") + 1 if len(known) else []
    activity = sorted({0, 1, *map(int, quartiles)})
    categories = [*sample.categories[:_SLICED_CATEGORIES], "(all others)"]
    groupings = {
        "Users": (np.sign(sample.seen), ["New", "Returning"]),
        "Activity: the user's earlier impressions": (
            _binned(sample.seen, activity),
            ranges(activity),
        ),
        "Category": (np.minimum(sample.category, _SLICED_CATEGORIES), categories),
        "Consecutive skips of the category": (_binned(sample.skips, SKIP_BINS), ranges(SKIP_BINS)),
    }
    if np.isfinite(sample.fatigue).all():
        edges = np.quantile(sample.fatigue, [0, 0.25, 0.5, 0.75, 1])
        names = [f"{low:.2f} to {high:.2f}" for low, high in pairwise(edges)]
        groupings["Predicted fatigue, in quarters"] = (_binned(sample.fatigue, edges[:-1]), names)
    return {
        title: [_slice(sample, names[n], group == n) for n in np.flatnonzero(np.bincount(group))]
        for title, (group, names) in groupings.items()
    }


def ranges(starts: Sequence[int]) -> list[str]:
    """Names for bins of whole numbers, the last of which has no end."""
    closed = [f"{a}" if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(starts)]
    return [*closed, f"{starts[-1]}+"]


def _binned(values: np.ndarray, starts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.searchsorted(starts, values, "right") - 1


def _slice(sample: Sample, name: str, chosen: np.ndarray) -> Slice:
    clicked, score = sample.clicked[chosen], sample.score[chosen]
    return Slice(
        name,
        len(score),
        float(clicked.mean()),
        float(score.mean(dtype=np.float64)),
        metrics.auc(clicked, score),
        metrics.log_loss(clicked, score),
    )

"""How well scores rank and predict clicks. Everything is a sort or a pass over the rows."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_SMALLEST_PROBABILITY = 1e-7


class Interval(NamedTuple):
    """An estimate with its two-sided confidence bounds."""

    estimate: float
    low: float
    high: float


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a click outscores a skip, ties counting half. NaN without both."""
    clicked, values = _checked(labels, scores)
    if not _rankable(clicked, values):
        return math.nan
    clicks, skips = np.sort(values[clicked]), np.sort(values[~clicked])
    return float(_count_below(skips, clicks).mean() / len(skips))


def grouped_auc(labels: ArrayLike, scores: ArrayLike, groups: ArrayLike) -> float:
    """Each group's AUC, weighted by its impressions, over the groups that have both classes."""
    aucs, rows = group_aucs(labels, scores, groups)
    judged = ~np.isnan(aucs)
    return float(np.average(aucs[judged], weights=rows[judged])) if judged.any() else math.nan


def group_aucs(
    labels: ArrayLike, scores: ArrayLike, groups: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's AUC (NaN with one class) and impressions. Integer groups come in order."""
    (clicked, values), group = _checked(labels, scores), _codes(groups)
    rows = np.bincount(group)
    aucs = np.full(len(rows), math.nan)
    if not _rankable(clicked, values):
        return aucs, rows
    clicks = np.bincount(group[clicked], minlength=len(rows))
    skips = rows - clicks
    # One integer orders rows by group, then score, so two plain sorts rank every group at once.
    keys = group * len(values) + np.unique(values, return_inverse=True)[1]
    click_keys = np.sort(keys[clicked])
    below = _count_below(np.sort(keys[~clicked]), click_keys)
    wins = np.bincount(click_keys // len(values), weights=below, minlength=len(rows))
    wins -= clicks * (np.cumsum(skips) - skips)  # The skips of earlier groups do not count.
    return np.divide(wins, clicks * skips, out=aucs, where=clicks * skips > 0), rows


def log_loss(labels: ArrayLike, scores: ArrayLike) -> float:
    """Mean negative log likelihood, in nats."""
    clicked, values = _checked(labels, scores)
    if not len(values):
        return math.nan
    likelihood = np.where(clicked, values, 1 - values.astype(np.float64))
    return float(-np.log(np.maximum(likelihood, _SMALLEST_PROBABILITY)).mean())


def calibration(labels: ArrayLike, scores: ArrayLike) -> float:
    """Mean score over click rate: 1 when as many clicks are predicted as happened."""
    clicked, values = _checked(labels, scores)
    clicks = int(clicked.sum())
    return float(values.sum(dtype=np.float64)) / clicks if clicks else math.nan


def auc_interval(
    labels: ArrayLike, scores: ArrayLike, users: ArrayLike, confidence: float = 0.95
) -> Interval:
    """AUC with users as the sampling unit."""
    estimate, influence = auc_influence(labels, scores)
    return _interval(estimate, influence, users, confidence)


def paired_difference(
    labels: ArrayLike,
    scores_a: ArrayLike,
    scores_b: ArrayLike,
    users: ArrayLike,
    confidence: float = 0.95,
) -> Interval:
    """AUC of `scores_a` minus AUC of `scores_b` on the same rows, users the sampling unit."""
    auc_a, influence = auc_influence(labels, scores_a)
    auc_b, influence_b = auc_influence(labels, scores_b)
    influence -= influence_b
    return _interval(auc_a - auc_b, influence, users, confidence)


def auc_influence(labels: ArrayLike, scores: ArrayLike) -> tuple[float, np.ndarray]:
    """AUC, and each row's share of its error: DeLong's placements, centred and scaled."""
    clicked, values = _checked(labels, scores)
    influence = np.zeros(len(values))
    if not _rankable(clicked, values):
        return math.nan, influence
    order = np.argsort(values)
    click_rows, skip_rows = order[clicked[order]], order[~clicked[order]]
    clicks, skips = values[click_rows], values[skip_rows]
    beats = _count_below(skips, clicks) / len(skips)
    beaten = 1 - _count_below(clicks, skips) / len(clicks)
    estimate = float(beats.mean())
    influence[click_rows] = (beats - estimate) / len(clicks)
    influence[skip_rows] = (beaten - estimate) / len(skips)
    return estimate, influence


def _interval(
    estimate: float, influence: np.ndarray, users: ArrayLike, confidence: float
) -> Interval:
    """A user's rows move together, so their errors add before squaring (Obuchowski, 1997)."""
    by_user = np.bincount(_codes(users), weights=influence)
    count = len(by_user)
    if count < 2:
        return Interval(estimate, math.nan, math.nan)
    error = math.sqrt(float(by_user @ by_user) * count / (count - 1))
    margin = _student_quantile((1 + confidence) / 2, count - 1) * error
    return Interval(estimate, estimate - margin, estimate + margin)


def _student_quantile(probability: float, freedom: int) -> float:
    """Fisher's series in 1/freedom: within 2% of Student's 97.5% point from five users up."""
    z = NormalDist().inv_cdf(probability)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def _count_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of `ordered` lie below each value, ties counting half."""
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def _rankable(clicked: np.ndarray, values: np.ndarray) -> bool:
    return bool(clicked.any() and not clicked.all() and not np.isnan(values).any())


def _checked(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    clicked, values = np.asarray(labels, dtype=bool), np.asarray(scores)
    if clicked.ndim != 1 or clicked.shape != values.shape:
        raise ValueError(
            f"Expected flat labels and scores of one length, got {clicked.shape}, {values.shape}."
        )
    return clicked, values


def _codes(groups: ArrayLike) -> np.ndarray:
    """Groups as 0, 1, 2, ... Integer ids are much quicker than strings."""
    ids = np.asarray(groups)
    if ids.dtype != object:
        return np.unique(ids, return_inverse=True)[1].astype(np.int64, copy=False)
    seen: dict[object, int] = {}  # Sorting Python strings is several times slower than hashing.
    return np.fromiter((seen.setdefault(id_, len(seen)) for id_ in ids), np.int64, len(ids))

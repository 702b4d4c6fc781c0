"""The statistics of a comparison: models, each trained with several seeds, on the same rows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from fancycle.core.files import Manifest
from fancycle.models import metrics

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Rows:
    """For each impression: whether it was clicked, and a number for its user and its request."""

    clicked: np.ndarray
    users: np.ndarray
    requests: np.ndarray

    @cached_property
    def user_codes(self) -> np.ndarray:
        return np.unique(self.users, return_inverse=True)[1]


class Fit(Manifest):
    """Metrics of one set of scores. Each is NaN where clicks and skips never meet."""

    auc: float
    gauc: float
    request_auc: float
    log_loss: float


class Gain(Manifest):
    """A model's metric minus the baseline's. The interval covers both users and seeds."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        bounds = f" ({self.low:+.4f} to {self.high:+.4f})" if math.isfinite(self.low) else ""
        return f"{self.estimate:+.4f}{bounds}" if math.isfinite(self.estimate) else "-"


class Standing(Fit):
    """Means over `seeds`, whose sample standard deviations are `spread`.

    Gains and RelaImpr, (metric - 0.5) / (the baseline's - 0.5) - 1, are None for the baseline.
    """

    spread: Fit
    seeds: tuple[Fit, ...]
    seconds: float
    baseline: str
    auc_gain: Gain | None = None
    gauc_gain: Gain | None = None
    rela_impr: float | None = None
    gauc_rela_impr: float | None = None


def standings(
    rows: Rows, scores: dict[str, np.ndarray], seconds: dict[str, float], baseline: str
) -> dict[str, Standing]:
    """`scores` are `[seeds, impressions]`. One seed is served, so scores are never averaged."""
    samples = {name: _Sample.of(rows, values) for name, values in scores.items()}
    base, found = samples[baseline], {}
    for name, sample in samples.items():
        against = {
            "auc_gain": sample.auc.gain_over(base.auc),
            "gauc_gain": sample.gauc.gain_over(base.gauc),
            "rela_impr": _rela_impr(sample.auc, base.auc),
            "gauc_rela_impr": _rela_impr(sample.gauc, base.gauc),
        }
        by_metric = {key: [getattr(fit, key) for fit in sample.fits] for key in Fit.model_fields}
        found[name] = Standing.model_validate(
            {key: np.mean(values) for key, values in by_metric.items()}
            | {
                "spread": {key: math.sqrt(_variance(values)) for key, values in by_metric.items()},
                "seeds": sample.fits,
                "seconds": seconds[name],
                "baseline": baseline,
            }
            | (against if name != baseline else {})
        )
    return found


def gain(rows: Rows, scores: np.ndarray, baseline: np.ndarray, metric: str = "auc") -> Gain:
    """In "auc" or "gauc". Either side is `[impressions]` or `[seeds, impressions]`."""
    ours, theirs = (getattr(_Sample.of(rows, side), metric) for side in (scores, baseline))
    return ours.gain_over(theirs)


@dataclass(frozen=True)
class _Estimate:
    """A metric for each seed, and each user's share of the error in their mean.

    `noise` is the variance between seeds that comes of having only these users to judge on.
    """

    by_seed: np.ndarray
    by_user: np.ndarray
    noise: float

    @classmethod
    def of(cls, by_seed: list[float], errors: tuple[np.ndarray, ...]) -> "_Estimate":
        noise = float(np.var(errors, axis=0, ddof=1).sum()) if len(errors) > 1 else math.nan
        return cls(np.array(by_seed), np.mean(errors, axis=0), noise)

    def gain_over(self, other: "_Estimate") -> Gain:
        """Users are paired and seeds are not. The variances add, with Satterthwaite's freedom."""
        estimate = float(self.by_seed.mean() - other.by_seed.mean())
        errors = self.by_user - other.by_user
        if len(errors) < 2:
            return Gain(estimate=estimate, low=math.nan, high=math.nan)
        variance = _variance(errors) * len(errors)
        doubt = variance**2 / (len(errors) - 1)
        for side in (self, other):
            spread, seeds = _variance(side.by_seed), len(side.by_seed)
            if spread > side.noise:  # The users' variance has the noise in it already.
                variance += (spread - side.noise) / seeds
                doubt += (spread / seeds) ** 2 / (seeds - 1)
        quantile = stdtrit(variance**2 / doubt, (1 + CONFIDENCE) / 2) if doubt else 0
        margin = quantile * math.sqrt(variance)
        return Gain(estimate=estimate, low=estimate - margin, high=estimate + margin)


@dataclass(frozen=True)
class _Sample:
    fits: tuple[Fit, ...]
    auc: _Estimate
    gauc: _Estimate

    @classmethod
    def of(cls, rows: Rows, scores: np.ndarray) -> "_Sample":
        fits, auc_errors, gauc_errors = zip(
            *(_measure(rows, values) for values in np.atleast_2d(scores)), strict=True
        )
        return cls(
            fits,
            _Estimate.of([fit.auc for fit in fits], auc_errors),
            _Estimate.of([fit.gauc for fit in fits], gauc_errors),
        )


def _measure(rows: Rows, scores: np.ndarray) -> tuple[Fit, np.ndarray, np.ndarray]:
    """The metrics, and each user's share of the error in AUC and in GAUC."""
    auc, influence = metrics.auc_influence(rows.clicked, scores)
    aucs, impressions = metrics.group_aucs(rows.clicked, scores, rows.user_codes)
    judged = np.isfinite(aucs)
    weights = impressions[judged] / impressions[judged].sum()
    gauc = float(weights @ aucs[judged]) if judged.any() else math.nan
    fit = Fit(
        auc=auc,
        gauc=gauc,
        request_auc=metrics.grouped_auc(rows.clicked, scores, rows.requests),
        log_loss=metrics.log_loss(rows.clicked, scores),
    )
    return fit, np.bincount(rows.user_codes, influence), weights * (aucs[judged] - gauc)


def _variance(values: "np.ndarray | list[float]") -> float:
    return float(np.var(values, ddof=1)) if len(values) > 1 else math.nan


def _rela_impr(ours: _Estimate, theirs: _Estimate) -> float:
    """Undefined against a baseline that is no better than chance."""
    lead = theirs.by_seed.mean() - 0.5
    return float((ours.by_seed.mean() - 0.5) / lead - 1) if lead > 0 else math.nan

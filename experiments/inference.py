"""Tests over moments of per-user rows: tea-tasting's, and a confidence sequence on top."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from tea_tasting import RatioOfMeans, adjust_fwer
from tea_tasting.aggr import Aggregates
from tea_tasting.experiment import ExperimentResult

from fancycle.core.config.ab import Metric
from fancycle.experiments.results import Comparison, Design, Lift, Outcome, SampleRatio

SAMPLE_RATIO_ALPHA = 0.001


class Measure(NamedTuple):
    """A mean over users, or a ratio of two means. `earlier_<column>` is a column's covariate."""

    numerator: str
    denominator: str | None = None

    def value(self, users: Aggregates) -> float:
        return users.mean(self.numerator) / users.mean(self.denominator)

    def test(self, cuped: bool = False, **options: Any) -> RatioOfMeans:
        covariates = [f"earlier_{column}" if cuped and column else None for column in self]
        return RatioOfMeans(self.numerator, self.denominator, *covariates, **options)


MEASURES = {
    "PCTR": Measure("clicks", "impressions"),
    "IPV": Measure("clicks"),
    "LCEN": Measure("categories_shown"),
    "LCCN": Measure("categories_clicked"),
    "impressions_per_user": Measure("impressions"),
    "entropy": Measure("entropy"),
}


@np.errstate(invalid="ignore", divide="ignore")
def measure_lift(
    metric: str, control: Aggregates, arm: Aggregates, alpha: float, cuped: bool = False
) -> Lift:
    """Welch's test, with the delta method for ratios. The interval is symmetric in log space."""
    measure = MEASURES[metric]
    base = measure.value(control)
    untested = Lift(lift=measure.value(arm) / base - 1 if base else None)
    if min(control.count(), arm.count()) < 2:
        return untested
    if control.ratio_var(*measure) == arm.ratio_var(*measure) == 0:  # Any gap is then certain.
        lift, same = untested.lift, measure.value(arm) == base
        return Lift(lift=lift, ci_low=lift, ci_high=lift, p_value=float(same))
    try:
        result = measure.test(cuped, confidence_level=1 - alpha).analyze_aggregates(control, arm)
    except (ValueError, OverflowError):  # A variance or a mean that is zero but for rounding.
        return untested
    if not (result.control > 0 and result.treatment > 0):
        return Lift(lift=untested.lift, p_value=_finite(result.pvalue))
    return Lift(
        lift=_finite(result.rel_effect_size),
        ci_low=_finite(result.rel_effect_size_ci_lower),
        ci_high=_finite(result.rel_effect_size_ci_upper),
        p_value=_finite(result.pvalue),
    )


def for_daily_looks(single: Lift, users: int, planned_users: int, alpha: float) -> Lift:
    """Widen a lift to the asymptotic confidence sequence of Waudby-Smith et al. (2103.06476).

    The normal quantile becomes sqrt(2 (1 + 1/t) ln(sqrt(1 + t) / alpha)), which is 3.04 at the
    planned size. The p-value is the level at which that boundary meets the statistic.
    """
    if single.p_value is None:
        return single
    t = users / planned_users * (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha)))
    statistic = float(special.ndtri(single.p_value / 2))
    p_value = min(1.0, math.sqrt(1 + t) * math.exp(-(statistic**2) / (2 * (1 + 1 / t))))
    if single.lift is None or single.ci_low is None or single.lift == -1:
        return Lift(lift=single.lift, p_value=p_value)
    boundary = math.sqrt(2 * (1 + 1 / t) * math.log(math.sqrt(1 + t) / alpha))
    ratio = 1 + single.lift
    shrink = ((1 + single.ci_low) / ratio) ** (boundary / float(special.ndtri(1 - alpha / 2)))
    high = _finite(ratio / shrink - 1) if shrink else None
    return Lift(lift=single.lift, ci_low=ratio * shrink - 1, ci_high=high, p_value=p_value)


def holm(p_values: Mapping[str, float | None]) -> dict[str, float]:
    """Holm's adjustment across arms. An arm that could not be tested still counts as one."""
    results = ExperimentResult(
        {arm: {"pvalue": 1 if p is None else p} for arm, p in p_values.items()}
    )
    (adjusted,) = adjust_fwer(results, arbitrary_dependence=True, method="bonferroni").values()
    return {arm: adjusted[arm]["pvalue_adj"] for arm in p_values}  # type: ignore[call-overload]


def check_sample_ratio(users: Mapping[str, int], weights: Mapping[str, float]) -> SampleRatio:
    """One chi-square test over all arms. Users in an arm that was planned to have none fail it."""
    shares = {arm: weight / sum(weights.values()) for arm, weight in weights.items() if weight}
    counts = dict(users) | {arm: 0 for arm in shares if arm not in users}
    p_value = 0.0
    if counts.keys() == shares.keys():
        total = sum(counts.values())
        expected = [shares[arm] * total for arm in counts]
        p_value = float(stats.chisquare(list(counts.values()), expected).pvalue)
    return SampleRatio(
        p_value=p_value, passed=p_value >= SAMPLE_RATIO_ALPHA, users=counts, planned_shares=shares
    )


@np.errstate(invalid="ignore", divide="ignore")
def detectable_lift(
    metric: str, control: Aggregates, arm_users: int, alpha: float, power: float, cuped: bool
) -> float | None:
    """The smallest lift that one look at these users would find with the given power."""
    if min(control.count(), arm_users) < 2:
        return None
    test = MEASURES[metric].test(
        cuped,
        use_t=False,
        alpha=alpha,
        power=power,
        ratio=arm_users / control.count(),
        n_obs=control.count() + arm_users,
    )
    try:
        (result,) = test.solve_power_from_aggregates(control, "rel_effect_size")
    except (ValueError, RuntimeError):  # The metric does not vary, so there is nothing to solve.
        return None
    return _finite(result.rel_effect_size)


def compare(metric: Metric, arms: Mapping[str, Aggregates], design: Design) -> Sequence[Comparison]:
    """Every other arm against the control, on one metric."""
    control, alpha = arms[design.control], design.alpha
    others = {name: arm for name, arm in arms.items() if name != design.control}
    users = sum(arm.count() for arm in arms.values())
    cuped = design.earlier_days > 0

    raw = {name: measure_lift(metric, control, arm, alpha) for name, arm in others.items()}
    adjusted = {
        n: measure_lift(metric, control, a, alpha, True) for n, a in others.items() if cuped
    }
    adjusted = {name: lift for name, lift in adjusted.items() if lift.ci_low is not None}
    single = raw | adjusted
    daily = {n: for_daily_looks(single[n], users, design.planned_users, alpha) for n in others}
    deciding = single if design.stage == "at horizon" else daily
    corrected = holm({name: lift.p_value for name, lift in deciding.items()})
    return [
        Comparison(
            **raw[name].model_dump(),
            arm=name,
            metric=metric,
            cuped=adjusted.get(name),
            daily=daily[name],
            deciding=deciding[name],
            holm_p_value=None if deciding[name].p_value is None else corrected[name],
            outcome=_outcome(deciding[name]) if corrected[name] < alpha else "inconclusive",
            detectable=detectable_lift(
                metric, control, arm.count(), alpha / len(others), design.power, name in adjusted
            ),
        )
        for name, arm in others.items()
    ]


def _outcome(significant: Lift) -> Outcome:
    # The test is of the difference and the interval of the ratio; at the margin both must agree.
    low, high = significant.ci_low, significant.ci_high
    if low is not None and high is not None and low <= 0 <= high:
        return "inconclusive"
    return "better" if significant.lift is None or significant.lift > 0 else "worse"


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None

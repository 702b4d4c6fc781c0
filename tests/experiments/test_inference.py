import math

import pytest
from scipy import stats
from tea_tasting.aggr import Aggregates

from benchmarks.ab_calibration import calibrate, kuairand
from fancycle.core.config.ab import METRICS
from fancycle.experiments.inference import (
    check_sample_ratio,
    detectable_lift,
    for_daily_looks,
    holm,
)
from fancycle.experiments.results import Lift
from tests.support import tiny_config


def lift_at(z, error=0.01):
    low, high = (math.expm1((z + side * 1.959964) * error) for side in (-1, 1))
    return Lift(lift=math.expm1(z * error), ci_low=low, ci_high=high, p_value=2 * stats.norm.sf(z))


def test_the_sequence_is_304_errors_wide_at_the_planned_size_and_wider_elsewhere():
    widths = [
        math.log1p(for_daily_looks(lift_at(0), users, 1000, 0.05).ci_high) / 0.01
        for users in (100, 1000, 10_000)
    ]
    assert widths[1] == pytest.approx(3.04, abs=0.01)
    assert widths[0] > widths[1] < widths[2]


@pytest.mark.parametrize("z", [2.5, 3.02, 3.05, 50])
def test_the_sequences_p_value_agrees_with_its_interval(z):
    daily = for_daily_looks(lift_at(z), 1000, 1000, 0.05)
    assert (daily.p_value < 0.05) == (daily.ci_low > 0) == (z > 3.04)


def test_holm_steps_down():
    adjusted = holm({"a": 0.04, "b": 0.01, "c": 0.035, "d": None})
    assert adjusted == pytest.approx({"b": 0.04, "c": 0.105, "a": 0.105, "d": 1})


def test_the_sample_ratio_is_one_chi_square_over_all_arms():
    found = check_sample_ratio({"a": 530, "b": 240, "c": 230}, {"a": 2, "b": 1, "c": 1, "off": 0})
    assert found.p_value == pytest.approx(math.exp(-(900 / 500 + 100 / 250 + 400 / 250) / 2))
    assert not check_sample_ratio({"a": 50, "b": 50, "c": 1}, {"a": 1, "b": 1}).passed


def test_the_detectable_lift_follows_the_textbook():
    control = Aggregates(4000, {"clicks": 2.0}, {"clicks": 9.0})
    expected = (1.96 + 0.8416) * 3 * math.sqrt(1 / 4000 + 1 / 1000) / 2
    assert detectable_lift("IPV", control, 1000, 0.05, 0.8, False) == pytest.approx(expected, 1e-3)


@pytest.mark.parametrize("source", ["simulated", "kuairand"])
def test_error_rates_hold_over_random_splits(source, tmp_path, request):
    """A small run of the script; the bounds are three standard errors of 200 splits."""
    if source == "kuairand":
        config = kuairand(request.getfixturevalue("real_data") / "kuairand", tmp_path)
    else:
        config = tiny_config(tmp_path, users=1500, days=10, requests_per_day=0.5, slate=4)
    rates = calibrate(config, splits=200, seed=1)
    for metric in METRICS:
        assert 0.004 < rates["raw", metric] < 0.097
        assert 0.004 < rates["cuped", metric] < 0.097
        assert rates["sequence", metric] <= 0.05 < 0.1 < rates["peeking", metric]
        assert 0.903 < rates["raw coverage", metric] < 0.996
        assert 0.903 < rates["cuped coverage", metric] < 0.996

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fancycle.models import metrics

ROWS = st.lists(
    st.tuples(st.booleans(), st.sampled_from([0.1, 0.2, 0.5, 0.9]), st.sampled_from("abc")),
    min_size=1,
    max_size=30,
)


def pairwise_auc(rows):
    pairs = [(a[1] > b[1]) + (a[1] == b[1]) / 2 for a in rows for b in rows if a[0] and not b[0]]
    return sum(pairs) / len(pairs) if pairs else math.nan


@given(ROWS)
def test_auc_equals_counting_pairs(rows):
    labels, scores, users = zip(*rows, strict=True)
    expected = pytest.approx(pairwise_auc(rows), nan_ok=True)
    assert metrics.auc(labels, scores) == expected
    assert metrics.auc_interval(labels, scores, users).estimate == expected


@given(ROWS, st.sampled_from([object, str]))
def test_grouped_auc_equals_a_loop_over_groups(rows, dtype):
    groups = [[row for row in rows if row[2] == name] for name in "abc"]
    judged = [group for group in groups if not math.isnan(pairwise_auc(group))]
    total = sum(map(len, judged))
    expected = sum(pairwise_auc(g) * len(g) for g in judged) / total if judged else math.nan
    labels, scores, users = zip(*rows, strict=True)
    found = metrics.grouped_auc(labels, scores, np.array(users, dtype))
    assert found == pytest.approx(expected, nan_ok=True)


def test_log_loss_and_calibration_follow_their_formulas():
    assert metrics.log_loss([1, 0], [0.8, 0.4]) == pytest.approx(-math.log(0.8 * 0.6) / 2)
    assert math.isfinite(metrics.log_loss([1, 0], [0.0, 1.0]))
    assert metrics.calibration([1, 0, 0, 0], [0.5] * 4) == 2
    assert math.isnan(metrics.calibration([0], [0.5]))


def test_a_nan_score_gives_no_auc():
    assert math.isnan(metrics.auc([1, 0, 0], [math.nan, 0.1, 0.2]))


def test_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match="one length"):
        metrics.auc([1, 0], [0.5])


def test_the_student_quantile_is_close_to_scipys():
    for freedom in (4, 10, 1000):
        expected = stats.t.ppf(0.975, freedom)
        assert metrics._student_quantile(0.975, freedom) == pytest.approx(expected, rel=0.02)


def test_the_paired_interval_covers_the_truth_when_users_rows_move_together():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(80), 30)
    by_user = by_row = 0
    for _ in range(300):
        taste = rng.normal(size=80)[users]
        labels = rng.random(len(users)) < 1 / (1 + np.exp(-taste))
        a, b = (taste + rng.normal(size=80)[users] for _ in range(2))  # Equally good.
        found = metrics.paired_difference(labels, a, b, users)
        naive = metrics.paired_difference(labels, a, b, np.arange(len(users)))
        by_user += found.low <= 0 <= found.high
        by_row += naive.low <= 0 <= naive.high
    assert 0.92 <= by_user / 300 <= 0.98
    assert by_row / 300 < 0.85

import csv
import gzip
import zlib
from collections import Counter, defaultdict
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fancycle.core.clock import DAY
from fancycle.core.config.ab import METRICS
from fancycle.experiments.diagnostics import SKIP_BINS
from fancycle.experiments.report import analyse
from tests.experiments.support import (
    START,
    Row,
    by_user,
    plain_metrics,
    report_on,
    user_counts,
)


def assert_counted(report, rows):
    expected = plain_metrics(rows)
    assert report.arms.keys() == expected.keys()
    for arm, values in expected.items():
        assert report.arms[arm].model_dump(include=set(values)) == pytest.approx(values, abs=1e-8)
    for found in report.comparisons:
        base, value = expected["control"][found.metric], expected[found.arm][found.metric]
        assert found.lift == (pytest.approx(value / base - 1) if base else None)


def plain_lift(rows, metric):
    metrics = plain_metrics(rows)
    return metrics["treatment"][metric] / metrics["control"][metric] - 1


@st.composite
def logs(draw):
    """Users 0 and 1 hold up two arms; the others may be in any arm, several or none."""
    rows = []
    for user in [0, 1, *draw(st.lists(st.integers(0, 9), max_size=40))]:
        arm = ["control", "b", "c"][user % 3]
        if user > 6:
            arm = draw(st.sampled_from([arm, "b", None]))
        category = draw(st.sampled_from(["", "x", "y", "z"]))
        time = START + draw(st.integers(0, 7)) * DAY // 2
        rows.append(Row(f"u{user}", arm, category, time, draw(st.booleans())))
    return rows


@settings(max_examples=20)
@given(rows=logs())
def test_metrics_equal_a_plain_loop(tmp_path_factory, rows):
    assert_counted(report_on(tmp_path_factory.mktemp("log"), rows), rows)


def test_metrics_equal_a_plain_loop_on_kuairand(real_data, tmp_path):
    def read(name):
        with gzip.open(real_data / "kuairand" / name, "rt") as file:
            yield from csv.DictReader(file)

    tags = {v["video_id"]: v["tag"].split(",")[0] for v in read("video_features_basic.csv.gz")}
    clicked = defaultdict(bool)
    for row in read("log_standard.csv.gz"):
        clicked[row["user_id"], row["video_id"], int(row["time_ms"])] |= row["is_click"] == "1"
    arms = ("control", "b", "c")
    rows = [
        Row(user, arms[zlib.crc32(user.encode()) % 3], tags.get(video, ""), time, click)
        for (user, video, time), click in clicked.items()
    ]
    report = report_on(tmp_path, rows)
    assert_counted(report, rows)
    assert sum(arm.impressions for arm in report.arms.values()) == 193_695
    assert report.srm.passed
    assert report.verdict != "ship"


def test_tests_follow_welch_and_the_delta_method(experiment):
    _, _, rows, report, _ = experiment
    counts = {arm: [] for arm in report.arms}
    for (arm, _), own in by_user(rows).items():
        counts[arm].append(user_counts(own))

    def linearised(arm, metric):
        if metric != "PCTR":
            return np.array([user[metric] for user in counts[arm]])
        clicks, shown = linearised(arm, "IPV"), linearised(arm, "impressions_per_user")
        rate = clicks.sum() / shown.sum()
        return rate + (clicks - rate * shown) / shown.mean()

    for found in report.comparisons:
        a, b = linearised("control", found.metric), linearised("treatment", found.metric)
        assert found.p_value == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
        half = 1.964 * np.hypot(stats.sem(a) / a.mean(), stats.sem(b) / b.mean())
        bounds = b.mean() / a.mean() * np.exp([-half, half]) - 1
        assert [found.ci_low, found.ci_high] == pytest.approx(bounds, abs=1e-4)


def test_cuped_regresses_on_the_earlier_days_with_zero_for_new_users(experiment):
    _, _, rows, report, _ = experiment
    earlier = Counter(row.user_id for row in rows if not row.arm and row.clicked)
    users = by_user(rows)
    treated = np.array([arm == "treatment" for arm, _ in users])
    x = np.array([earlier[user] for _, user in users])
    y = np.array([user_counts(own)["IPV"] for own in users.values()])
    y = y - np.cov(x, y)[0, 1] / x.var(ddof=1) * (x - x.mean())
    found = report.comparison("treatment", "IPV")
    assert report.design.earlier_days == 3
    assert found.cuped.lift == pytest.approx(y[treated].mean() / y[~treated].mean() - 1)
    expected = stats.ttest_ind(y[treated], y[~treated], equal_var=False).pvalue
    assert found.cuped.p_value == pytest.approx(expected)
    assert found.cuped.ci_high - found.cuped.ci_low < found.ci_high - found.ci_low
    assert found.deciding == found.cuped


def test_curves_recount_each_day_and_each_day_since_first_exposure(experiment):
    _, _, rows, report, _ = experiment
    days, tenures = defaultdict(list), defaultdict(list)
    for own in by_user(rows).values():
        first = min(row.timestamp // DAY for row in own)
        for row in own:
            days[date(1970, 1, 1) + timedelta(row.timestamp // DAY)].append(row)
            tenures[row.timestamp // DAY - first].append(row)
    curves = report.curves
    for lifts, slices in ((curves.by_day, days), (curves.by_days_since_first_exposure, tenures)):
        expected = {(key, m): plain_lift(own, m) for key, own in slices.items() for m in METRICS}
        assert {(x.slice, x.metric): x.lift for x in lifts} == pytest.approx(expected)


def test_skips_count_earlier_requests_since_the_last_click(experiment):
    _, _, rows, report, _ = experiment
    requests = defaultdict(list)
    for row in rows:
        if row.arm:
            requests[row.timestamp, row.arm, row.user_id, row.category_id].append(row.clicked)
    skips, expected = Counter(), defaultdict(lambda: [0, 0])
    for (_, arm, user, category), clicks in sorted(requests.items()):
        totals = expected[arm, max(edge for edge in SKIP_BINS if edge <= skips[user, category])]
        totals[0] += len(clicks)
        totals[1] += sum(clicks)
        skips[user, category] = 0 if any(clicks) else skips[user, category] + len(clicks)
    found = {(r.arm, r.skips): [r.impressions, r.clicks] for r in report.curves.by_skips}
    assert found == expected


def test_segments_and_diversity_equal_plain_counts(experiment):
    _, _, rows, report, _ = experiment
    known = {row.user_id for row in rows if not row.arm}
    clicks = [found for found in report.segments if found.metric == "IPV"]
    assert [found.slice.split(":")[0] for found in clicks] == ["New", "Light", "Medium", "Heavy"]
    assert sum(found.users for found in clicks) == len(by_user(rows))
    new = [row for row in rows if row.user_id not in known]
    assert clicks[0].lift == pytest.approx(plain_lift(new, "IPV"))

    seen = Counter(
        user_counts(own)["LCEN"] for (a, _), own in by_user(rows).items() if a == "control"
    )
    assert report.diversity.categories_per_user["control"] == seen
    shown = {arm: Counter(r.category_id for r in rows if r.arm == arm) for arm in report.arms}
    a, b = shown.values()
    changes = {name: b[name] / b.total() - a[name] / a.total() for name in a | b}
    shifts = report.diversity.largest_shifts
    assert [s.change for s in shifts] == pytest.approx([changes[s.category] for s in shifts])
    assert (shifts[0].change, shifts[-1].change) == pytest.approx(
        (max(changes.values()), min(changes.values()))
    )


def test_a_large_log_samples_only_the_curves(experiment):
    config, log, _, whole, _ = experiment
    ab = config.ab.model_copy(update={"curve_impressions": 5000})
    report, _ = analyse(config.model_copy(update={"ab": ab}), log)
    assert report.curves.user_share < 0.3
    assert 3500 < sum(rate.impressions for rate in report.curves.by_skips) < 6500
    assert report.arms["control"].model_dump() == pytest.approx(whole.arms["control"].model_dump())

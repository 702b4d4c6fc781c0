import time
from datetime import date

import pytest

from fancycle.core.clock import DAY
from fancycle.core.errors import InputError
from tests.experiments.support import START, arm_rows, report_on

CONTROL = arm_rows("control")
BETTER = arm_rows("new", rate=0.45)
SAME = arm_rows("new")


def test_a_clear_gain_ships_even_before_the_horizon(tmp_path):
    report = report_on(tmp_path, CONTROL + BETTER)
    found = report.comparison("new", "PCTR")
    assert (report.verdict, report.design.stage) == ("ship", "before horizon")
    assert found.deciding == found.daily
    assert 0 < found.daily.ci_low < found.ci_low < 0.5 < found.ci_high < found.daily.ci_high


@pytest.mark.parametrize(("horizon", "verdict"), [(3, "keep running"), (2, "do not ship")])
def test_no_clear_change_is_inconclusive(tmp_path, horizon, verdict):
    report = report_on(tmp_path, CONTROL + SAME, horizon_days=horizon)
    assert report.verdict == verdict
    assert "inconclusive" in report.reason
    assert f"{report.comparison('new', 'PCTR').detectable:.2%}" in report.reason


def test_a_marginal_gain_ships_only_at_the_horizon(tmp_path):
    rows = CONTROL + arm_rows("new", rate=0.36)
    early, final = (report_on(tmp_path, rows, horizon_days=days) for days in (3, 2))
    assert 0.003 < final.comparison("new", "PCTR").p_value < 0.05
    assert (early.verdict, final.verdict) == ("keep running", "ship")


def test_a_guardrail_stops_a_gain_unless_the_config_drops_it(tmp_path):
    rows = CONTROL + arm_rows("new", rate=0.45, categories=("a", "b", "c"))
    report = report_on(tmp_path, rows)
    assert report.verdict == "do not ship"
    assert "raises PCTR" in report.reason
    assert "lowers LCEN" in report.reason
    assert report_on(tmp_path, rows, guardrails=["IPV"]).verdict == "ship"


def test_a_fall_that_every_user_shares_is_certain(tmp_path):
    rows = [
        row._replace(category_id="a" if row.arm == "control" else "") for row in CONTROL + BETTER
    ]
    assert report_on(tmp_path, rows).comparison("new", "LCEN").outcome == "worse"


def test_the_best_of_several_arms_leads_and_p_values_are_corrected(tmp_path):
    rows = CONTROL + arm_rows("a", rate=0.15) + arm_rows("b", rate=0.42) + arm_rows("c", rate=0.6)
    report = report_on(tmp_path, rows)
    assert report.verdict == "ship"
    assert report.reason.startswith("c raises PCTR")
    assert "a lowers PCTR" in report.reason
    best = report.comparison("c", "PCTR")
    assert best.holm_p_value == pytest.approx(3 * best.deciding.p_value, rel=1e-9, abs=0)


def test_a_sample_ratio_fault_withholds_the_verdict_unless_it_was_planned(tmp_path):
    rows = CONTROL + arm_rows("new", users=120, rate=0.5)
    report = report_on(tmp_path, rows)
    assert (report.verdict, report.srm.passed) == ("invalid", False)
    assert "new has 37.5% of users, planned 50.0%" in report.reason
    planned = {"control": {"weight": 5}, "new": {"weight": 3}}
    assert report_on(tmp_path, rows, arms=planned).verdict == "ship"


def test_a_planned_arm_that_is_missing_is_a_fault(tmp_path):
    report = report_on(tmp_path, CONTROL + BETTER, arms={"control": {}, "new": {}, "lost": {}})
    assert report.verdict == "invalid"
    assert "lost has 0.0% of users" in report.reason


@pytest.mark.parametrize(("count", "verdict"), [(2, "ship"), (20, "invalid")])
def test_users_in_two_arms_are_left_out_and_many_void_the_test(tmp_path, count, verdict):
    strays = [BETTER[0]._replace(user_id=f"control-{user}") for user in range(count)]
    report = report_on(tmp_path, CONTROL + BETTER + strays)
    assert (report.verdict, report.users_in_several_arms) == (verdict, count)
    assert [arm.users for arm in report.arms.values()] == [200 - count, 200]


@pytest.mark.parametrize(("silent", "lift"), [("new", -1), ("control", None)])
def test_an_arm_without_clicks_is_named(tmp_path, silent, lift):
    rows = [row._replace(clicked=row.clicked and row.arm != silent) for row in CONTROL + SAME]
    report = report_on(tmp_path, rows)
    found = report.comparison("new", "PCTR")
    assert report.verdict == "invalid"
    assert f"{silent} has no clicks" in report.reason
    assert (report.arms[silent].PCTR, found.lift, found.ci_low) == (0, lift, None)


def test_a_handful_of_users_decides_nothing(tmp_path):
    report = report_on(tmp_path, arm_rows("control", 10, 0.1) + arm_rows("new", 10, 0.9))
    assert report.verdict == "keep running"
    assert "needs 30 users" in report.reason


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (CONTROL, "only one arm, 'control'"),
        (arm_rows("old") + SAME, "no arm named 'control'. Its arms are 'new', 'old'"),
        ([row._replace(arm="") for row in CONTROL], "has an arm"),
        ([row._replace(arm=row.user_id) for row in CONTROL], "at most 20"),
        (CONTROL + [row._replace(arm="new") for row in CONTROL], "200 users seen in more than one"),
    ],
)
def test_a_log_that_cannot_be_compared_gets_a_message(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        report_on(tmp_path, rows)


def test_days_when_everyone_had_one_arm_come_before_the_experiment(tmp_path):
    before = [r._replace(arm="control", timestamp=r.timestamp - 2 * DAY) for r in CONTROL + SAME]
    report = report_on(tmp_path, before + CONTROL + BETTER)
    assert (report.design.first_day, report.design.earlier_days) == (date(2024, 3, 4), 2)
    assert (report.verdict, report.users_in_several_arms) == ("ship", 0)


def test_only_a_configured_horizon_cuts_the_log(tmp_path):
    rows = arm_rows("control", days=(0, 1, 20)) + arm_rows("new", days=(0, 1, 20))
    whole, cut = report_on(tmp_path, rows), report_on(tmp_path, rows, horizon_days=2)
    assert (whole.design.days, whole.design.stage) == (21, "past horizon")
    assert all(found.deciding == found.daily for found in whole.comparisons)
    assert (cut.design.days, cut.design.stage) == (2, "at horizon")
    assert report_on(tmp_path, rows, start="2024-03-05").design.earlier_days == 1


def test_the_horizon_is_not_reached_until_its_day_has_ended(tmp_path):
    shift = int(time.time() * 1000) // DAY * DAY - DAY - START
    rows = [row._replace(timestamp=row.timestamp + shift) for row in CONTROL + SAME]
    assert report_on(tmp_path, rows, horizon_days=2).verdict == "keep running"

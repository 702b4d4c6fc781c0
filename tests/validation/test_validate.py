"""Each check passes an ordinary simulated day, and stops the fault that it is there for."""

import random
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pytest

from fancycle.core.clock import start_of
from fancycle.core.config import load_config
from fancycle.core.config.features import SplitConfig
from fancycle.ingest.ingest import ingest
from fancycle.validation.validate import validate
from tests.ingest.support import DAY, HOUR, MARCH, configure, row, write_csv

FIRST = date(2024, 3, 1)


def ordinary(day, count=1500):
    chance = random.Random(day)
    return [
        row(
            f"u{chance.randrange(300)}",
            f"i{chance.randrange(200)}",
            day * DAY + chance.randrange(DAY),
            int(chance.random() < 0.2),
            category_id=f"c{chance.randrange(8)}",
        )
        for _ in range(count)
    ]


def check(folder, days, override=None, since=None, by="day", **data):
    """Validate a log with these rows on each day, through the last."""
    write_csv(folder / "logs/log.csv", [r for rows in days for r in rows])
    config = configure(folder, **data).model_copy(update={"split": SplitConfig(by=by)})
    return validate(config, ingest(config), FIRST + timedelta(len(days) - 1), since, override)


def changed(**values):
    return [r | {key: value.format(**r) for key, value in values.items()} for r in ordinary(4)]


BEFORE = [[row(at=DAY - 1, clicked=1)], ordinary(1), ordinary(2), ordinary(3)]
DRIFT = {
    "silent": [r for r in ordinary(4, 2200) if r["timestamp"] < MARCH + 4 * DAY + 16 * HOUR],
    "volume": ordinary(4, 750),
    "volume, up": ordinary(4, 6000),
    "click_rate_change": [
        r | {"clicked": r["clicked"] * (n % 3 == 0)} for n, r in enumerate(ordinary(4))
    ],
    "unknown_users": changed(user_id="new-{user_id}"),
    "unknown_items": changed(item_id="new-{item_id}"),
    "category_shift": changed(category_id="c0"),
}


def test_ordinary_days_after_a_stub_pass(tmp_path):
    found = check(tmp_path, [*BEFORE, ordinary(4)])
    assert (found.blockers, found.warnings) == ((), ())


@pytest.mark.parametrize("fault", DRIFT)
def test_drift_blocks_unless_overridden(tmp_path, fault):
    (blocker,) = check(tmp_path, [*BEFORE, DRIFT[fault]]).blockers
    assert f"expect_column_values_to_be_between on {fault.partition(',')[0]})" in blocker
    assert "on 2024-03-05" in blocker
    assert "--override" in blocker
    excused = check(tmp_path, [*BEFORE, DRIFT[fault]], override="<b>spring sale</b>")
    assert excused.blockers == ()
    assert "Overridden: <b>spring sale</b>" in excused.warnings[0]
    page = (tmp_path / "workspace" / excused.report).read_text()
    assert "&lt;b&gt;spring sale" in page
    assert "<b>" not in page


def test_mild_drift_only_warns_and_gives_the_value(tmp_path):
    found = check(tmp_path, [*BEFORE, ordinary(4, 1050)])
    assert found.blockers == ()
    assert found.warnings[0].startswith("Volume against usual: saw 0.70x on 2024-03-05")


@pytest.mark.parametrize(
    "rows, message",
    [
        ([], "Impressions: saw 0 on 2024-03-05; expected at least 1"),
        (changed(clicked="0"), "Click rate: saw 0.00% on 2024-03-05"),
        (changed(clicked="1"), "Click rate: saw 100.00% on 2024-03-05"),
        (changed(category_id=""), "Impressions with no category: saw 100.0% on 2024-03-05"),
    ],
)
def test_no_override_excuses_the_contract(tmp_path, rows, message):
    (blocker,) = check(tmp_path, [*BEFORE, rows], override="please").blockers
    assert blocker.startswith(message)


def test_a_missing_day_blocks_only_while_it_is_new(tmp_path):
    days = [*BEFORE, [], ordinary(5)]
    (blocker,) = check(tmp_path, days).blockers
    assert "saw 0 on 2024-03-05" in blocker
    assert check(tmp_path, days, override="outage").blockers == ()
    assert check(tmp_path, days, override=" ").blockers == (blocker,)
    assert check(tmp_path, days, since=date(2024, 3, 6)).blockers == ()


def test_half_of_the_second_day(tmp_path):
    (blocker,) = check(tmp_path, [ordinary(0), ordinary(1, 750), ordinary(2)]).blockers
    assert "saw 0.50x on 2024-03-02" in blocker


def test_a_quiet_weekday_and_the_day_after_a_sale_are_usual(tmp_path):
    counts = [1500, 600, 1500, 1500, 1500, 1500, 1500, 1500, 600, 6000, 1500]
    days = [ordinary(day, count) for day, count in enumerate(counts)]
    assert check(tmp_path / "a", days[:9], since=date(2024, 3, 9)).blockers == ()
    assert check(tmp_path / "b", days, since=date(2024, 3, 11)).blockers == ()


def test_small_days_raise_no_false_alarm(tmp_path):
    assert check(tmp_path, [ordinary(day, 60) for day in range(40)]).blockers == ()


def test_a_sparse_log_of_positives_is_judged_as_a_whole(tmp_path):
    days = [ordinary(0), [], ordinary(2, 3), [], [], ordinary(5, 1)]
    found = check(tmp_path, days, by="last-item", positives_only=True)
    assert (found.blockers, found.warnings) == ((), ())
    unlabelled = [[r | {"clicked": 0} for r in rows] for rows in days]
    (blocker,) = check(tmp_path / "other", unlabelled, by="time").blockers
    assert blocker.startswith("Click rate")


@pytest.mark.parametrize(
    "damage, column",
    [("NULL::VARCHAR AS user_id", "null_ids"), ("timestamp - 1 AS click_time", "bad_times")],
)
def test_a_damaged_day_file(tmp_path, damage, column):
    write_csv(tmp_path / "logs/log.csv", ordinary(0))
    config = configure(tmp_path)
    log = ingest(config)
    file = str(config.workspace / log.days[0].path)
    duckdb.read_parquet(file).select(f"* REPLACE ({damage})").write_parquet(file)
    (blocker,) = validate(config, log, FIRST).blockers
    assert "saw 1,500" in blocker
    assert column in blocker


def test_kuairand_passes_and_its_half_days_do_not(tmp_path, real_data):
    folder = real_data / "kuairand"
    flags = {
        "workspace": tmp_path,
        "data.logs": str(folder / "log_standard.csv.gz"),
        "data.items": str(folder / "video_features_basic.csv.gz"),
        "data.users": str(folder / "user_features.csv.gz"),
    }
    config = load_config(Path(__file__).parents[2] / "examples/kuairand.toml", flags)
    log = ingest(config)
    assert validate(config, log, log.days[-1].day).blockers == ()
    passed = []
    for number, day in list(enumerate(log.days))[6::2]:
        evening = start_of(day.day, log.timezone) + 17 * HOUR
        for half in (f"timestamp < {evening}", "hash(user_id) % 2 = 0"):
            rows = duckdb.read_parquet(str(tmp_path / day.path)).filter(half)
            rows.write_parquet(str(tmp_path / "half.parquet"))
            days = (*log.days[:number], day.model_copy(update={"path": "half.parquet"}))
            found = validate(config, log.model_copy(update={"days": days}), day.day, day.day)
            if not found.blockers:
                assert found.warnings
                passed.append((day.day, half[:4]))
    # A holiday's rise of a third hides half of its users, so that one only warns.
    assert passed == [(date(2022, 4, 30), "hash")]

"""Day after day: new, late, corrected and rotated files, and what the Ranker records."""

import json
import os
import time
from datetime import date

import pytest

from fancycle.core.errors import InputError
from fancycle.ingest import state
from fancycle.ingest.ingest import ingest
from tests.ingest.support import DAY, HOUR, MARCH, configure, day_of_rows, row, select, write_csv


@pytest.fixture
def config(tmp_path):
    """Three days of 20 rows, already ingested."""
    for day in range(3):
        write_csv(tmp_path / f"logs/{day}.csv", day_of_rows(day, page="home"))
    config = configure(tmp_path)
    assert ingest(config).rows_read == 60
    return config


def test_only_new_files_are_read_and_other_days_keep_their_paths(tmp_path, config):
    before = ingest(config)
    assert before.rows_read == 0
    write_csv(tmp_path / "logs/3.csv", day_of_rows(3))
    after = ingest(config)
    assert (after.rows_read, after.days[:3], len(after.days)) == (20, before.days, 4)
    assert ingest(config, date(2024, 3, 2)).days == before.days[:2]
    with pytest.raises(InputError, match="2024-03-01 to 2024-03-04"):
        ingest(config, date(2024, 2, 1))


def test_the_same_rows_again_change_no_path(tmp_path, config):
    before = ingest(config)
    os.utime(tmp_path / "logs/0.csv", (1, 1))
    write_csv(tmp_path / "logs/again.csv", day_of_rows(1)[::-1])
    assert ingest(config).days == before.days


def test_late_rows_and_clicks_repair_their_day(tmp_path, config):
    before = ingest(config).days
    write_csv(
        tmp_path / "logs/late.csv", [row("late", at=HOUR), day_of_rows(0)[0] | {"clicked": 1}]
    )
    after = ingest(config).days
    assert (after[0].rows, after[0].clicks, after[1:]) == (21, 11, before[1:])


def test_swapped_labels_change_the_path(tmp_path, config):
    before = ingest(config).days[0]
    rows = [r | {"clicked": 1 - r["clicked"]} for r in day_of_rows(0)]
    write_csv(tmp_path / "logs/0.csv", rows)
    after = ingest(config).days[0]
    assert (after.rows, after.clicks) == (before.rows, before.clicks)
    assert after.path != before.path


def test_a_corrected_file_replaces_its_rows(tmp_path, config):
    write_csv(tmp_path / "logs/1.csv", [r | {"clicked": 0} for r in day_of_rows(1)[2:-2]])
    assert select(config) == select(configure(tmp_path, workspace="fresh"))


@pytest.mark.parametrize(
    "versions",
    [
        [day_of_rows(0), day_of_rows(1)],
        [day_of_rows(1), day_of_rows(0)],
        [day_of_rows(0)[:10], day_of_rows(0)[10:]],
        [day_of_rows(0), [row("late", at=2 * HOUR + 5), *day_of_rows(1)]],
        [day_of_rows(0) + day_of_rows(1), day_of_rows(0)[3:] + day_of_rows(1) + day_of_rows(2)],
    ],
    ids=["next day", "backfill", "mid-day", "with a late row", "rolling export"],
)
def test_a_rotated_file_loses_nothing(tmp_path, versions):
    config = configure(tmp_path)
    for number, rows in enumerate(versions):
        write_csv(tmp_path / "logs/current.csv", rows)
        write_csv(tmp_path / f"all/{number}.csv", rows)
        ingest(config)
    assert select(config) == select(configure(tmp_path, "all", workspace="fresh"))


def test_a_deleted_file_keeps_its_rows_until_told(tmp_path, config):
    (tmp_path / "logs/0.csv").unlink()
    assert len(ingest(config).days) == 3
    moved = configure(tmp_path, features={"context": ["page"]}, timezone="America/New_York")
    assert select(moved, "DISTINCT day, context_attribute_page") == [
        (date(2024, 2, 29), ""),
        (date(2024, 3, 1), "home"),
        (date(2024, 3, 2), "home"),
    ]
    assert [day.day.day for day in ingest(config, forget_missing=True).days] == [2, 3]


def test_without_logs_the_stored_ones_are_returned_as_they_were_read(tmp_path, config):
    stored = ingest(configure(tmp_path, features={"context": ["page"]}, timezone="Asia/Tokyo"))
    assert ingest(configure(tmp_path, None)) == stored.model_copy(update={"rows_read": 0})
    with pytest.raises(InputError, match=r"without \['device'\]"):
        ingest(configure(tmp_path, None, features={"context": ["device"]}))
    with pytest.raises(InputError, match="holds no log"):
        ingest(configure(tmp_path, None, workspace="empty"))


def test_superseded_days_outlive_a_run_and_are_then_deleted(tmp_path, config, monkeypatch):
    old = ingest(config)
    write_csv(tmp_path / "logs/0.csv", day_of_rows(0, 25))
    ingest(config)
    assert len(select(config, log=old)) == 60
    later = time.time() + state.GRACE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    ingest(config)
    assert len(list(config.workspace.glob("log/days/*"))) == 3
    assert len(list(config.workspace.glob("log/parts/*"))) == 3


def test_what_the_ranker_records(tmp_path):
    renamed = [{"who": "u", "item_id": "i", "timestamp": MARCH, "clicked": 0, "Tab": "1"}]
    write_csv(tmp_path / "logs/a.csv", renamed)
    write_csv(tmp_path / "items.csv", [{"item_id": "i", "category_id": "c", "score": 4}])
    features = {"context": ["Tab"], "item": ["score"], "numeric": ["score"]}
    config = configure(tmp_path, features=features, items="items.csv", columns={"user_id": "who"})
    shown = row(
        "é", at=DAY, clicked=False, click_time=None, request_id="r", arm="b", Tab="2", score=0.5
    )
    click = shown | {"clicked": True, "click_time": MARCH + DAY + 7}
    first, second = (json.dumps(r, ensure_ascii=False).encode() + b"\n" for r in (shown, click))
    file = config.workspace / "recorded/ranker.jsonl"
    file.parent.mkdir(parents=True)
    columns = "arm, click_time - timestamp, COLUMNS('attribute')"
    own = (None, None, 4, "1")
    for content, expected in [
        (b"", [own]),
        (first[:14], [own]),
        (first + second[:14], [("b", None, 4, "2"), own]),
        (first + second, [("b", 7, 4, "2"), own]),
    ]:
        file.write_bytes(content)
        assert select(config, columns) == expected
    assert ingest(config).quarantined == 0

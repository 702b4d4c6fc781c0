"""Splits, sampled negatives and the catalogue."""

from collections import Counter
from datetime import date, timedelta

import pyarrow.parquet as pq
import pytest

from fancycle.core.errors import InputError
from fancycle.core.workspace import Workspace
from fancycle.features.catalogue import latest_catalogue, publish_catalogue
from fancycle.features.split import make_split
from tests.features import oracle
from tests.features.support import LAST_DAY, START, by_impression, ingested, random_rows, raw_chunks


def impressions(config, log, part):
    return [
        row | {name: words[row[name]] for name in ("user_id", "item_id", "category_id")}
        | {"history": {words[code] for code in row["click_item_id"]}}
        for chunk, words in raw_chunks(config, log, part)
        for row in by_impression(chunk)
    ]  # fmt: skip


@pytest.mark.parametrize("by", ["day", "time", "last-item"])
def test_the_parts_of_a_split_hold_every_impression_once(tmp_path, by):
    rows = random_rows(1)
    config, log = ingested(rows, tmp_path, split={"by": by})
    split = make_split(config, log, LAST_DAY)
    train, valid, test = (
        impressions(config, log, p) for p in (split.train, split.valid, split.test)
    )

    def keys(found):
        return Counter((row["user_id"], row["timestamp"], row["item_id"]) for row in found)

    assert keys(train + valid + test) == keys(rows)
    for user in ("u0", "u1"):
        times = [
            [r["timestamp"] for r in part if r["user_id"] == user] for part in (train, valid, test)
        ]
        assert max(times[0]) <= min(times[1] + times[2], default=2**62)
    if by == "last-item":
        assert sorted(row["user_id"] for row in test) == ["u0", "u1", "u2"]


def test_a_log_of_two_days_is_told_to_split_by_time(tmp_path):
    config, log = ingested(random_rows(1), tmp_path)
    with pytest.raises(InputError, match='by = "time"'):
        make_split(config, log, date(2024, 3, 7))


def test_each_positive_has_one_negative_that_its_user_never_touched(tmp_path):
    touched = {f"u{user}": {f"i{(user * 3 + k * 2) % 14}" for k in range(5)} for user in range(150)}
    rows = [
        {
            "user_id": user,
            "item_id": item,
            "category_id": "c" + item,
            "timestamp": START + k * 10**8,
        }
        for user, items in touched.items()
        for k, item in enumerate(sorted(items))
    ]
    tables = {"data": {"positives_only": True}, "split": {"by": "last-item"}, "features": {}}
    config, log = ingested(rows, tmp_path, **tables)
    found = impressions(config, log, make_split(config, log, log.days[-1].day).train)
    negatives, positives = ([r for r in found if r["clicked"] == label] for label in (0, 1))

    def moments(rows):
        return sorted((row["user_id"], row["timestamp"]) for row in rows)

    assert len(positives) == 3 * 150
    assert moments(negatives) == moments(positives)
    assert all(row["item_id"] not in touched[row["user_id"]] for row in negatives)
    assert all(row["category_id"] == "c" + row["item_id"] for row in negatives)
    assert all(row["history"] <= touched[row["user_id"]] for row in found)
    assert all(row["item_impressions"] == row["item_clicks"] for row in found)
    drawn = Counter(row["item_id"] for row in negatives)
    assert len(drawn) == 14
    assert max(drawn.values()) < 2 * len(negatives) / 14


def test_the_catalogue_holds_the_counts_that_training_gives_the_next_day(tmp_path):
    rows = random_rows(2)
    config, log = ingested(rows, tmp_path)
    day = date(2024, 3, 12)
    catalogue = publish_catalogue(config, log, day)
    publish_catalogue(config, log, day - timedelta(1))
    assert latest_catalogue(Workspace.open(config.workspace)) == catalogue
    items = pq.read_table(config.workspace / catalogue.path / "items.parquet").to_pylist()
    tomorrow = next(r for r in rows if oracle.local(r["timestamp"]).date() == day + timedelta(1))
    assert len(items) == 12
    for item in items:
        expected = oracle.counts(rows, tomorrow | {"item_id": item["item_id"]}, "item_id")
        assert (item["item_impressions"], item["item_clicks"]) == expected

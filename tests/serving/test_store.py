"""Both history stores, against a plain loop over everything that ever happened."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fancycle.core.clock import DAY, HOUR
from fancycle.core.config.features import FeaturesConfig
from fancycle.features.history import NEVER, gather
from fancycle.ingest import erasure
from fancycle.ingest.ingest import ingest
from fancycle.serving import state
from fancycle.serving.store import timeline
from fancycle.serving.store.histories import Histories
from fancycle.serving.store.timeline import Caps, History, Impression
from tests.registry.support import changed
from tests.serving.support import NOON, histories_of
from tests.support import tiny_config

SETTINGS = FeaturesConfig(history=5, exposures=9, lookback_days=2, context=("tab",))
CAPS, TAB = Caps.covering(SETTINGS), SETTINGS.surface.column
DEFAULT_CAPS = Caps.covering(FeaturesConfig())


def seen(history, now, settings=SETTINGS):
    lists = gather(history.clicks, history.exposures(settings), 0, np.array([now]), settings)
    return [list(zip(*each.columns.values(), strict=True)) for each in lists.values()]


def expected(rows, now, settings=SETTINGS):
    def recent(when):
        return now - settings.lookback_days * DAY <= when < now

    clicks = sorted((r.click_time, r.item_id, r.category_id) for r in rows if recent(r.click_time))
    exposures = []
    for key in sorted({r[:3] for r in rows if recent(r.time)})[-settings.exposures :]:
        shown = [r for r in rows if r[:3] == key]
        surface = min(r.context.get(TAB, "") for r in shown)
        exposures.append(
            (key[2], surface, key[0], len(shown), any(r.click_time < now for r in shown))
        )
    return [[(i, c, t) for t, i, c in clicks[-settings.history :]], exposures]


@given(st.integers(0, 10**6))
def test_a_bounded_timeline_gives_what_the_whole_past_would(seed):
    """With equal timestamps, wide slates, late clicks, slates sent in parts, and repeats."""
    draw, now, packed, rows = random.Random(seed), NOON, None, {}
    for number in range(40):
        now += draw.choice([0, 0, 1, HOUR, HOUR, DAY])
        assert seen(History(packed), now) == expected(list(rows.values()), now)
        request, context = f"r{draw.random()}", {TAB: draw.choice("ab")}
        slate = [
            Impression(now, request, f"c{n % 50}", f"i{n}", draw.choice([NEVER, now]), context)
            for n in draw.sample(range(100), draw.choice([1, 4, 60]))
        ]
        rows |= {(row.request_id, row.item_id): row for row in slate}
        late = draw.choice(list(rows.values()))
        late = late._replace(click_time=now + number % 3)
        key = late.request_id, late.item_id
        rows[key] = late._replace(click_time=min(late.click_time, rows[key].click_time))
        sent = [slate[:2], slate[1:], slate[:1]]
        if rows[key].click_time == late.click_time:
            sent.append([late])
        for part in filter(None, sent):
            packed = timeline.merge(packed, part, CAPS)


def test_size_is_bounded_whatever_a_user_does():
    def kept(rows):
        history = History(timeline.merge(None, rows, CAPS))
        return len(history.clicks.time), history.exposures(SETTINGS).shown.sum()

    busy = [Impression(NOON + n, f"r{n}", "c", "i", NOON + n, {}) for n in range(30_000)]
    assert kept(busy) == kept(busy[:100])
    one_request = [Impression(NOON, "r", "c", f"i{n}", NEVER, {}) for n in range(30_000)]
    assert kept(one_request) == (0, timeline.MAX_IMPRESSIONS)


@pytest.fixture
def logged(store, tmp_path):
    return changed(tiny_config(tmp_path, users=12, days=4), serving=store)


def publish(config, day):
    state.publish_state(config, ingest(config, date(2024, 3, day)), date(2024, 3, day))


def from_log(config, user):
    return [
        Impression(
            r["timestamp"], r["request_id"], r["category_id"], r["item_id"],
            r["timestamp"] if r["clicked"] else NEVER, {},
        )
        for r in pq.read_table(config.data.logs[0]).to_pylist()
        if r["user_id"] == user
    ]  # fmt: skip


def test_the_daily_load_keeps_what_was_recorded_since(logged):
    rows = from_log(logged, "user-3")
    skipped = next(row for row in reversed(rows) if row.click_time == NEVER)
    since = [skipped._replace(click_time=NOON - 1), Impression(NOON - 2, "r", "c", "i", NEVER, {})]
    with histories_of(logged) as histories:
        publish(logged, 5)
        histories.add({"user-3": since}, DEFAULT_CAPS)
        for _ in range(2):
            publish(logged, 7)
        everything = [row for row in rows if row != skipped] + since
        found = seen(histories.read("user-3"), NOON, logged.features)
        assert found == expected(everything, NOON, logged.features)


def test_a_load_reads_only_new_days_unless_the_caps_grow(logged, monkeypatch):
    added, add = [], Histories.add

    def counting(self, users, caps):
        added.extend(row for rows in users.values() for row in rows)
        add(self, users, caps)

    publish(logged, 6)
    monkeypatch.setattr(Histories, "add", counting)
    publish(logged, 7)
    days = ingest(logged).days
    assert len(added) == days[-1].rows
    publish(changed(logged, features={"history": 99}), 7)
    assert len(added) == days[-1].rows + sum(day.rows for day in days)


def test_writers_that_race_lose_nothing(logged):
    def write(number):
        with histories_of(logged) as histories:
            for n in range(25):
                row = Impression(NOON + n, f"r{number}", "c", "i", NEVER, {})
                histories.add({"shared": [row]}, DEFAULT_CAPS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    with histories_of(logged) as histories:
        assert len(histories.read("shared").exposures(SETTINGS).time) == 100


def test_idle_users_expire(tmp_path, monkeypatch):
    with histories_of(tiny_config(tmp_path, users=2, days=1)) as histories:
        row = Impression(NOON, "r", "c", "i", NEVER, {})
        histories.add({"idle": [row], "back": [row]}, CAPS)
        later = time.time() + 5 * 24 * 3600
        monkeypatch.setattr(time, "time", lambda: later)
        histories.add({"back": [row]}, CAPS)
        histories.sweep()
        assert histories.news("back", [row]) == [False]
        assert histories.news("idle", [row]) == [True]


def test_an_erased_user_leaves_no_trace_and_is_not_loaded_again(logged):
    publish(logged, 6)
    with histories_of(logged) as histories:
        assert histories.read("user-11").newest
        erasure.erase_user(logged, "user-11")
        state.erase_user(logged, "user-11")
        publish(logged, 7)
        histories.add({"user-11": from_log(logged, "user-11")}, DEFAULT_CAPS)
        assert not histories.read("user-11").newest
        assert histories.read("user-10").newest
        for file in logged.workspace.glob("history/*"):
            assert b"user-11" not in file.read_bytes()
    for file in logged.workspace.glob("catalogue/*/users.parquet"):
        users = pq.read_table(file)["user_id"].to_pylist()
        assert "user-10" in users and "user-11" not in users

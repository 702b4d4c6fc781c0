"""Requests, copies and click events, against a plain loop."""

import tempfile
from datetime import date
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from fancycle.ingest import days
from fancycle.ingest.ingest import ingest
from tests.ingest.support import DAY, HOUR, MARCH, MINUTE, configure, row, select, write_csv

COLUMNS = "user_id, item_id, request_id, timestamp, clicked, click_time"
WINDOW = 45
# Around two midnights, where a change in one day reaches into its neighbour.
times = st.builds(lambda d, m: d * DAY + m * 20 * MINUTE, st.integers(1, 2), st.integers(-5, 5))
shown_rows = st.builds(
    row,
    st.sampled_from("ab"),
    st.sampled_from("xy"),
    times,
    st.sampled_from([0, 0, 1]),
    request_id=st.sampled_from(["", "r", "r", "s"]),
)
click_rows = st.builds(row, st.sampled_from("ab"), st.sampled_from("xy"), times)


def plain_loop(rows, clicks):
    def alike(one, other, *keys):
        return all(one[key] == other[key] for key in keys)

    click_times = {n: [r["timestamp"]] * r["clicked"] for n, r in enumerate(rows)}
    for click in clicks:
        earlier = [
            (r["timestamp"], n)
            for n, r in enumerate(rows)
            if alike(r, click, "user_id", "item_id")
            and 0 <= click["timestamp"] - r["timestamp"] <= WINDOW * MINUTE
        ]
        if earlier:
            click_times[max(earlier)[1]].append(click["timestamp"])
    merged = {}
    for n, r in enumerate(rows):
        start = r["timestamp"]
        if r["request_id"]:
            same = (o["timestamp"] for o in rows if alike(o, r, "user_id", "request_id"))
            start = min(time for time in same if time >= r["timestamp"] - HOUR)
        key = r["user_id"], r["item_id"], r["request_id"] or f"{r['user_id']}@{start}", start
        merged.setdefault(key, []).extend(click_times[n])
    return sorted((*key, bool(times), min(times, default=None)) for key, times in merged.items())


@given(
    st.lists(shown_rows, min_size=6, max_size=24, unique_by=lambda r: tuple(r.values())[:4]),
    st.lists(click_rows, min_size=1, max_size=6),
    st.integers(1, 5),
)
def test_rows_and_clicks_that_arrive_in_any_order(rows, clicks, late):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = configure(folder, clicks="clicks", attribution_minutes=WINDOW)
        write_csv(folder / "logs/first.csv", rows[late:])
        write_csv(folder / "clicks/first.csv", clicks[:1])
        ingest(config)
        write_csv(folder / "logs/late.csv", rows[: late + 1])
        write_csv(folder / "clicks/late.csv", clicks)
        assert select(config, COLUMNS) == plain_loop(rows, clicks)


def test_shards_change_nothing(tmp_path, monkeypatch):
    rows = [
        row(f"u{n % 31}", f"i{n % 7}", n % 50 * HOUR, int(n % 3 == 0), request_id=f"r{n % 4}")
        for n in range(900)
    ]
    write_csv(tmp_path / "logs/a.csv", rows)
    whole = ingest(configure(tmp_path))
    monkeypatch.setattr(days, "SHARD_ROWS", 100)
    config = configure(tmp_path, workspace="sharded")
    assert ingest(config).days == whole.days
    assert select(config, COLUMNS) == plain_loop(rows, [])


def test_a_request_across_midnight_belongs_to_its_first_day(tmp_path):
    midnight = 16 * HOUR  # In Shanghai.
    config = configure(tmp_path, timezone="Asia/Shanghai")
    write_csv(tmp_path / "logs/2.csv", [row("u", "b", midnight + 5, 1, request_id="r")])
    assert [day.day for day in ingest(config).days] == [date(2024, 3, 2)]
    write_csv(tmp_path / "logs/1.csv", [row("u", "a", midnight - 5, 0, request_id="r")])
    assert select(config, f"day, timestamp - {MARCH + midnight}, click_time - timestamp") == [
        (date(2024, 3, 1), -5, 10),
        (date(2024, 3, 1), -5, None),
    ]


def test_days_follow_daylight_saving(tmp_path):
    hours = range(28 * 24, 33 * 24)
    write_csv(tmp_path / "logs/a.csv", [row(at=hour * HOUR) for hour in hours])
    log = ingest(configure(tmp_path, timezone="Europe/Berlin"))
    assert {day.day: day.rows for day in log.days}[date(2024, 3, 31)] == 23


def test_click_times(tmp_path):
    cases = {"early": (1, MARCH - 5), "late": (1, MARCH + 5), "none": (1, ""), "stray": (0, "x")}
    rows = [row(user, clicked=c, click_time=time) for user, (c, time) in cases.items()]
    write_csv(tmp_path / "logs/a.csv", rows)
    assert select(configure(tmp_path), "click_time - timestamp") == [(0,), (0,), (5,), (None,)]


def test_a_click_event_that_names_its_request(tmp_path):
    shown = [row("u", at=0, request_id="first"), row("u", at=5, request_id="second")]
    shown.append(row("v", request_id=""))
    write_csv(
        tmp_path / "logs/a.csv", [{k: v for k, v in r.items() if k != "clicked"} for r in shown]
    )
    write_csv(tmp_path / "clicks.csv", [row(user, at=9, request_id="first") for user in "uv"])
    found = select(configure(tmp_path, clicks="clicks.csv"), "request_id, click_time - timestamp")
    assert found == [("first", 9), ("second", None), (f"v@{MARCH}", 9)]

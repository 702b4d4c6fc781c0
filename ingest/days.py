"""From parts to days: rows gather into requests, click events find their impression, copies merge.

All three concern one user at a time, so the work is done on shards of users, in bounded memory.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date, timedelta

from fancycle.core.clock import HOUR, day_of, start_of
from fancycle.core.errors import InputError
from fancycle.core.files import digest
from fancycle.core.progress import advance
from fancycle.core.sql import literal
from fancycle.ingest.log import Day
from fancycle.ingest.parts import QUARTER
from fancycle.ingest.rows import MAX_REQUEST_ITEMS, schema
from fancycle.ingest.state import Part, State, Store

REQUEST_SPAN = HOUR  # A request id that comes back later than this starts a new request.
SHARD_ROWS = 700_000
_KEY = ("user_id", "request_id", "timestamp", "item_id")


def touched(parts: Iterable[Part], state: State) -> set[date]:
    """The days whose impressions depend on the rows of `parts`."""
    days = set()
    for part in parts:
        for span in part.spans.values():
            first = day_of(span.first - _reach(state), state.timezone)
            last = day_of(span.last + REQUEST_SPAN, state.timezone)
            days |= {first + timedelta(n) for n in range((last - first).days + 1)}
    return days


def _reach(state: State) -> int:
    has_clicks = any(part.kind == "clicks" for part in state.parts)
    return REQUEST_SPAN + (state.attribution if has_clicks else 0)


def _bounds(day: date, state: State) -> tuple[int, int]:
    return start_of(day, state.timezone), start_of(day + timedelta(1), state.timezone)


def rebuild(store: Store, state: State, dirty: Collection[date]) -> tuple[Day, ...]:
    """All days of the log, with those in `dirty` made again from `state.parts`."""
    days = [day for day in state.days if day.day not in dirty]
    totals: Counter[tuple[date, str]] = Counter()
    merged = []
    shards = _shards(store, state, dirty)
    for number, shard in enumerate(shards):
        advance("Merging rows", number, len(shards))
        _merge(store, state, shard)
        _check_request_sizes(store)
        _add_totals(store, state, totals)
        merged.append(store.scratch / f"merged-{number}.parquet")
        store.connection.execute(
            f"COPY (FROM merged ORDER BY timestamp) TO {literal(merged[-1])} (ROW_GROUP_SIZE 16384)"
        )
        store.connection.execute("DROP TABLE merged")
    for day in sorted(day for day in dirty if totals[day, "rows"]):
        key = digest(str(totals[day, "hash"]), schema(state.attributes))
        path = f"log/days/{day}-{key}.parquet"
        if not (store.workspace / path).exists():
            start, end = _bounds(day, state)
            store.write(
                f"""SELECT DATE '{day}' AS day, * FROM {store.read(*merged)}
                WHERE timestamp >= {start} AND timestamp < {end}""",
                path,
            )
        found = {name: totals[day, name] for name in ("rows", "clicks", "last_event")}
        days.append(Day(day=day, path=path, **found))
    advance("Merging rows", len(shards), len(shards))
    return tuple(sorted(days, key=lambda day: day.day))


def _shards(store: Store, state: State, dirty: Collection[date]) -> list[str]:
    """Queries that share out, by user, every row on which the days in `dirty` depend."""
    hours: set[int] = set()
    for start, end in (_bounds(day, state) for day in dirty):
        hours.update(range((start - REQUEST_SPAN) // HOUR, (end + _reach(state)) // HOUR + 1))
    parts, count = [], 0
    for part in state.parts:
        needed = [
            span.rows
            for span in part.spans.values()
            if not hours.isdisjoint(range(span.first // HOUR, span.last // HOUR + 1))
        ]
        count += sum(needed)
        parts += [part] if needed else []
    if not parts:
        return []
    store.connection.execute(
        "CREATE OR REPLACE TABLE hours AS SELECT unnest(?::BIGINT[]) AS hour", [str(sorted(hours))]
    )
    rows = f"""FROM ({_typed(store, state, parts)})
        WHERE timestamp BETWEEN {min(hours) * HOUR} AND {(max(hours) + 1) * HOUR}
        AND timestamp // {HOUR} IN (FROM hours)"""
    if count <= SHARD_ROWS:
        return [rows]
    folder = store.scratch / "shards"
    store.connection.execute(f"""
        COPY (SELECT *, (hash(user_id) >> 20) % {math.ceil(count / SHARD_ROWS)} AS shard {rows})
        TO {literal(folder)} (FORMAT parquet, PARTITION_BY shard, ROW_GROUP_SIZE 32768)""")
    return [f"FROM {store.read(*shard.iterdir())}" for shard in sorted(folder.iterdir())]


def _typed(store: Store, state: State, parts: Sequence[Part]) -> str:
    """The usable rows of `parts` in today's schema. A part may lack columns, or predate them."""
    types = schema(state.attributes)
    selects = []
    for is_click in (False, True):
        if paths := [part.path for part in parts if (part.kind == "clicks") == is_click]:
            files = store.read(*paths)
            present = store.connection.sql(f"FROM {files}").columns
            columns = ", ".join(
                f"TRY_CAST({name if name in present else 'NULL'} AS {kind}) AS {name}"
                for name, kind in types.items()
            )
            selects.append(
                f"SELECT {columns}, {is_click} AS is_click FROM {files} WHERE reason IS NULL"
            )
    return " UNION ALL ".join(selects)


def _merge(store: Store, state: State, shard: str) -> None:
    """Create the table `merged`, with one row for each impression."""
    execute = store.connection.execute
    execute(f"CREATE OR REPLACE TABLE events AS {shard}")
    if any(part.kind == "clicks" for part in state.parts):
        _attribute_clicks(store, state.attribution)
    others = [n for n in schema(state.attributes) if n not in (*_KEY, "clicked", "click_time")]
    described, one_of = ", ".join(others), ", ".join(f"min({name})" for name in others)
    key = ", ".join(_KEY)
    execute(f"""
        CREATE TABLE merged AS
        WITH spread AS (
            SELECT user_id, request_id FROM events WHERE request_id IS NOT NULL
            GROUP BY ALL HAVING min(timestamp) < max(timestamp)
        ), starts AS (
            SELECT *, min(timestamp) OVER (
                PARTITION BY user_id, request_id ORDER BY timestamp
                RANGE BETWEEN {REQUEST_SPAN} PRECEDING AND CURRENT ROW) AS start
            FROM (SELECT DISTINCT user_id, request_id, timestamp
                  FROM events SEMI JOIN spread USING (user_id, request_id))
        ), shown AS MATERIALIZED (
            SELECT user_id, coalesce(request_id, user_id || '@' || timestamp) AS request_id,
                coalesce(start, timestamp) AS timestamp, item_id, {described},
                clicked, CASE WHEN clicked THEN greatest(click_time, timestamp) END AS click_time
            FROM events LEFT JOIN starts USING (user_id, request_id, timestamp)
        ), copied AS MATERIALIZED (
            SELECT hash({key}) AS copy FROM shown GROUP BY 1 HAVING count(*) > 1
        )
        FROM shown ANTI JOIN copied ON hash({key}) = copy
        UNION ALL
        SELECT {key}, {one_of}, bool_or(clicked), min(click_time)
        FROM shown SEMI JOIN copied ON hash({key}) = copy GROUP BY {key};
        DROP TABLE events""")


def _attribute_clicks(store: Store, window: int) -> None:
    """Turn each click event into a clicked copy of the latest impression that it can belong to."""
    # The request must agree where both name one.
    cases = (
        ("request_id IS NOT NULL", "true", "user_id, item_id, request_id"),
        ("request_id IS NOT NULL", "request_id IS NULL", "user_id, item_id"),
        ("request_id IS NULL", "true", "user_id, item_id"),
    )
    joins = (
        f"""SELECT shown.* REPLACE (true AS clicked, click.timestamp AS click_time)
        FROM (FROM events WHERE is_click AND {click}) AS click
        ASOF JOIN (FROM events WHERE NOT is_click AND {shown}) AS shown USING ({key}, timestamp)
        WHERE click.timestamp - shown.timestamp <= {window}"""
        for click, shown, key in cases
    )
    store.connection.execute(f"""
        CREATE OR REPLACE TABLE events AS
        FROM events WHERE NOT is_click UNION ALL {" UNION ALL ".join(joins)}""")


def _check_request_sizes(store: Store) -> None:
    too_large = store.connection.execute(f"""
        SELECT user_id, timestamp, count(*) FROM merged GROUP BY user_id, timestamp, request_id
        HAVING count(*) > {MAX_REQUEST_ITEMS} LIMIT 1""").fetchall()
    for user, timestamp, count in too_large:
        raise InputError(
            f"User {user!r} has a request of {count:,} items at {timestamp} (epoch ms), past the "
            f"limit of {MAX_REQUEST_ITEMS:,}. Check data.columns.user_id, timestamp and "
            "request_id, or take the user out with `fancycle erase`."
        )


def _add_totals(store: Store, state: State, totals: Counter[tuple[date, str]]) -> None:
    columns = ", ".join(schema(state.attributes))
    quarters = store.connection.execute(f"""
        SELECT min(timestamp), count(*), count(*) FILTER (clicked), sum(hash(hash({columns}))),
            max(coalesce(click_time, timestamp))
        FROM merged GROUP BY timestamp // {QUARTER}""").fetchall()
    for timestamp, rows, clicks, content, last_event in quarters:
        day = day_of(timestamp, state.timezone)
        totals.update({(day, "rows"): rows, (day, "clicks"): clicks, (day, "hash"): content})
        totals[day, "last_event"] = max(totals[day, "last_event"], last_event)

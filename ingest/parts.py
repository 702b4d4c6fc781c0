"""Reading a source file into a part, and what a new version of a file means for the old one."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

from fancycle.core.clock import HOUR, day_of
from fancycle.core.config.data import DataConfig
from fancycle.core.files import digest
from fancycle.ingest import rows
from fancycle.ingest.erased import not_erased
from fancycle.ingest.quarantine import Tally, set_aside
from fancycle.ingest.readers import Reader
from fancycle.ingest.sources import Source
from fancycle.ingest.state import Kind, Part, Span, State, Store
from fancycle.ingest.values import Values

QUARTER = HOUR // 4  # Every zone's midnight falls on a quarter of an hour.


def settings_key(data: DataConfig, state: State) -> str:
    """Changes when a file that has not changed must be read again all the same."""
    unrelated = {"logs", "clicks", "items", "users", "attribution_minutes", "max_quarantined"}
    return digest(data.model_dump(exclude=unrelated), state.attributes)


def read_part(
    store: Store, state: State, data: DataConfig, source: Source, kind: Kind
) -> tuple[Part, Tally]:
    path, header = store.new_path("parts"), getattr(data.headers, kind, ())
    expected = rows.expected_names(data.columns, state.attributes)
    types = rows.schema(state.attributes)
    elsewhere: Collection[str] = [c for table in state.tables.values() for c in table.provides]
    reader = Reader(store.connection, store.scratch, data)
    with reader.open(source, expected, header, growing=kind == "recorded") as relation:
        values = Values(store.connection, relation, data)
        if kind == "recorded" and not relation.columns:
            query = "SELECT '' AS user_id, 0 AS timestamp, '' AS reason, '' AS cells LIMIT 0"
            relation = replace(relation, malformed=None)
        elif kind == "clicks":
            query = values.query(rows.click_events(values))
        else:
            attributes = state.attributes
            if kind == "recorded":  # Its own `score` is not an item attribute of that name.
                attributes, elsewhere = tuple(a for a in attributes if a.side == "context"), types
            outputs = rows.impressions(values, attributes, elsewhere)
            query = values.query({n: f"({sql})::{types[n]}" for n, sql in outputs.items()})
        store.write(f"FROM ({query}) WHERE {not_erased(store)}", path)
        tally = set_aside(store, relation, store.read(path))
    part = Part(
        source=source.name,
        kind=kind,
        stamp=source.stamp,
        settings=settings_key(data, state),
        path=path,
        spans=spans(store, path, state.timezone),
        quarantined=tally.quarantined,
        quarantine=(tally.path,) if tally.path else (),
    )
    return part, tally


def spans(store: Store, path: str, timezone: str) -> dict[date, Span]:
    quarters = store.connection.execute(f"""
        SELECT count(*), min(timestamp), max(timestamp) FROM {store.read(path)}
        WHERE reason IS NULL GROUP BY timestamp // {QUARTER} ORDER BY 2""").fetchall()
    days: dict[date, tuple[int, int, int]] = {}
    for count, first, last in quarters:
        day = day_of(first, timezone)
        before, first, _ = days.get(day, (0, first, last))
        days[day] = before + count, first, last
    return {day: Span(rows=n, first=first, last=last) for day, (n, first, last) in days.items()}


def filtered(store: Store, part: Part, keep: str, timezone: str) -> Part:
    """A copy of `part` with the rows that meet `keep`."""
    path = store.new_path("parts")
    store.write(f"FROM {store.read(part.path)} WHERE {keep}", path)
    return part.model_copy(update={"path": path, "spans": spans(store, path, timezone)})


def leftover(store: Store, old: Part, new: Part, timezone: str) -> Part | None:
    """What stays of a file's earlier version.

    A corrected or longer file replaces its own rows, and a rotated one must lose none. So a day
    is replaced where the new version has at least half as many rows in the same stretch of time.
    """
    if old.stamp == new.stamp or not old.spans:
        return None
    start = 0
    if new.spans and new.spans[max(new.spans)].last > old.spans[max(old.spans)].last:
        start = new.spans[min(new.spans)].first  # A rolling export has dropped what came before.
    replaced = {}
    for day in old.spans.keys() & new.spans.keys():
        was, now = old.spans[day], new.spans[day]
        first = max(was.first, start)
        within = f"timestamp BETWEEN {first} AND {was.last}"
        before, after = (
            span.rows
            if first <= span.first and span.last <= was.last
            else _count(store, part, within)
            for span, part in ((was, old), (now, new))
        )
        if 2 * after >= before:
            replaced[within] = before
    if sum(replaced.values()) == sum(span.rows for span in old.spans.values()):
        return None
    gone = " ".join(f"WHEN {within} THEN false" for within in replaced)
    keep = f"CASE WHEN reason IS NOT NULL THEN false {gone} ELSE true END"
    return filtered(store, old, keep, timezone).model_copy(update={"stamp": None})


def _count(store: Store, part: Part, condition: str) -> int:
    query = f"SELECT count(*) FROM {store.read(part.path)} WHERE reason IS NULL AND {condition}"
    return int(store.connection.execute(query).fetchall()[0][0])

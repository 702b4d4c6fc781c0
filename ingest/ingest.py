"""Bring the workspace's log up to date with users' files, reading only what is new."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb

from fancycle.core.config import Config
from fancycle.core.config.data import DataConfig
from fancycle.core.errors import InputError
from fancycle.core.progress import advance, say
from fancycle.core.sql import literal
from fancycle.core.workspace import Workspace
from fancycle.ingest import days, parts
from fancycle.ingest.log import Log
from fancycle.ingest.quarantine import Tally, enforce
from fancycle.ingest.sources import Source, find
from fancycle.ingest.state import Kind, Part, State, Store, open_store
from fancycle.ingest.tables import update_table

RECORDED = "recorded"


def ingest(config: Config, through: date | None = None, *, forget_missing: bool = False) -> Log:
    """The log up to `through`. If anything is wrong with the files, nothing stored changes.

    Rows whose file has gone, or has been rotated, are kept unless `forget_missing` is set.
    """
    data = config.data
    if forget_missing and not data.logs:
        raise InputError("--forget-missing needs the logs to keep. Give --logs or set data.logs.")
    tables = {s: find([at]) for s, at in (("item", data.items), ("user", data.users)) if at}
    files = _log_files(config, [source for sources in tables.values() for source in sources])
    workspace = Workspace.open(config.workspace)
    with open_store(workspace) as store:
        state = _with_settings(store, config)
        store.connection.execute(f"SET TimeZone = {literal(state.timezone)}")
        _check_time_format(store, data.time_format)
        held = {} if forget_missing else dict(state.tables)
        state = state.model_copy(update={"tables": held})
        for side, sources in tables.items():
            held[side] = update_table(store, state, data, side, sources)
        files += _recorded_files(workspace)
        state, tallies = _read_files(store, state, data, files, forget_missing)
        enforce(store, tallies, data.max_quarantined)
        state = _with_days(store, state)
        if not state.days:
            raise InputError(
                f"{', '.join(data.logs)} has no rows. Check the export."
                if data.logs
                else f"{workspace.root} holds no log yet. Give --logs, or set data.logs."
            )
        store.commit(state)
    return _log(state, through, rows_read=sum(tally.rows for tally in tallies))


def _check_time_format(store: Store, time_format: str | None) -> None:
    try:
        store.connection.execute(f"SELECT try_strptime('', {literal(time_format or '%Y')})")
    except duckdb.InvalidInputException as error:
        raise InputError(f"Correct data.time_format: {error}") from error


def _log_files(config: Config, tables: Sequence[Source]) -> list[tuple[Source, Kind]]:
    """A folder of logs may also hold the tables, the click events or the workspace."""
    clicks = find(config.data.clicks)
    taken = {source.name for source in (*tables, *clicks)}
    logs = {
        source.name: source
        for location in config.data.logs
        for source in find([location])
        if source.name not in taken and not _is_ours(source, location, config.workspace.resolve())
    }
    if config.data.logs and not logs:
        raise InputError(
            f"All the files at {', '.join(config.data.logs)} are tables, click events or the "
            "workspace's own. Point --logs at the impression logs."
        )
    files: list[tuple[Source, Kind]] = [(source, "logs") for source in logs.values()]
    return files + [(source, "clicks") for source in clicks]


def _is_ours(source: Source, location: str, workspace: Path) -> bool:
    """Inside the workspace, only logs that were put there on purpose are the user's."""
    if not source.is_local:
        return False
    on_purpose = workspace in Path(location).resolve().parents
    ours = [workspace / "log", workspace / RECORDED] if on_purpose else [workspace]
    return any(map(Path(source.path).resolve().is_relative_to, ours))


def _recorded_files(workspace: Workspace) -> list[tuple[Source, Kind]]:
    """Named within the workspace, which may be mounted elsewhere tomorrow."""
    sources = find(map(str, (workspace / RECORDED).glob("*.jsonl")))
    return [(replace(s, name=workspace.relative(Path(s.path))), "recorded") for s in sources]


def _with_settings(store: Store, config: Config) -> State:
    """A command that is given no logs takes the stored ones as they were read."""
    state, attributes = store.state, config.features.attributes
    if not config.data.logs and any(part.kind == "logs" for part in state.parts):
        if new := [attribute.name for attribute in attributes if attribute not in state.attributes]:
            raise InputError(
                f"The stored log was read without {new} as they are now set under [features]. "
                "Give --logs, so that it is read again."
            )
        return state
    timezone, stored = config.data.timezone, state.parts
    if timezone != state.timezone:
        stored = tuple(
            part.model_copy(update={"spans": parts.spans(store, part.path, timezone)})
            for part in stored
        )
    attribution = config.data.attribution_minutes * 60_000
    return state.model_copy(
        update={
            "timezone": timezone,
            "attributes": attributes,
            "attribution": attribution,
            "parts": stored,
        }
    )


def _read_files(
    store: Store,
    state: State,
    data: DataConfig,
    files: Sequence[tuple[Source, Kind]],
    forget_missing: bool,
) -> tuple[State, list[Tally]]:
    current = {part.source: part for part in state.parts if part.stamp}
    earlier = [part for part in state.parts if not part.stamp]
    tallies = []
    for number, (source, kind) in enumerate(files):
        reading = DataConfig() if kind == "recorded" else data
        old = current.get(source.name)
        if old and (old.stamp, old.settings) == (source.stamp, parts.settings_key(reading, state)):
            continue
        advance("Reading files", number, len(files))
        current[source.name], tally = parts.read_part(store, state, reading, source, kind)
        tallies.append(tally)
        if old and (rest := parts.leftover(store, old, current[source.name], state.timezone)):
            earlier.append(rest)
    if tallies:
        advance("Reading files", len(files), len(files))
    listed = {source.name for source, _ in files}
    stored: list[Part] = [*earlier, *current.values()]
    missing = {
        p.path for p in stored if p.kind != "recorded" and not (p.stamp and p.source in listed)
    }
    if forget_missing:
        stored = [part for part in stored if part.path not in missing]
    elif missing and any(kind == "logs" for _, kind in files) and tallies:
        say(
            f"Keeping the rows of {len(missing):,} earlier file(s) that are gone or written over. "
            "`fancycle ingest --forget-missing` drops them."
        )
    return state.model_copy(update={"parts": tuple(stored)}), tallies


def _with_days(store: Store, state: State) -> State:
    old = store.state
    if (old.timezone, old.attributes, old.attribution) == (
        state.timezone,
        state.attributes,
        state.attribution,
    ):
        before, after = ({part.path: part for part in s.parts} for s in (old, state))
        dirty = days.touched((before[path] for path in before.keys() - after.keys()), old)
        dirty |= days.touched((after[path] for path in after.keys() - before.keys()), state)
    else:
        dirty = days.touched(state.parts, state) | {day.day for day in old.days}
    return state.model_copy(update={"days": days.rebuild(store, state, dirty)}) if dirty else state


def _log(state: State, through: date | None, rows_read: int) -> Log:
    if through and through < state.days[0].day:
        raise InputError(
            f"The log runs from {state.days[0].day} to {state.days[-1].day}, so it has nothing "
            f"on or before {through}. Choose another --date."
        )
    item, user = state.tables.get("item"), state.tables.get("user")
    return Log(
        timezone=state.timezone,
        attributes=state.attributes,
        days=tuple(day for day in state.days if not through or day.day <= through),
        items=item.path if item else None,
        users=user.path if user else None,
        from_tables=tuple(name for table in state.tables.values() for name in table.provides),
        rows_read=rows_read,
        quarantined=sum(stored.quarantined for stored in state.stored),
    )

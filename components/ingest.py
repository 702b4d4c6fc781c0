"""Step: read the users' files up to the run's day."""

import datetime as dt

from kfp import dsl

from fancycle.components.step import Run
from fancycle.core.clock import day_of
from fancycle.core.errors import InputError
from fancycle.core.files import Manifest
from fancycle.core.progress import say
from fancycle.ingest.log import Log

SCHEDULED = "scheduled"


class Ingested(Manifest):
    """`day` gates, and `log` holds nothing after it."""

    log: Log
    day: dt.date


def ingest_log(run: Run, day: dt.date | None) -> Ingested:
    """Without a `day`, take the log's newest that has ended, or its last if not split by day."""
    from fancycle.ingest.ingest import ingest

    config = run.config
    through = day
    if day is None and config.split.by == "day":
        through = _day_before(dt.datetime.now(dt.UTC), config.data.timezone)
    run.record.date = day
    log = ingest(config, through)
    run.record.date = day = day or log.days[-1].day
    run.record.rows_ingested = log.rows_read
    rows = sum(held.rows for held in log.days)
    say(f"The log has {rows:,} impressions from {log.days[0].day} to {log.days[-1].day}.")
    return Ingested(log=log, day=day)


def requested_day(date: str, scheduled_time: str, timezone: str) -> dt.date | None:
    """Read the pipeline's `date`: empty, an ISO date, or the day before the run was due."""
    if date == SCHEDULED:
        try:
            due = dt.datetime.fromisoformat(scheduled_time)
        except ValueError:  # Backends before 2.17 do not fill in the placeholder.
            due = dt.datetime.now(dt.UTC)
        return _day_before(due, timezone)
    try:
        return dt.date.fromisoformat(date) if date else None
    except ValueError:
        raise InputError(
            f"The pipeline's date is {date!r}. Give YYYY-MM-DD, {SCHEDULED!r} or nothing."
        ) from None


def _day_before(moment: dt.datetime, timezone: str) -> dt.date:
    return day_of(int(moment.timestamp() * 1000), timezone) - dt.timedelta(1)


def ingest(
    settings: str,
    run_id: str,
    date: str,
    scheduled_time: str,
    log: dsl.Output[dsl.Dataset],
    trains: bool = True,
) -> None:
    from pathlib import Path

    from fancycle.components.ingest import ingest_log, requested_day
    from fancycle.components.step import step

    with step("ingest", settings, run_id) as run:
        if not trains:
            run.record.model = None
        day = requested_day(date, scheduled_time, run.config.data.timezone)
        ingest_log(run, day).write(Path(log.path))

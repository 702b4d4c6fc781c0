"""The rows that some requests depend on, split by user into shards that fit in memory."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from fancycle.core.clock import DAY, day_of
from fancycle.core.config import Config
from fancycle.core.sql import Connection, literal
from fancycle.core.workspace import Workspace
from fancycle.features.negatives import add_negatives
from fancycle.features.split import Part
from fancycle.features.statistics import COUNTED, counted_rows_query, daily_counts_query
from fancycle.ingest.log import Day, Log


@dataclass(frozen=True)
class Sharded:
    """Each folder holds Parquet: impressions with their counts, `part` (null for rows that are
    only history) and `sampled`."""

    folders: list[Path]
    rows_read: int


def window(config: Config, log: Log, parts: dict[str, Part]) -> tuple[Day, ...]:
    """The days that `parts` hold or look back on."""
    start, end = min(p.start for p in parts.values()), max(p.end for p in parts.values())
    lookback, zone = config.features.lookback_days, log.timezone
    # Counts look back by the calendar and histories by the clock, which a clock change sets apart.
    first = min(day_of(start, zone) - timedelta(lookback), day_of(start - lookback * DAY, zone))
    return log.with_events_between(first, day_of(end - 1, zone))


def select_parts(impressions: str, parts: dict[str, Part]) -> str:
    """A subquery of `impressions` with the name of each row's `part`."""
    cases = " ".join(f"WHEN {part.condition} THEN {literal(name)}" for name, part in parts.items())
    if all(part.role == "all" for part in parts.values()):
        return f"(SELECT *, CASE {cases} END AS part FROM {impressions})"
    return f"""(
        SELECT * EXCLUDE (from_last), CASE {cases} END AS part FROM (
            SELECT *, row_number() OVER (
                PARTITION BY user_id ORDER BY timestamp DESC, hash(user_id, item_id), request_id
            ) AS from_last FROM {impressions}))"""


def shard_rows(
    database: Connection, config: Config, log: Log, parts: dict[str, Part], out: Path
) -> Sharded:
    workspace, settings = Workspace.open(config.workspace), config.features
    days = window(config, log, parts)
    rows = select_parts(counted_rows_query(config, log, days), parts)
    if config.data.positives_only:
        so_far = log.between(date.min, days[-1].day)
        database.execute(f"CREATE TABLE positives AS FROM {rows}")
        rows = add_negatives(
            database,
            settings,
            log.impressions(workspace, so_far),
            log.item_table(workspace, so_far),
        )
    for name in COUNTED:
        counts = daily_counts_query(rows, name, settings.lookback_days)
        database.execute(f"CREATE TABLE {name}_counts AS {counts}")
    joins = " ".join(f"JOIN {name}_counts USING ({key}, day)" for name, key in COUNTED.items())
    rows_read = sum(day.rows for day in days)
    shards = math.ceil(rows_read / config.beam.shard_rows)
    database.execute(f"""
        COPY (SELECT * EXCLUDE (day, arm, clicked_that_day), hash(user_id) % {shards} AS shard
            FROM {rows} {joins})
        TO {literal(out)} (FORMAT parquet, PARTITION_BY shard)""")
    return Sharded(sorted(out.iterdir()), rows_read)

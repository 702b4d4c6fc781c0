"""Item and category counts. A day sees those of the `lookback_days` before it, never its own."""

from collections.abc import Sequence

from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.features.split import day_part
from fancycle.ingest.log import Day, Log

COUNTED = {"item": "item_id", "category": "category_id"}
COLUMNS = tuple(f"{name}_{count}" for name in COUNTED for count in ("impressions", "clicks"))


def daily_counts_query(rows: str, name: str, lookback_days: int) -> str:
    """SQL for each (key, day) in `rows`. Rows that are `sampled` get counts but add to none.

    `rows` has the key, day, sampled and `clicked_that_day`: a click that came after midnight was
    not yet in the snapshot that served the next day, so it is left out of every snapshot.
    """
    key = COUNTED[name]
    return f"""
        SELECT {key}, day,
            coalesce(sum(shown) OVER earlier, 0)::FLOAT AS {name}_impressions,
            coalesce(sum(clicks) OVER earlier, 0)::FLOAT AS {name}_clicks
        FROM (
            SELECT {key}, day, count_if(NOT sampled)::BIGINT AS shown,
                count_if(clicked_that_day)::BIGINT AS clicks
            FROM {rows} GROUP BY ALL)
        WINDOW earlier AS (
            PARTITION BY {key} ORDER BY day - DATE '1970-01-01'
            RANGE BETWEEN {lookback_days} PRECEDING AND 1 PRECEDING)"""


def counted_rows_query(config: Config, log: Log, days: Sequence[Day]) -> str:
    """The impressions of `days`, with the two columns that the counts need."""
    ends = ", ".join(f"(DATE '{day.day}', {day_part(log, day.day).end})" for day in days)
    return f"""(
        SELECT * EXCLUDE (day_end), false AS sampled,
            coalesce(click_time < day_end, false) AS clicked_that_day
        FROM {log.impressions(Workspace.open(config.workspace), days)}
        JOIN (VALUES {ends}) AS ends(day, day_end) USING (day)
        WHERE clicked OR NOT {config.data.positives_only})"""

"""A day of the log, boiled down by DuckDB to a few hundred numbers whatever its size."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from fancycle.core.clock import HOUR, start_of
from fancycle.core.sql import Connection
from fancycle.core.workspace import Workspace
from fancycle.ingest.log import Day, Log

WEEK = 7
_CATEGORIES = 30  # The rest are pooled, since chance alone moves a small category's share.
_COUNTED = {
    "clicks": "clicked",
    "uncategorised": "category_id = ''",
    "null_ids": """(user_id <> '' AND item_id <> '' AND request_id <> '' AND clicked IS NOT NULL)
        IS NOT TRUE""",
    "bad_times": """(timestamp >= opens AND timestamp < closes
        AND CASE WHEN clicked THEN click_time >= timestamp ELSE click_time IS NULL END)
        IS NOT TRUE""",
}


@dataclass
class Profile:
    """`counts` has rows, and the rows that meet each of `_COUNTED` or have a known id."""

    counts: Counter[str] = field(default_factory=Counter)
    users_by_hour: Counter[int] = field(default_factory=Counter)
    categories: Counter[str | None] = field(default_factory=Counter)


def profile(
    connection: Connection, workspace: Workspace, log: Log, days: Sequence[Day]
) -> dict[date, Profile]:
    """Each day's counts, by hour where they are needed so."""
    profiles = {day.day: Profile() for day in days}
    if not days:
        return profiles
    zone = log.timezone
    bounds = ", ".join(
        f"(DATE '{day}', {start_of(day, zone)}, {start_of(day + timedelta(1), zone)})"
        for day in profiles
    )
    counted = ", ".join(f"{name}: count(*) FILTER ({test})" for name, test in _COUNTED.items())
    hours = connection.execute(f"""
        SELECT day, least(greatest((timestamp - opens) // {HOUR}, 0), 23),
            approx_count_distinct(user_id), {{rows: count(*), {counted}}}
        FROM {log.impressions(workspace, days)}
        JOIN (VALUES {bounds}) AS bounds(day, opens, closes) USING (day) GROUP BY 1, 2""")
    for day, hour, users, counts in hours.fetchall():
        profiles[day].counts.update(counts)
        profiles[day].users_by_hour[hour] = users
    return profiles


def add_mix(connection: Connection, impressions: str, profiles: dict[date, Profile]) -> None:
    """Add the category mix, and the rows whose user, or item, was seen in the week before."""
    categories = connection.execute(f"""
        WITH daily AS (SELECT day, category_id, count(*) AS n FROM {impressions} GROUP BY ALL),
        large AS (
            SELECT category_id FROM daily GROUP BY 1 ORDER BY sum(n) DESC, 1 LIMIT {_CATEGORIES})
        SELECT day, large.category_id, sum(n) FROM daily LEFT JOIN large USING (category_id)
        GROUP BY 1, 2""")
    for day, category, rows in categories.fetchall():
        profiles[day].categories[category] = rows
    for side in ("user", "item"):
        known = connection.execute(f"""
            SELECT day, sum(n) FROM (
                FROM (SELECT hash({side}_id) AS id, day, count(*) AS n
                      FROM {impressions} GROUP BY ALL)
                QUALIFY day - lag(day) OVER (PARTITION BY id ORDER BY day) <= {WEEK}
            ) GROUP BY day""")
        for day, rows in known.fetchall():
            profiles[day].counts[f"known_{side}s"] = rows

"""Which days of a log belong to the experiment, and which come before it."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from fancycle.core.config.ab import AbConfig
from fancycle.core.errors import InputError
from fancycle.core.sql import Connection
from fancycle.core.workspace import Workspace
from fancycle.ingest.log import Day, Log

DEFAULT_HORIZON_DAYS = 14
MAX_ARMS = 20
# So many users do not all land in one arm by chance: the experiment had not begun.
ONE_ARM_USERS = 50


@dataclass(frozen=True)
class Window:
    """`left_out` counts the log's days after a configured horizon."""

    days: tuple[Day, ...]
    earlier: tuple[Day, ...]
    left_out: int
    first_day_users: int
    horizon_days: int
    stage: Literal["before horizon", "at horizon", "past horizon"]


def today(log: Log) -> date:
    return datetime.now(ZoneInfo(log.timezone)).date()


def days_before(log: Log, day: date, count: int) -> tuple[Day, ...]:
    return tuple(other for other in log.days if 0 < (day - other.day).days <= count)


def find_window(connection: Connection, workspace: Workspace, log: Log, ab: AbConfig) -> Window:
    def census(day: Day) -> tuple[int, int]:
        ((arms, users),) = connection.execute(
            f"SELECT count(DISTINCT arm), count(DISTINCT user_id) "
            f"FROM {log.impressions(workspace, [day])} WHERE arm <> ''"
        ).fetchall()
        check_arm_count(arms)
        return arms, users

    def has_arms(day: Day) -> bool:
        query = f"SELECT 1 FROM {log.impressions(workspace, [day])} WHERE arm <> '' LIMIT 1"
        return bool(connection.execute(query).fetchall())

    days = [day for day in log.between(ab.start or date.min, date.max) if has_arms(day)]
    if not days:
        raise InputError(
            f"No impression in {workspace.root} has an arm"
            f"{f' on or after {ab.start}' if ab.start else ''}. Give --logs a log with an `arm` "
            "column, or set [ab.arms] and let the Ranker record one."
        )
    for index, first in enumerate(days):
        arms, users = census(first)
        if ab.start or arms > 1 or users < ONE_ARM_USERS:
            days = days[index:]
            break

    horizon = ab.horizon_days or DEFAULT_HORIZON_DAYS
    horizon_day = days[0].day + timedelta(horizon - 1)
    kept = [day for day in days if ab.horizon_days is None or day.day <= horizon_day]
    stage: Literal["before horizon", "at horizon", "past horizon"] = "at horizon"
    if kept[-1].day > horizon_day:
        stage = "past horizon"
    elif log.days[-1].day < horizon_day or log.days[-1].day == horizon_day == today(log):
        stage = "before horizon"
    return Window(
        days=log.between(kept[0].day, kept[-1].day),
        earlier=days_before(log, ab.start or days[0].day, ab.cuped_days),
        left_out=len(days) - len(kept),
        first_day_users=users,
        horizon_days=horizon,
        stage=stage,
    )


def expected_users(first_day_users: int, horizon_days: int) -> int:
    """A guess to tune the confidence sequence. A poor one only widens it; a moving one voids it."""
    return math.ceil(first_day_users * math.sqrt(horizon_days))


def check_arm_count(arms: int) -> None:
    if arms > MAX_ARMS:
        raise InputError(
            f"The log's `arm` column has {arms:,} values, and a report compares at most "
            f"{MAX_ARMS}. Check that the column holds the arm's name."
        )

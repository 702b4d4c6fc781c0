"""Which requests train, which choose the step count and which gate."""

from datetime import date, timedelta
from typing import Literal

from fancycle.core.clock import start_of
from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.files import Manifest
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.ingest.log import Log

Role = Literal["all", "earlier", "second-last", "last"]


class Part(Manifest):
    """Impressions with `start <= timestamp < end`; `role` picks among each user's."""

    start: int
    end: int
    role: Role = "all"

    @property
    def condition(self) -> str:
        """As SQL, over rows whose `from_last` is 1 on each user's last impression."""
        role = {
            "all": "true",
            "earlier": "from_last > 2",
            "second-last": "from_last = 2",
            "last": "from_last = 1",
        }[self.role]
        return f"(timestamp >= {self.start} AND timestamp < {self.end} AND {role})"


class Split(Manifest):
    day: date
    train: Part
    valid: Part
    test: Part


def day_part(log: Log, day: date) -> Part:
    if not log.between(day, day):
        span = f"runs from {log.days[0].day} to {log.days[-1].day}" if log.days else "is empty"
        raise InputError(f"The log has no impressions on {day}; it {span}. Choose another --date.")
    return Part(start=start_of(day, log.timezone), end=start_of(day + timedelta(1), log.timezone))


def make_split(config: Config, log: Log, day: date) -> Split:
    """Split everything up to the end of `day`."""
    end = day_part(log, day).end
    days = log.between(date.min, day)
    start = start_of(days[0].day, log.timezone)
    if config.split.by == "last-item":
        return Split(
            day=day,
            train=Part(start=start, end=end, role="earlier"),
            valid=Part(start=start, end=end, role="second-last"),
            test=Part(start=start, end=end, role="last"),
        )
    if config.split.by == "time":
        valid, test = _holdout_starts(config, log, day)
    elif len(days) < 3:
        raise InputError(
            f"Gating on {day} takes two earlier days, and the log has {len(days) - 1}. "
            'Add days, or set `by = "time"` under [split] for a short log.'
        )
    else:
        valid, test = (start_of(held.day, log.timezone) for held in days[-2:])
    return Split(
        day=day,
        train=Part(start=start, end=valid),
        valid=Part(start=valid, end=test),
        test=Part(start=test, end=end),
    )


def _holdout_starts(config: Config, log: Log, day: date) -> tuple[int, int]:
    workspace, share = Workspace.open(config.workspace), config.split.holdout
    impressions = log.impressions(workspace, log.between(date.min, day))
    with connect(workspace) as database:
        [((first, valid, test),)] = database.execute(
            f"SELECT quantile_disc(timestamp, [0, {1 - 2 * share}, {1 - share}]) FROM {impressions}"
        ).fetchall()
    if not first < valid < test:
        raise InputError(
            "The log has too few distinct timestamps to split by time. "
            "Check the timestamp column and its unit."
        )
    return valid, test

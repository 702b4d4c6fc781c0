"""The figures that the checks judge. One is left out where too little data would make it noise."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import groupby
from statistics import median

from fancycle.validation.profiles import WEEK, Profile

Measures = dict[str, float]
_ENOUGH_ROWS = 200
_ENOUGH_CLICKS = 50
_ENOUGH_USERS = 15


def contract(counts: Counter[str], stub: bool = False) -> Measures:
    """A log's first day may be a `stub`, whose rates mean nothing."""
    measures: Measures = {name: counts[name] for name in ("rows", "null_ids", "bad_times")}
    if counts["rows"] and not stub:
        measures["click_rate"] = counts["clicks"] / counts["rows"]
        measures["uncategorised"] = counts["uncategorised"] / counts["rows"]
    return measures


def drift(day: date, profiles: dict[date, Profile]) -> Measures:
    """`day` against the week before it. `profiles` leaves out the log's first day."""
    earlier = (day - timedelta(back) for back in range(1, WEEK + 1))
    week = [profiles[other] for other in earlier if other in profiles]
    if day not in profiles or not week:
        return {}
    today, usual = profiles[day], _usual_rows(week, profiles.get(day - timedelta(WEEK)))
    rows = today.counts["rows"]
    measures = {"silent": _silent_share(today, week)}
    if max(usual) < _ENOUGH_ROWS:
        return measures
    measures["volume"] = rows / min(max(rows, min(usual)), max(usual))
    if rows < _ENOUGH_ROWS:
        return measures
    measures["category_shift"] = _category_shift(today, week)
    if (change := _change(today, week, "clicks", _ENOUGH_CLICKS)) is not None:
        measures["click_rate_change"] = change
    for side in ("users", "items"):
        if (change := _change(today, week, f"known_{side}", _ENOUGH_ROWS)) is not None:
            measures[f"unknown_{side}"] = max(0.0, 1 - change)
    return measures


def shortfall(today: Profile, first: Profile) -> Measures:
    """The log's second day against its first, which may be a stub and so sets only a floor."""
    if first.counts["rows"] < _ENOUGH_ROWS:
        return {}
    volume = min(1.0, today.counts["rows"] / first.counts["rows"])
    return {"volume": volume, "silent": _silent_share(today, [first])}


def _usual_rows(week: Sequence[Profile], week_ago: Profile | None) -> list[float]:
    """The volumes that would be no surprise today. `week` starts with the latest day."""
    typical = median(other.counts["rows"] for other in week)
    # The median lags behind a rise, which would hide a half day. The cap forgets a sale day.
    usual = [min(max(typical, week[0].counts["rows"]), 1.3 * typical)]
    if week_ago and not 0.7 < week_ago.counts["rows"] / typical < 1 / 0.7:
        usual.append(week_ago.counts["rows"])  # A quiet Sunday is usual after a quiet Sunday.
    return usual


def _change(today: Profile, week: Sequence[Profile], count: str, enough: int) -> float | None:
    """The share of rows in `count`, as a multiple of the usual share."""
    usual = median(other.counts[count] / other.counts["rows"] for other in week)
    expected = usual * today.counts["rows"]
    before = sum(other.counts[count] for other in week)
    return today.counts[count] / expected if min(expected, before) >= enough else None


def _silent_share(today: Profile, week: Sequence[Profile]) -> float:
    """The share of a usual day that falls in hours with next to no traffic today."""
    usual = [median(other.users_by_hour[hour] for other in week) for hour in range(24)]
    stretches = groupby(range(24), lambda hour: today.users_by_hour[hour] <= usual[hour] / 10)
    missed = [sum(usual[hour] for hour in hours) for silent, hours in stretches if silent]
    return sum(users for users in missed if users >= _ENOUGH_USERS) / max(sum(usual), 1)


def _category_shift(today: Profile, week: Sequence[Profile]) -> float:
    """The total variation distance: the share of impressions that would have to move."""
    now, before = today.categories, sum((other.categories for other in week), Counter())
    gaps = (now[name] / now.total() - before[name] / before.total() for name in now | before)
    return sum(map(abs, gaps)) / 2

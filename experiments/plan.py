"""The users and days that an experiment needs, judged from the log's latest days."""

import math
from collections.abc import Sequence
from datetime import timedelta

from tea_tasting.aggr import Aggregates

from fancycle.core.config import Config
from fancycle.core.config.ab import AbConfig, Metric
from fancycle.core.errors import InputError
from fancycle.core.files import Manifest
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.experiments import wording
from fancycle.experiments.aggregation import MEMORY, moments, per_user, with_earlier
from fancycle.experiments.inference import MEASURES, detectable_lift
from fancycle.experiments.verdict import MIN_USERS
from fancycle.experiments.window import days_before, today
from fancycle.ingest.log import Log

LENGTHS = (1, 2, 3, 5, 7, 10, 14, 21, 28)
MAX_DAYS = 366


class Length(Manifest):
    """An experiment as long as the log's last `days` days. Users are totals over all arms."""

    days: int
    users: int
    users_needed: int
    users_needed_with_cuped: int | None
    detectable: float


class Plan(Manifest):
    """`days` is null when a year would not do, and `extrapolated` when it outruns the log."""

    metric: Metric
    lift: float
    alpha: float
    power: float
    arms: int
    users: int
    days: int | None
    extrapolated: bool
    lengths: tuple[Length, ...]


def plan(config: Config, log: Log, lift: float, traffic: float = 1.0) -> Plan:
    """Size a test of the primary metric, with `traffic` the share of users who take part.

    Each length is measured by itself: users return, so neither their number nor a metric's
    variance is proportional to the days.
    """
    ab, workspace = config.ab, Workspace.open(config.workspace)
    ended = [day.day for day in log.days if day.day != today(log)]
    if not ended:
        raise InputError("The log has no day that has ended. Give --logs at least one whole day.")
    span = (ended[-1] - ended[0]).days + 1
    lengths = []
    with connect(workspace, MEMORY) as connection:
        for days in sorted({min(length, span) for length in LENGTHS}):
            first = ended[-1] - timedelta(days - 1)
            rows = log.impressions(workspace, log.between(first, ended[-1]))
            earlier = days_before(log, first, ab.cuped_days)
            past = log.impressions(workspace, earlier) if earlier else None
            source = (
                f"(SELECT *, 0 AS everyone FROM {with_earlier(per_user(rows, 'user_id'), past)})"
            )
            (users,) = moments(connection, source, ["everyone"], cuped=True).values()
            if length := _length(ab, days, users, lift, traffic):
                lengths.append(length)
    if not lengths:
        raise InputError(
            f"{ab.primary} does not vary between the users of the log's last days, so nothing can "
            "be planned from them. Give --logs more users, with their clicks and categories."
        )
    enough = next((length for length in lengths if length.users >= length.users_needed), None)
    return Plan(
        metric=ab.primary,
        lift=lift,
        alpha=ab.alpha,
        power=ab.power,
        arms=len(_shares(ab)),
        users=(enough or lengths[-1]).users_needed,
        days=enough.days if enough else _extrapolate(lengths),
        extrapolated=enough is None,
        lengths=tuple(lengths),
    )


def describe(found: Plan) -> str:
    if found.days is None:
        time = "This log's traffic is unlikely to supply them within a year."
    elif found.extrapolated:
        time = f"That is roughly {found.days} days, extrapolated beyond the table."
    else:
        time = f"Days needed: {found.days}. Round up to whole weeks if weekdays differ."
    rows = [["Days", "Users", "Needed", "Needed with CUPED", "Detectable lift"]]
    for length in found.lengths:
        counts = (length.days, length.users, length.users_needed, length.users_needed_with_cuped)
        cells = [wording.UNDEFINED if count is None else f"{count:,}" for count in counts]
        rows.append([*cells, wording.size(length.detectable)])
    head = (
        f"To detect a {wording.size(found.lift)} lift in {found.metric} with {found.power:.0%} "
        f"power at alpha {found.alpha:g}, you need {found.users:,} users in {found.arms} arms."
    )
    return "\n".join([head, time, "", *wording.columns(rows)])


def _shares(ab: AbConfig) -> list[float]:
    """The arms' shares of users: the control's first, then the others' from the smallest."""
    weights = {name: arm.weight for name, arm in ab.arms.items() if arm.weight}
    if len(weights) < 2:
        return [0.5, 0.5]
    total, named = sum(weights.values()), ab.control or "control"
    control = weights.pop(named if named in weights else max(weights, key=weights.__getitem__))
    return [weight / total for weight in (control, *sorted(weights.values()))]


def _length(
    ab: AbConfig, days: int, users: Aggregates, lift: float, traffic: float
) -> Length | None:
    control, smallest, *rest = _shares(ab)
    # The pair that needs most users is the control and the smallest arm. Solve for a pair whose
    # control is as large as the whole log; the users needed go with the square of the lift.
    pair_users = round(users.count() * smallest / control)

    def detectable(total: float, cuped: bool) -> float | None:
        alpha = ab.alpha / (1 + len(rest))
        found = detectable_lift(ab.primary, users, pair_users, alpha, ab.power, cuped)
        return found and found * math.sqrt(users.count() / control / total)

    def needed(cuped: bool) -> int | None:
        with_one = detectable(1, cuped)
        floor = MIN_USERS / min(control, smallest)
        return math.ceil(max((with_one / lift) ** 2, floor)) if with_one else None

    available = max(1, round(traffic * users.count()))
    raw, now = needed(False), detectable(available, False)
    if not (raw and now and MEASURES[ab.primary].value(users)):
        return None
    return Length(
        days=days,
        users=available,
        users_needed=raw,
        users_needed_with_cuped=needed(True) if users.mean("earlier_impressions") else None,
        detectable=now,
    )


def _extrapolate(lengths: Sequence[Length]) -> int | None:
    """Continue the power law by which precision grew over the second half of the days."""
    last = lengths[-1]
    half = min(lengths, key=lambda length: abs(length.days - last.days / 2))
    growth = 1.0
    if half.days < last.days:
        gain = 2 * math.log(half.detectable / last.detectable)
        growth = min(1, gain / math.log(last.days / half.days))
    shortfall = last.users_needed / last.users
    if growth <= 0 or shortfall > (MAX_DAYS / last.days) ** growth:
        return None
    return math.ceil(last.days * shortfall ** (1 / growth))

"""The views that explain a lift: segments, diversity, and curves over days and skips.

They read the table `users`, which has one row for each user who saw exactly one arm.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tea_tasting.aggr import Aggregates

from fancycle.core.config.ab import METRICS
from fancycle.core.sql import Connection
from fancycle.experiments.aggregation import moments, per_user
from fancycle.experiments.inference import measure_lift
from fancycle.experiments.results import (
    CategoryShift,
    Curves,
    Design,
    Diversity,
    SkipRate,
    SliceLift,
)

SKIP_BINS = (0, 1, 2, 3, 5, 9, 17, 33)
LARGEST_SHIFTS = 5
ENTROPY_STEP = 0.25


def slice_lifts(
    slices: Mapping[tuple[Any, ...], Aggregates], design: Design, metrics: Sequence[str] = METRICS
) -> tuple[SliceLift, ...]:
    """Lifts within each slice, from moments by (slice, arm)."""
    return tuple(
        SliceLift(
            **measure_lift(metric, control, users, design.alpha).model_dump(),
            slice=key,
            arm=arm,
            metric=metric,
            users=control.count() + users.count(),
        )
        for (key, arm), users in slices.items()
        if arm != design.control and (control := slices.get((key, design.control)))
        for metric in metrics
    )


def segments(connection: Connection, design: Design) -> tuple[SliceLift, ...]:
    """Users without earlier impressions, and thirds of the rest. Arms cannot have moved these."""
    if not design.earlier_days:
        return ()
    (((low, high),),) = connection.execute(
        "SELECT quantile_disc(earlier_impressions, [1/3, 2/3]) FROM users "
        "WHERE earlier_impressions > 0"
    ).fetchall()
    names = (
        "New: none",
        f"Light: 1 to {low:,}",
        f"Medium: {low + 1:,} to {high:,}",
        f"Heavy: over {high:,}",
    )
    segment = " + ".join(f"(earlier_impressions > {edge})::INT" for edge in (0, low, high))
    found = moments(connection, f"(SELECT *, {segment} AS segment FROM users)", ["segment", "arm"])
    return slice_lifts({(names[i], arm): users for (i, arm), users in found.items()}, design)


def category_shifts(connection: Connection, impressions: str, control: str) -> list[CategoryShift]:
    """Every category's share in each arm and in the control, largest gain first."""
    rows = connection.execute(
        f"""
        SELECT arm, category_id, count(*) / sum(count(*)) OVER (PARTITION BY arm)
        FROM {impressions} GROUP BY arm, category_id
        """
    ).fetchall()
    shares: dict[str, dict[str, float]] = {}
    for arm, category, share in rows:
        shares.setdefault(arm, {})[category] = share
    base = shares.pop(control)
    shifts = [
        CategoryShift(
            arm=arm, category=name, control_share=base.get(name, 0), share=own.get(name, 0)
        )
        for arm, own in shares.items()
        for name in own.keys() | base.keys()
        if name
    ]
    return sorted(shifts, key=lambda shift: (shift.arm, -shift.change, shift.category))


def diversity(
    connection: Connection,
    arms: Mapping[str, Aggregates],
    shifts: Sequence[CategoryShift],
    design: Design,
) -> Diversity:
    def distribution(value: str) -> dict[str, dict[Any, int]]:
        query = f"SELECT arm, histogram({value}) FROM users GROUP BY arm"
        return dict(sorted(connection.execute(query).fetchall()))

    largest = []
    for arm in arms:
        own = [shift for shift in shifts if shift.arm == arm]
        largest += [shift for shift in own[:LARGEST_SHIFTS] if shift.change > 0]
        largest += [shift for shift in own[-LARGEST_SHIFTS:] if shift.change < 0]
    whole = {("all", arm): users for arm, users in arms.items()}
    return Diversity(
        lifts=slice_lifts(whole, design, ("LCEN", "impressions_per_user", "entropy")),
        categories_per_user=distribution("categories_shown"),
        entropy_per_user=distribution(f"floor(abs(entropy) / {ENTROPY_STEP}) * {ENTROPY_STEP}"),
        largest_shifts=tuple(largest),
    )


def curves(connection: Connection, impressions: str, user_share: float, design: Design) -> Curves:
    """The costly views, from the users whose id hashes into the lowest `user_share`."""
    connection.execute(
        f"""
        CREATE TABLE sample AS
        SELECT hash(user_id) AS user, arm, day, timestamp, category_id, clicked
        FROM {impressions} WHERE hash(user_id) <= {int(user_share * 2**64) - 1}::UBIGINT;

        CREATE TABLE user_days AS
        SELECT *, day - min(day) OVER (PARTITION BY user) AS tenure
        FROM {per_user("sample", "user, arm, day")}
        """
    )
    return Curves(
        user_share=user_share,
        by_day=slice_lifts(moments(connection, "user_days", ["day", "arm"]), design),
        by_days_since_first_exposure=slice_lifts(
            moments(connection, "user_days", ["tenure", "arm"]), design
        ),
        by_skips=_skip_rates(connection),
    )


def _skip_rates(connection: Connection) -> tuple[SkipRate, ...]:
    """Skips are a category's impressions in earlier requests, since the last with a click on it."""
    bins = " ".join(f"WHEN skips >= {edge} THEN {edge}" for edge in reversed(SKIP_BINS))
    rows = connection.execute(
        f"""
        WITH requests AS (
            SELECT user, arm, category_id, timestamp, count(*) AS shown, count_if(clicked) AS hits
            FROM sample WHERE category_id <> '' GROUP BY ALL
        ), running AS (
            SELECT *, sum(shown) OVER (run ROWS UNBOUNDED PRECEDING)::BIGINT AS so_far
            FROM requests WINDOW run AS (PARTITION BY user, category_id ORDER BY timestamp)
        ), counted AS (
            SELECT arm, shown, hits, so_far - shown - coalesce(
                lag(CASE WHEN hits > 0 THEN so_far END IGNORE NULLS) OVER run, 0
            ) AS skips
            FROM running WINDOW run AS (PARTITION BY user, category_id ORDER BY timestamp)
        )
        SELECT arm, CASE {bins} END, sum(shown), sum(hits) FROM counted GROUP BY ALL ORDER BY ALL
        """
    ).fetchall()
    return tuple(
        SkipRate(arm=arm, skips=skips, impressions=shown, clicks=hits)
        for arm, skips, shown, hits in rows
    )

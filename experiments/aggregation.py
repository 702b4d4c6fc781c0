"""From impressions to one row per user, and from those rows to moments, all inside DuckDB."""

from collections.abc import Sequence
from typing import Any

from tea_tasting.aggr import Aggregates
from tea_tasting.metrics import AggrCols

from fancycle.core.sql import Connection
from fancycle.experiments.inference import MEASURES

MEMORY = "1200MB"  # With Python and its libraries, a report stays under 2 GB.
COUNTS = ("impressions", "clicks", "categories_shown", "categories_clicked")


def per_user(impressions: str, keys: str) -> str:
    """A subquery with `COUNTS` and category entropy in bits for each value of `keys`.

    A missing category counts as an impression and a click, but not as a category.
    """
    return f"""(
        SELECT {keys},
            sum(shown)::BIGINT AS impressions,
            sum(hits)::BIGINT AS clicks,
            count(*) FILTER (known) AS categories_shown,
            count(*) FILTER (known AND hits > 0) AS categories_clicked,
            coalesce(round(
                log2(sum(shown) FILTER (known))
                - sum(shown * log2(shown)) FILTER (known) / sum(shown) FILTER (known), 9
            ), 0) AS entropy
        FROM (
            SELECT {keys}, category_id <> '' AS known,
                count(*) AS shown, count(click) AS hits
            FROM (SELECT *, CASE WHEN clicked THEN true END AS click FROM {impressions})
            GROUP BY {keys}, category_id
        )
        GROUP BY {keys}
    )"""


def with_earlier(users: str, earlier: str | None) -> str:
    """`users` with each count over the `earlier` impressions, zero for users who had none."""
    if earlier is None:
        return f"(SELECT *, {', '.join(f'0 AS earlier_{c}' for c in COUNTS)} FROM {users})"
    columns = ", ".join(f"coalesce(past.{c}, 0) AS earlier_{c}" for c in COUNTS)
    return f"""(
        SELECT present.*, {columns}
        FROM {users} present LEFT JOIN {per_user(earlier, "user_id")} past USING (user_id)
    )"""


def moments(
    connection: Connection, users: str, keys: Sequence[str], cuped: bool = False
) -> dict[tuple[Any, ...], Aggregates]:
    """All that the tests need to know about the rows of `users`, by `keys` in order."""
    needs = AggrCols()
    for name, measure in MEASURES.items():
        needs |= measure.test(cuped and name != "entropy").aggr_cols
    columns, pairs = sorted(needs.mean_cols), sorted(needs.cov_cols)
    rows = connection.execute(
        f"""
        SELECT {", ".join(keys)}, count(*),
            [{", ".join(f"avg({column})" for column in columns)}],
            [{", ".join(f"coalesce(var_samp({column}), 0)" for column in columns)}],
            [{", ".join(f"coalesce(covar_samp({a}, {b}), 0)" for a, b in pairs)}]
        FROM {users} GROUP BY ALL ORDER BY {", ".join(keys)}
        """
    ).fetchall()
    return {
        tuple(key): Aggregates(
            count,
            dict(zip(columns, means, strict=True)),
            dict(zip(columns, variances, strict=True)),
            dict(zip(pairs, covariances, strict=True)),
        )
        for *key, count, means, variances, covariances in rows
    }

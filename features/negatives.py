"""Sampled negatives for logs that hold only positives."""

from fancycle.core.config.features import FeaturesConfig
from fancycle.core.sql import Connection


def add_negatives(
    database: Connection, settings: FeaturesConfig, everything: str, items: str
) -> str:
    """SQL for the table `positives`, with one negative beside each row that has a `part`.

    A negative is its positive with another item, drawn evenly from those of `items` that the user
    never touched in `everything`. The draw depends on the positive alone, so it repeats.
    """
    item_columns = ["item_id", "category_id"]
    item_columns += [a.column for a in settings.attributes if a.side == "item"]
    database.execute(f"""
        CREATE TABLE numbered AS
            SELECT *, row_number() OVER (ORDER BY item_id) - 1 AS number FROM {items}
            WHERE item_id IN (SELECT item_id FROM {everything});
        CREATE TABLE touched AS
            SELECT user_id, row_number() OVER mine AS skipped,
                number + 1 - row_number() OVER mine AS untouched_below
            FROM (SELECT DISTINCT user_id, item_id FROM {everything}) JOIN numbered USING (item_id)
            WINDOW mine AS (PARTITION BY user_id ORDER BY number)""")
    # The k-th untouched item has the number k plus the count of touched items below it.
    return f"""(
        WITH draws AS (
            SELECT *, (hash(user_id, timestamp, item_id) % untouched::UBIGINT)::BIGINT AS draw
            FROM positives JOIN (
                SELECT user_id, (SELECT count(*) FROM numbered) - count(*) AS untouched
                FROM touched GROUP BY 1) USING (user_id)
            WHERE part IS NOT NULL AND untouched > 0),
        gaps AS (SELECT user_id, untouched_below, max(skipped) AS skipped FROM touched GROUP BY ALL)
        FROM positives UNION ALL BY NAME
        SELECT draws.* EXCLUDE (draw, untouched) REPLACE (
            {", ".join(f"numbered.{column} AS {column}" for column in item_columns)},
            true AS sampled, false AS clicked, false AS clicked_that_day, NULL AS click_time)
        FROM draws ASOF LEFT JOIN gaps
            ON draws.user_id = gaps.user_id AND draws.draw >= gaps.untouched_below
        JOIN numbered ON number = draw + coalesce(skipped, 0))"""

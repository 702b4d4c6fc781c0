"""Append-only vocabularies, so that an id keeps its embedding row from day to day.

`<name>.txt` has an id a line, and the line's number is its row. `<name>.parquet` also has the time
when each was last shown, which decides who leaves a full table.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fancycle.core.config.features import FeaturesConfig
from fancycle.core.sql import Connection, literal

_UNKNOWN = "<unknown>"
_KEPT_ON_EVICTION = 0.8  # Leaves room, so that rows move rarely.


@dataclass(frozen=True)
class Vocabulary:
    rows: int
    moved_rows: Path | None


def id_columns(settings: FeaturesConfig) -> dict[str, str]:
    """Each vocabulary's name, and the raw column that fills it."""
    columns = {"user": "user_id", "item": "item_id", "category": "category_id"}
    return columns | {a.column: a.column for a in settings.attributes if not a.numeric}


def extend_vocabulary(
    database: Connection,
    rows: str,
    name: str,
    settings: FeaturesConfig,
    parent: Path | None,
    out: Path,
) -> Vocabulary:
    """Add the ids that `rows` show often enough to those in the folder `parent`."""
    known = (
        literal(parent / f"{name}.parquet")
        if parent
        else f"(SELECT {literal(_UNKNOWN)} AS id, 0::BIGINT AS row, 0::BIGINT AS last_shown)"
    )
    # A line cannot hold a line break, so such ids stay unknown.
    database.execute(f"""
        CREATE OR REPLACE TABLE ids AS
        SELECT id, row AS old_row, greatest(last_shown, latest) AS last_shown, shown
        FROM {known} FULL JOIN (
            SELECT {id_columns(settings)[name]} AS id, count(*) AS shown, max(timestamp) AS latest
            FROM {rows} GROUP BY 1) USING (id)
        WHERE row IS NOT NULL
            OR (shown >= {settings.min_count} AND regexp_full_match(id, '[^\\r\\n]+'))""")
    [(size,)] = database.execute("SELECT count(*) FROM ids").fetchall()
    full = size > settings.max_ids
    if full:
        size = int(settings.max_ids * _KEPT_ON_EVICTION)
        database.execute(f"""
            CREATE OR REPLACE TABLE ids AS FROM ids ORDER BY old_row IS DISTINCT FROM 0,
                last_shown // 86400000 DESC, shown DESC NULLS LAST, id LIMIT {size}""")
    database.execute(f"""
        CREATE OR REPLACE TABLE ids AS
            SELECT *, row_number() OVER (ORDER BY old_row NULLS LAST, shown DESC, id) - 1 AS row
            FROM ids;
        COPY (SELECT id, row, last_shown FROM ids ORDER BY row)
            TO {literal(out / f"{name}.parquet")};
        COPY (SELECT id FROM ids ORDER BY row) TO {literal(out / f"{name}.txt")}
            (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')""")
    if not (full and parent):
        return Vocabulary(size, None)
    moved = database.sql("SELECT coalesce(old_row, -1) AS old FROM ids ORDER BY row").fetchnumpy()
    np.save(out / f"{name}-moved.npy", moved["old"])
    return Vocabulary(size, out / f"{name}-moved.npy")

"""The canonical log: one immutable Parquet file a day, with item and user tables beside it."""

from collections.abc import Iterable
from datetime import date

from fancycle.core.clock import start_of
from fancycle.core.config.features import SIDES, Attribute
from fancycle.core.files import Manifest
from fancycle.core.sql import literal
from fancycle.core.workspace import Workspace


class Day(Manifest):
    """`path` is relative to the workspace and changes whenever the day's rows do.

    `last_event` is the time of its last impression or click, which may be after midnight.
    """

    day: date
    path: str
    rows: int
    clicks: int
    last_event: int


class Log(Manifest):
    """What ingest found. `days` are in order and none is empty.

    `items` and `users` are the tables' paths, which change whenever their rows do. They supply
    the columns in `from_tables` where a day has no value, so a cache key needs them too.
    `rows_read` counts the source rows that this call read, and `quarantined` all unusable rows.
    """

    timezone: str
    attributes: tuple[Attribute, ...]
    days: tuple[Day, ...]
    items: str | None = None
    users: str | None = None
    from_tables: tuple[str, ...] = ()
    rows_read: int = 0
    quarantined: int = 0

    def between(self, first: date, last: date) -> tuple[Day, ...]:
        return tuple(day for day in self.days if first <= day.day <= last)

    def with_events_between(self, first: date, last: date) -> tuple[Day, ...]:
        """Those days, and any earlier one whose impressions were still clicked on `first`."""
        since = start_of(first, self.timezone)
        return tuple(day for day in self.days if day.last_event >= since and day.day <= last)

    def impressions(self, workspace: Workspace, days: Iterable[Day]) -> str:
        """A SQL subquery with one row per impression of `days` (at least one), tables joined.

        day DATE; user_id, item_id, request_id VARCHAR (never null or empty); category_id VARCHAR
        ('' if missing); timestamp BIGINT (epoch ms, the same for a whole request: its earliest
        row's); clicked BOOLEAN; click_time BIGINT (null unless clicked, never before timestamp);
        position INTEGER and arm VARCHAR (both nullable); and each attribute's `column`, as
        VARCHAR ('' if missing) or, if numeric, DOUBLE (null if missing).
        A request is (user_id, timestamp, request_id), and holds an item once.
        """
        joins = "".join(
            f" LEFT JOIN {_read(workspace, [path])} AS {side}_table USING ({side}_id)"
            for side, path in (("item", self.items), ("user", self.users))
            if path and any(column in self.from_tables for column in self._described(side))
        )
        return f"""(SELECT day, user_id, item_id, request_id, timestamp, clicked, click_time,
            logged.position, arm{"".join(map(self._filled, SIDES))}
            FROM {_read(workspace, [day.path for day in days])} AS logged{joins})"""

    def item_table(self, workspace: Workspace, days: Iterable[Day]) -> str:
        """A SQL subquery with one row per item in the item table or shown on `days`.

        item_id, category_id and each item attribute, typed as in `impressions`. What comes from
        the log rather than the table is taken from the item's latest impression.
        """
        return self._table(workspace, days, "item", self.items)

    def user_table(self, workspace: Workspace, days: Iterable[Day]) -> str:
        """As `item_table`, for user_id and each user attribute."""
        return self._table(workspace, days, "user", self.users)

    def _table(self, workspace: Workspace, days: Iterable[Day], side: str, path: str | None) -> str:
        latest = "".join(
            f", arg_max({column}, (timestamp, {column})) AS {column}"
            for column in self._described(side)
        )
        logged = _read(workspace, [day.path for day in days])
        join = f"FULL JOIN {_read(workspace, [path])} AS {side}_table USING ({side}_id)"
        return f"""(SELECT {side}_id{self._filled(side)}
            FROM (SELECT {side}_id{latest} FROM {logged} GROUP BY 1) AS logged
            {join if path else ""})"""

    def _described(self, side: str) -> dict[str, bool]:
        """The columns that describe a side, and whether each is numeric."""
        columns = {a.column: a.numeric for a in self.attributes if a.side == side}
        return {"category_id": False} | columns if side == "item" else columns

    def _filled(self, side: str) -> str:
        """Each such column from the log, or else from the side's table."""
        selected = ""
        for column, numeric in self._described(side).items():
            kind, missing = ("DOUBLE", "NULL") if numeric else ("VARCHAR", "''")
            held = f"{side}_table.{column}" if column in self.from_tables else "NULL"
            selected += f", coalesce(logged.{column}, TRY_CAST({held} AS {kind}), {missing})"
            selected += f" AS {column}"
        return selected


def _read(workspace: Workspace, paths: Iterable[str | None]) -> str:
    files = ", ".join(literal(workspace / path) for path in paths if path)
    return f"read_parquet([{files}], hive_partitioning = false)"

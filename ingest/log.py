"""The canonical log: one immutable Parquet file a day, with item and user tables beside it."""

from collections.abc import Iterable
from datetime import date

from fancycle.core.config.features import Attribute
from fancycle.core.files import Manifest
from fancycle.core.sql import literal
from fancycle.core.workspace import Workspace


class Day(Manifest):
    """`path` is relative to the workspace and changes whenever the day's rows do."""

    day: date
    path: str
    rows: int
    clicks: int


class Log(Manifest):
    """What ingest found. `days` are in order and none is empty."""

    timezone: str
    attributes: tuple[Attribute, ...]
    days: tuple[Day, ...]
    items: str | None = None
    users: str | None = None

    def between(self, first: date, last: date) -> tuple[Day, ...]:
        return tuple(day for day in self.days if first <= day.day <= last)

    def impressions(self, workspace: Workspace, days: Iterable[Day]) -> str:
        """A SQL subquery with one row per impression of `days` (at least one), tables joined.

        day DATE; user_id, item_id, request_id VARCHAR (never null or empty); category_id VARCHAR
        ('' if missing); timestamp BIGINT (epoch ms, the same for a whole request: its earliest
        row's); clicked BOOLEAN; click_time BIGINT (null unless clicked, never before timestamp);
        position INTEGER and arm VARCHAR (both nullable); and each attribute's `column`, as
        VARCHAR ('' if missing) or, if numeric, DOUBLE (null if missing).
        A request is (user_id, timestamp, request_id), and holds an item once.
        """
        files = ", ".join(literal(workspace / day.path) for day in days)
        return f"(FROM read_parquet([{files}]))"

    def item_table(self, workspace: Workspace, days: Iterable[Day]) -> str:
        """A SQL subquery with one row per item in the item table or shown on `days`.

        item_id, category_id and each item attribute, typed as in `impressions`. What comes from
        the log rather than the table is taken from the item's latest impression.
        """
        columns = ["category_id", *(a.column for a in self.attributes if a.side == "item")]
        latest = ", ".join(f"arg_max({column}, timestamp) AS {column}" for column in columns)
        return f"(SELECT item_id, {latest} FROM {self.impressions(workspace, days)} GROUP BY 1)"

    def user_table(self, workspace: Workspace, days: Iterable[Day]) -> str:
        """As `item_table`, for user_id and each user attribute."""
        columns = [a.column for a in self.attributes if a.side == "user"]
        latest = "".join(f", arg_max({column}, timestamp) AS {column}" for column in columns)
        return f"(SELECT user_id{latest} FROM {self.impressions(workspace, days)} GROUP BY 1)"

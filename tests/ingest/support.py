"""Small logs on disk, and what ingest makes of them."""

import csv

import duckdb

from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.ingest.ingest import ingest

MARCH = 1_709_251_200_000  # 2024-03-01 00:00 UTC
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def row(user="u", item="i", at=0, clicked=0, **more):
    base = {"user_id": user, "item_id": item, "category_id": "c", "timestamp": MARCH + at}
    return base | {"clicked": clicked} | more


def day_of_rows(day, count=20, **more):
    return [
        row(f"u{n % 5}", f"i{n}", day * DAY + 2 * HOUR + n * MINUTE, n % 2, **more)
        for n in range(count)
    ]


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def configure(folder, logs="logs", features=None, workspace="workspace", **data):
    """Paths are relative to `folder`."""
    paths = {key: str(folder / data[key]) for key in ("items", "users", "clicks") if key in data}
    data |= paths | {"logs": [str(folder / logs)] if logs else []}
    return Config(workspace=folder / workspace, data=data, features=features or {})


def select(config, columns="*", log=None, table="impressions"):
    """Sorted rows of the ingested log."""
    log = log or ingest(config)
    source = getattr(log, table)(Workspace.open(config.workspace), log.days)
    return duckdb.execute(f"SELECT {columns} FROM {source} ORDER BY ALL").fetchall()

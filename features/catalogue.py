"""Items, categories and users as they stood at the end of a day, for serving the next."""

import shutil
from datetime import date, timedelta

from fancycle.core.config import Config
from fancycle.core.files import Manifest, digest, staged_folder
from fancycle.core.sql import connect, literal
from fancycle.core.workspace import Workspace
from fancycle.features.statistics import COUNTED, counted_rows_query, daily_counts_query
from fancycle.ingest.log import Log

_KEPT = 3  # A replica may still be reading the one before.


class Catalogue(Manifest):
    """`path` holds three Parquet files. What is absent from them has counts of 0.

    items.parquet: item_id, category_id, item attributes, item_impressions, item_clicks.
    categories.parquet: category_id, category_impressions, category_clicks.
    users.parquet: user_id, user attributes.
    """

    day: date
    path: str


def latest_catalogue(workspace: Workspace) -> Catalogue | None:
    pointer = workspace / "catalogue/latest.json"
    return Catalogue.read(pointer) if pointer.exists() else None


def publish_catalogue(config: Config, log: Log, day: date) -> Catalogue:
    """Write the catalogue of `day`. It becomes the latest unless a later day's is."""
    workspace = Workspace.open(config.workspace)
    key = digest(log.days, log.items, log.users, log.attributes, config.features.lookback_days)
    catalogue = Catalogue(day=day, path=f"catalogue/{day}-{key}")
    if not (workspace / catalogue.path).exists():
        with staged_folder(workspace / catalogue.path) as folder, connect(workspace) as database:
            for name, query in _queries(config, workspace, log, day).items():
                database.execute(f"COPY ({query}) TO {literal(folder / f'{name}.parquet')}")
    latest = latest_catalogue(workspace)
    if latest is None or latest.day <= day:
        catalogue.write(workspace / "catalogue/latest.json")
        folders = sorted((workspace / "catalogue").glob("[0-9]*"), key=lambda f: f.stat().st_mtime)
        for old in set(folders[:-_KEPT]) - {workspace / catalogue.path}:
            shutil.rmtree(old, ignore_errors=True)
    return catalogue


def _queries(config: Config, workspace: Workspace, log: Log, day: date) -> dict[str, str]:
    lookback, tomorrow = config.features.lookback_days, day + timedelta(1)
    days = log.between(tomorrow - timedelta(lookback), day)
    rows = counted_rows_query(config, log, days)
    counts = {}
    for name, key in COUNTED.items():
        # Ask what an impression tomorrow would be given in training.
        with_tomorrow = f"""(
            SELECT {key}, day, sampled, clicked_that_day FROM {rows}
            UNION ALL SELECT DISTINCT {key}, DATE '{tomorrow}', true, false FROM {rows})"""
        daily = daily_counts_query(with_tomorrow, name, lookback)
        counts[name] = f"SELECT * EXCLUDE (day) FROM ({daily}) WHERE day = DATE '{tomorrow}'"
    return {
        "items": f"""
            SELECT * REPLACE (coalesce(item_impressions, 0) AS item_impressions,
                coalesce(item_clicks, 0) AS item_clicks)
            FROM {log.item_table(workspace, days)} LEFT JOIN ({counts["item"]}) USING (item_id)""",
        "categories": counts["category"],
        "users": f"FROM {log.user_table(workspace, days)}",
    }

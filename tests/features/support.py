"""Small random logs, and their features through the real ingest, shards and saved transform."""

from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

from fancycle.core.clock import HOUR
from fancycle.core.config import Config
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.features.requests import RequestShard
from fancycle.features.sharding import shard_rows
from fancycle.features.split import Part
from fancycle.ingest.ingest import ingest

ZONE = "America/New_York"
START = int(datetime(2024, 3, 6, 5, tzinfo=UTC).timestamp()) * 1000  # Clocks change on the 10th.
END = START + 9 * 24 * HOUR
LAST_DAY = date(2024, 3, 14)
SETTINGS = {"history": 6, "exposures": 60, "lookback_days": 5, "context": ["tab"], "min_count": 2}


def random_rows(seed, requests=130):
    """Slates with tied timestamps, late clicks, and one category that fills a whole series."""
    random, rows = np.random.default_rng(seed), []
    for request in range(requests):
        user = f"u{random.choice(3, p=[0.8, 0.15, 0.05])}"
        time = START + int(random.integers(0, 8 * 48 + 40)) * HOUR // 2
        tab = f"t{random.integers(2)}"
        for item in random.choice(12, random.integers(1, 5), replace=False):
            clicked = bool(random.random() < 0.15)
            rows.append(
                {
                    "user_id": user,
                    "request_id": f"r{request}",
                    "timestamp": time,
                    "item_id": f"i{item}",
                    "category_id": f"c{max(item - 9, 0)}",
                    "tab": tab,
                    "clicked": clicked,
                    "click_time": time + int(random.choice([0, 0, HOUR // 2])) if clicked else None,
                }
            )
    return rows


def ingested(rows, folder, **tables):
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), folder / "log.parquet")
    data = {"logs": [str(folder / "log.parquet")], "timezone": ZONE} | tables.pop("data", {})
    values = {"workspace": folder / "workspace", "data": data, "features": SETTINGS} | tables
    config = Config.model_validate(values)
    return config, ingest(config)


def raw_chunks(config, log, part=Part(start=START, end=END), labels_until=END):  # noqa: B008
    workspace = Workspace.open(config.workspace)
    with workspace.scratch() as scratch:
        with connect(workspace) as database:
            folders = shard_rows(database, config, log, {"all": part}, scratch / "rows").folders
        for folder in folders:
            shard = RequestShard(folder, config.features, labels_until)
            for chunk in shard.chunks("all"):
                yield chunk, shard.words.to_pylist()


def by_impression(requests):
    """One dict of columns for each candidate."""
    candidates = requests.lists["candidates"]
    for request in range(len(requests)):
        shared = {name: column[request] for name, column in requests.fields.items()}
        for group in requests.lists.keys() - {"candidates"}:
            lists = requests.lists[group]
            rows = slice(lists.starts[request], lists.starts[request] + lists.counts[request])
            shared |= {name: column[rows] for name, column in lists.columns.items()}
        for row in candidates.starts[request] + np.arange(candidates.counts[request]):
            yield shared | {name: column[row] for name, column in candidates.columns.items()}


def features_of(rows, folder, transform):
    """For each (request, item): its transformed features, and its raw inputs."""
    found = {}
    for chunk, words in raw_chunks(*ingested(rows, folder, beam={"shard_rows": 200})):
        transformed = transform.apply(chunk, tf.constant(words))
        for raw, features in zip(by_impression(chunk), by_impression(transformed), strict=True):
            found[words[raw["request_id"]], words[raw["item_id"]]] = features, raw
    return found

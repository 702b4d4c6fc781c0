"""Logs with arms, and the plain loops that reports are checked against."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fancycle.core.clock import DAY
from fancycle.core.config import Config
from fancycle.experiments.report import analyse
from fancycle.ingest.ingest import ingest

START = 1_709_510_400_000  # 2024-03-04 UTC


class Row(NamedTuple):
    user_id: str
    arm: str | None
    category_id: str
    timestamp: int
    clicked: bool


def configured(folder, rows, **ab):
    folder.mkdir(exist_ok=True)
    table = pa.Table.from_pylist([r._asdict() | {"item_id": f"i{n}"} for n, r in enumerate(rows)])
    pq.write_table(table, folder / "log.parquet")
    data = {"logs": [str(folder / "log.parquet")]}
    return Config.model_validate({"workspace": folder / "workspace", "data": data, "ab": ab})


def report_on(folder, rows, **ab):
    config = configured(folder, rows, **ab)
    return analyse(config, ingest(config))[0]


def arm_rows(arm, users=200, rate=0.3, days=(0, 1), categories=("a", "b", "c", "d", "e", "f")):
    """Users see 0 to 7 items a day, and click at about `rate`."""
    random = np.random.default_rng(list(arm.encode()))
    return [
        Row(
            f"{arm}-{user}",
            arm,
            categories[random.integers(len(categories))],
            START + day * DAY + user,
            bool(random.random() < rate),
        )
        for user in range(users)
        for day in days
        for _ in range(random.integers(day == days[0], 8))
    ]


def by_user(rows):
    """(arm, user) -> their rows, without users who have no arm or several."""
    arms, found = defaultdict(set), defaultdict(list)
    for row in rows:
        if row.arm:
            arms[row.user_id].add(row.arm)
            found[row.arm, row.user_id].append(row)
    return {key: own for key, own in found.items() if len(arms[key[1]]) == 1}


def user_counts(rows):
    shown = Counter(row.category_id for row in rows if row.category_id)
    return {
        "impressions_per_user": len(rows),
        "IPV": sum(row.clicked for row in rows),
        "LCEN": len(shown),
        "LCCN": len({row.category_id for row in rows if row.clicked and row.category_id}),
        "entropy": -sum(n / shown.total() * math.log2(n / shown.total()) for n in shown.values()),
    }


def plain_metrics(rows):
    users = defaultdict(list)
    for (arm, _), own in by_user(rows).items():
        users[arm].append(user_counts(own))
    metrics = {}
    for arm, counts in users.items():
        means = {name: sum(c[name] for c in counts) / len(counts) for name in counts[0]}
        rate = means["IPV"] / means["impressions_per_user"]
        metrics[arm] = means | {"users": len(counts), "PCTR": rate}
    return metrics

"""Made-up shards whose item ids are drawn evenly from a table of any size. Needs no TensorFlow.

A real log repeats its popular items, so even draws are the worst case for the caches.
"""

from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.speed.shards import Dataset, write_shard
from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.features.layout import BUCKETS_PER_FIELD, SERIES_LENGTH, Layout
from fancycle.features.manifest import Features
from fancycle.features.records import Lists, Requests

_USERS, _CATEGORIES, _SLATE = 20_000, 30, 12


def synthetic(folder: Path, items: int, requests: int) -> Dataset:
    """The columns that DIN and FAN read. Clicks depend on the category and its recent skips."""
    config = Config(workspace=folder)
    layout = Layout(
        settings=config.features,
        timezone="UTC",
        vocabularies={"user": _USERS, "item": items, "category": _CATEGORIES},
        boundaries={},
        click_rate=0.2,
    )
    random, workspace = np.random.default_rng(0), Workspace.open(folder)
    parts = {
        part: (write_shard(workspace, part, _requests(layout, count, random)),)
        for part, count in (("train", requests), ("valid", min(requests // 3, 2000)))
    }
    # Training reads only these fields, and there is no log for the others to describe.
    return Dataset(config, Features.model_construct(layout=layout, parts=parts, warm=False))  # type: ignore[call-arg, arg-type]


def _requests(layout: Layout, count: int, random: np.random.Generator) -> Requests:
    def ids(table: str, size: int) -> np.ndarray:
        return random.integers(layout.table_rows[table], size=size, dtype=np.int32)

    def buckets(side: str, size: int) -> np.ndarray:
        fields = [field for group in layout.bucket_fields.values() for field in group]
        firsts = [fields.index(field) * BUCKETS_PER_FIELD for field in layout.bucket_fields[side]]
        return (random.integers(BUCKETS_PER_FIELD, size=(size, len(firsts))) + firsts).astype("i4")

    history, shown = layout.settings.history, count * _SLATE
    category, series = ids("category", shown), random.poisson(0.7, (shown, SERIES_LENGTH))
    spectrum, recent = np.fft.rfft(series), series[:, -4:].sum(axis=1)
    clicked = random.random(shown) < expit(np.sin(category) - 0.3 * recent - 0.8)
    fields = {"user": ids("user", count)}
    fields |= {f"{side}_buckets": buckets(side, count) for side in ("user", "context")}
    clicks = {f"click_{table}": ids(table, count * history) for table in ("item", "category")}
    candidates = {
        "item": ids("item", shown),
        "category": category,
        "amplitude": np.abs(spectrum).astype(np.float16),
        "phase": np.angle(spectrum).astype(np.float16),
        "clicked": clicked.astype(np.int8),
        "position": np.tile(np.arange(1, _SLATE + 1, dtype=np.int8), count),
        "fatigue_label": (recent > 3).astype(np.int8),
    } | {f"{side}_buckets": buckets(side, shown) for side in ("item", "category")}
    return Requests(
        fields,
        {
            "clicks": Lists(np.full(count, history), clicks),
            "candidates": Lists(np.full(count, _SLATE), candidates),
        },
    )

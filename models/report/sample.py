"""The scored impressions that the report is drawn from, in bounded memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MOST_ROWS = 500_000
_NUMBERS = ("clicked", "score", "fatigue", "seen", "skips")


@dataclass(frozen=True)
class Sample:
    """Columns as `score_part` writes them. `category` indexes `categories`, most shown first.

    `fatigue` is NaN for a model without it. `total` counts the rows that were sampled from.
    """

    clicked: np.ndarray
    score: np.ndarray
    fatigue: np.ndarray
    seen: np.ndarray
    skips: np.ndarray
    category: np.ndarray
    categories: list[str]
    total: int

    def __len__(self) -> int:
        return len(self.score)


def read_sample(scores: Path, most: int = MOST_ROWS) -> Sample:
    """Every row with a finite score, or a seeded random choice of about `most`."""
    random, batches = np.random.default_rng(0), []
    with pq.ParquetFile(scores, read_dictionary=["category_id"], pre_buffer=False) as file:
        total = file.metadata.num_rows
        for batch in file.iter_batches(columns=[*_NUMBERS, "category_id"]):
            chosen = random.random(len(batch), np.float32) < most / total
            kept = batch.take(np.flatnonzero(chosen & np.isfinite(batch["score"].to_numpy())))
            batches.append(
                kept.set_column(len(_NUMBERS), "category_id", kept[-1].cast(pa.string()))
            )
    rows = pa.Table.from_batches(batches)
    category = rows["category_id"].combine_chunks().dictionary_encode()
    codes = category.indices.to_numpy()
    order = np.argsort(-np.bincount(codes), kind="stable")
    return Sample(
        **{name: rows[name].to_numpy() for name in _NUMBERS},
        category=order.argsort()[codes],
        categories=[
            name or "(no category)" for name in category.dictionary.take(order).to_pylist()
        ],
        total=total,
    )

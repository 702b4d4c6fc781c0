"""The catalogue in memory: millions of rows in a few arrays, with no Python object for each."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fancycle.features.records import Columns
from fancycle.features.statistics import COLUMNS


class _Table:
    """Rows are found by the 64-bit hash of their id. An extra last row stands for unknown ids."""

    def __init__(self, file: Path | None, key: str) -> None:
        self._hashes, self._rows = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self._numbers: Columns = {}
        self._texts: dict[str, pa.Array] = {}
        if file:
            with pq.ParquetFile(file) as parquet:
                self._read(parquet, key)

    def _read(self, parquet: pq.ParquetFile, key: str) -> None:
        names = [name for name in parquet.schema_arrow.names if name != key]
        if not names:
            return
        # In small batches, so that calls in progress never wait long for the interpreter.
        batches = parquet.iter_batches(10_000, columns=[key])
        ids = chain.from_iterable(batch.column(0).to_pylist() for batch in batches)
        hashes = np.fromiter(map(hash, ids), np.int64, parquet.metadata.num_rows)
        order = hashes.argsort()
        self._hashes = np.append(hashes[order], np.iinfo(np.int64).max)
        self._rows = np.append(order, len(order))
        for name in names:
            column = parquet.read([name]).column(0)
            if pa.types.is_string(column.type):
                chunks = column.cast(pa.large_string()).fill_null("").chunks
                self._texts[name] = pa.concat_arrays([*chunks, pa.array([""], pa.large_string())])
            else:
                unknown = 0 if name in COLUMNS else np.nan
                with np.errstate(over="ignore"):
                    self._numbers[name] = np.append(column.to_numpy(), unknown).astype(np.float32)

    def get(self, ids: Sequence[str]) -> Columns:
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        places = np.minimum(self._hashes.searchsorted(hashes), len(self._hashes) - 1)
        rows = self._rows[np.where(self._hashes[places] == hashes, places, -1)]
        found = {name: column[rows] for name, column in self._numbers.items()}
        for name, column in self._texts.items():
            found[name] = column.take(rows).to_numpy(zero_copy_only=False)
        return found


class Lookup:
    """The catalogue in `folder`; with none, every id is unknown."""

    def __init__(self, folder: Path | None = None) -> None:
        self._items = _Table(folder and folder / "items.parquet", "item_id")
        self._categories = _Table(folder and folder / "categories.parquet", "category_id")
        self._users = _Table(folder and folder / "users.parquet", "user_id")

    def user(self, user_id: str) -> Columns:
        return self._users.get([user_id])

    def candidates(self, item_ids: list[str], categories: Mapping[str, str]) -> Columns:
        """Each item's id, category, attributes and counts. `categories` beats the catalogue."""
        columns = self._items.get(item_ids)
        known = columns.setdefault("category_id", np.full(len(item_ids), "", object))
        if categories:
            known[:] = list(map(categories.get, item_ids, known))
        columns |= self._categories.get(known.tolist())
        for name in COLUMNS:
            if name not in columns:
                columns[name] = np.zeros(len(item_ids), np.float32)
        columns["item_id"] = np.array(item_ids, object)
        return columns

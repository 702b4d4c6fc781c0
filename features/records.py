"""One record per request, in memory and as Arrow files. Needs no TensorFlow."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import feather

Columns = dict[str, np.ndarray]


def spread(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges `start .. start + count`, end to end."""
    ends = counts.cumsum()
    return np.repeat(starts - ends + counts, counts) + np.arange(counts.sum())


@dataclass(frozen=True)
class Lists:
    """A list for each request, stored end to end: request i owns `counts[i]` rows of `columns`."""

    counts: np.ndarray
    columns: Columns

    @cached_property
    def starts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    def padded(
        self, starts: np.ndarray, counts: np.ndarray, width: int
    ) -> tuple[Columns, np.ndarray]:
        """Those ranges as `[len(starts), width, ...]` with zeros on the right, and their mask."""
        mask = np.arange(width) < counts[:, None]
        rows = ((starts[:, None] + np.arange(width)) * mask).ravel()
        padding, result = np.flatnonzero(~mask), {}
        for name, column in self.columns.items():
            rest = column.shape[1:]
            values = (
                column.take(rows, 0) if len(column) else np.empty((mask.size, *rest), column.dtype)
            )
            values[padding] = 0
            result[name] = values.reshape(*mask.shape, *rest)
        return result, mask


@dataclass(frozen=True)
class Requests:
    """`fields` have a row per request. `lists` holds "clicks", "candidates" and so on."""

    fields: Columns
    lists: dict[str, Lists]

    def __len__(self) -> int:
        return len(self.lists["candidates"].counts)

    def padded(self) -> Columns:
        """Every column, with each list as wide as its longest."""
        columns = self.fields.copy()
        for lists in self.lists.values():
            columns |= lists.padded(lists.starts, lists.counts, lists.counts.max())[0]
        return columns


def column_group(name: str) -> str:
    """The list that a list-valued column belongs to."""
    return {"click": "clicks", "exposure": "exposures"}.get(name.partition("_")[0], "candidates")


def write_requests(path: Path, chunks: Iterable[Requests]) -> None:
    table = pa.Table.from_batches(map(_to_arrow, chunks))
    feather.write_feather(table, path, compression="lz4")


def read_requests(path: Path, names: Collection[str]) -> Requests:
    """Those of `names` that the file has."""
    with pa.ipc.open_file(path) as file:
        present = [name for name in file.schema.names if name in names]
    return _from_arrow(feather.read_table(path, columns=present))


def read_first_request(path: Path) -> Requests:
    with pa.ipc.open_file(path) as file:
        return _from_arrow(pa.table(file.get_batch(0)).take([0]))


def _from_arrow(table: pa.Table) -> Requests:
    fields: Columns = {}
    lists: dict[str, Lists] = {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        table = table.drop_columns(name)  # So that only one column is ever held twice.
        if pa.types.is_large_list(column.type):
            counts = column.value_lengths().to_numpy()
            group = lists.setdefault(column_group(name), Lists(counts, {}))
            group.columns[name] = _to_numpy(column.values)
        else:
            fields[name] = _to_numpy(column)
    return Requests(fields, lists)


def _to_arrow(requests: Requests) -> pa.RecordBatch:
    columns = {name: _from_numpy(values) for name, values in requests.fields.items()}
    for lists in requests.lists.values():
        offsets = np.concatenate([[0], lists.counts.cumsum()])
        for name, values in lists.columns.items():
            columns[name] = pa.LargeListArray.from_arrays(offsets, _from_numpy(values))
    return pa.record_batch(columns)


def _from_numpy(values: np.ndarray) -> pa.Array:
    flat = pa.array(values.ravel())
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _to_numpy(array: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(array.type):
        return array.values.to_numpy().reshape(-1, array.type.list_size)
    return array.to_numpy()

"""One shard of rows as raw requests, each with what was known before it."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fancycle.core.config.features import FeaturesConfig
from fancycle.features import history
from fancycle.features.labels import label_expression
from fancycle.features.layout import POSITIONS
from fancycle.features.records import Columns, Lists, Requests, spread
from fancycle.features.schema import raw_inputs

_CHUNK_REQUESTS = 2048
_CHUNK_CANDIDATES = 16_384


class RequestShard:
    """Text is held as indices into `words`, whose first entry is "".

    Beside the raw inputs, requests carry `request_id` and a number for their `user`. Candidates
    carry `clicked`, `position` (0 if unknown) and `fatigue_label`, which reads nothing from
    `labels_until` on.
    """

    def __init__(self, folder: Path, settings: FeaturesConfig, labels_until: int = 0) -> None:
        self._settings = settings
        with duckdb.connect() as database:
            database.register("shard", pq.read_table(folder, partitioning=None))
            real = "(FROM shard WHERE NOT sampled)"
            label = (
                label_expression(settings.fatigue_exposures, labels_until) if labels_until else -1
            )
            clicks, exposures, rows = (
                database.sql(query).to_arrow_table()
                for query in (
                    history.clicks_query(real),
                    history.exposures_query(real, settings),
                    f"""SELECT * EXCLUDE (click_time, sampled) REPLACE (
                        coalesce(least(greatest(position, 0) + 1, {POSITIONS - 1})
                            * (position IS NOT NULL)::INT, 0) AS position)
                    FROM (SELECT *, {label} AS fatigue_label FROM shard) WHERE part IS NOT NULL
                    ORDER BY part, user_id, timestamp, request_id, item_id""",
                )
            )
        exposures = exposures.drop_columns("request_id")
        self.words = _sorted_words([clicks, exposures, rows])
        self._users = _sorted_words([table.select(["user_id"]) for table in (exposures, rows)])
        self._clicks = history.Clicks(
            **self._encode(clicks.drop_columns("user_id")), user=self._user(clicks)
        )
        self._exposures = history.Exposures(
            **self._encode(exposures.drop_columns("user_id")), user=self._user(exposures)
        )
        self._rows = self._encode(rows) | {"user": self._user(rows)}

    def chunks(self, part: str) -> Iterator[Requests]:
        """The requests of `part`, in chunks of like slate size."""
        rows = self._rows
        keys = np.stack([rows[name] for name in ("part", "user", "timestamp", "request_id")])
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        counts = np.diff(starts, append=keys.shape[1])
        wanted = np.flatnonzero(rows["part"][starts] == self.words.index(part).as_py())
        wanted = wanted[np.argsort(-counts[wanted], kind="stable")]
        while len(wanted):
            size = np.clip(_CHUNK_CANDIDATES // counts[wanted[0]], 1, _CHUNK_REQUESTS)
            chunk, wanted = wanted[:size], wanted[size:]
            yield self._requests(starts[chunk], counts[chunk])

    def _requests(self, starts: np.ndarray, counts: np.ndarray) -> Requests:
        groups = {name: raw.group for name, raw in raw_inputs(self._settings).items()}
        groups |= dict.fromkeys(("request_id", "user"), "request")
        groups |= dict.fromkeys(("clicked", "position", "fatigue_label"), "candidates")
        rows, shown = self._rows, spread(starts, counts)
        past = history.gather(
            self._clicks,
            self._exposures,
            rows["user"][starts],
            rows["timestamp"][starts],
            self._settings,
        )
        fields = {name: rows[name][starts] for name in groups if groups[name] == "request"}
        candidates = {name: rows[name][shown] for name in groups if groups[name] == "candidates"}
        return Requests(fields, past | {"candidates": Lists(counts, candidates)})

    def _user(self, table: pa.Table) -> np.ndarray:
        return pc.index_in(table["user_id"], self._users).to_numpy().astype(np.int64)

    def _encode(self, table: pa.Table) -> Columns:
        columns = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_string(column.type):
                column = pc.index_in(column, self.words)
            elif pa.types.is_floating(column.type):
                column = column.cast(pa.float32(), safe=False)
            columns[name] = column.to_numpy()
        return columns


def _sorted_words(tables: list[pa.Table]) -> pa.Array:
    texts = [c for table in tables for c in table.columns if pa.types.is_string(c.type)]
    return pa.chunked_array([pa.array([""]), *(c.unique() for c in texts)]).unique().sort()

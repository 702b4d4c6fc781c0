"""Scoring part of the log through a SavedModel, from the raw inputs that a caller would send."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.files import staged_file
from fancycle.core.progress import advance
from fancycle.core.sql import connect, literal
from fancycle.core.workspace import Workspace
from fancycle.features.records import Columns, Requests
from fancycle.features.requests import RequestShard
from fancycle.features.schema import raw_inputs
from fancycle.features.sharding import shard_rows
from fancycle.features.split import Part
from fancycle.ingest.log import Log
from fancycle.serving.model_info import ModelInfo
from fancycle.serving.runtime import Runtime


def raw_requests(config: Config, log: Log, part: Part) -> Iterator[tuple[Requests, Columns]]:
    """`part` in chunks, each also as the padded inputs of the serving signature."""
    workspace, inputs = Workspace.open(config.workspace), raw_inputs(config.features)
    with workspace.scratch() as scratch:
        with connect(workspace) as database:
            folders = shard_rows(database, config, log, {"scored": part}, scratch / "rows").folders
        for number, folder in enumerate(folders):
            shard = RequestShard(folder, config.features)
            words = shard.words.to_numpy(zero_copy_only=False)
            for chunk in shard.chunks("scored"):
                padded = chunk.padded()
                for name in (*inputs, "request_id"):
                    if name == "request_id" or inputs[name].dtype == "string":
                        padded[name] = words[padded[name]]
                yield chunk, padded
            advance("Scoring", number + 1, len(folders))


def model_config(folder: Path, config: Config, log: Log) -> Config:
    """`config` with the feature settings that the model was trained with."""
    settings = ModelInfo.of(folder).features
    if missing := [a.name for a in settings.attributes if a not in log.attributes]:
        raise InputError(
            f"The model in {folder} needs the columns {missing}, which the config does not name. "
            "Pass the config that it was trained with, or list them under [features]."
        )
    return config.model_copy(update={"features": settings})


def score_part(folder: Path, config: Config, log: Log, part: Part, out: Path) -> Columns:
    """Write Parquet with a row for each impression, in an order that no model changes.

    Beside the impression it has `score`, `fatigue` (null if the model has none), `seen` (the
    user's earlier impressions that the model saw) and `skips` (see `consecutive_skips`).
    Returns the inputs of the first chunk of requests, for the model report to vary.
    """
    config = model_config(folder, config, log)
    workspace = Workspace.open(config.workspace)
    with workspace.scratch() as scratch, closing(Runtime(folder)) as runtime:
        names = runtime.signature.inputs
        first: Columns = {}
        for number, (chunk, padded) in enumerate(raw_requests(config, log, part)):
            first = first or padded
            outputs = runtime.run({name: padded[name] for name in names})
            pq.write_table(_rows(chunk, padded, outputs), scratch / f"{number}.parquet")
        with connect(workspace) as database, staged_file(out) as staging:
            database.execute(f"""
                COPY (FROM {literal(scratch / "*.parquet")}
                    ORDER BY user_id, timestamp, request_id, item_id, clicked)
                TO {literal(staging)} (FORMAT parquet)""")
    return first


def _rows(chunk: Requests, padded: Columns, outputs: Columns) -> pa.Table:
    candidates = chunk.lists["candidates"]
    real = np.arange(padded["item_id"].shape[1]) < candidates.counts[:, None]
    fatigue = (
        outputs["fatigue"][real] if "fatigue" in outputs else pa.nulls(real.sum(), pa.float32())
    )
    return pa.table(
        {
            "user_id": padded["user_id"].repeat(candidates.counts),
            "item_id": padded["item_id"][real],
            "category_id": padded["category_id"][real],
            "request_id": padded["request_id"].repeat(candidates.counts),
            "timestamp": padded["timestamp"].repeat(candidates.counts),
            "clicked": candidates.columns["clicked"],
            "score": outputs["scores"][real],
            "fatigue": fatigue,
            "seen": padded["exposure_shown"].sum(axis=1).repeat(candidates.counts),
            "skips": consecutive_skips(chunk),
        }
    )


def consecutive_skips(chunk: Requests) -> np.ndarray:
    """For each candidate, its category's impressions since the last request that clicked it."""
    exposures, candidates = chunk.lists["exposures"], chunk.lists["candidates"]
    owner = np.arange(len(chunk)) << 32
    keys = owner.repeat(exposures.counts) + exposures.columns["exposure_category_id"]
    wanted = owner.repeat(candidates.counts) + candidates.columns["category_id"]
    order = keys.argsort(kind="stable")
    first, end = (keys[order].searchsorted(wanted, side) for side in ("left", "right"))
    shown = np.pad(exposures.columns["exposure_shown"][order].cumsum(), (1, 0))
    clicked = np.pad(exposures.columns["exposure_clicked"][order], (1, 0))
    after_click = np.maximum.accumulate(clicked * np.arange(len(clicked)))
    return shown[end] - shown[np.maximum(first, after_click[end])]

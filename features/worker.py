"""What Beam does with one shard. Workers share nothing but the workspace's volume."""

from functools import lru_cache
from pathlib import Path

import apache_beam as beam
import numpy as np
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions

from fancycle.core.config.features import BeamConfig, FeaturesConfig
from fancycle.core.files import Manifest, staged_file
from fancycle.core.progress import advance
from fancycle.features.records import Columns, Lists, Requests, write_requests
from fancycle.features.requests import RequestShard
from fancycle.features.transform.graph import SavedTransform

_RUNNER_PATHS = {
    "FnApiRunner": "apache_beam.runners.portability.fn_api_runner.FnApiRunner",
    "DaskRunner": "apache_beam.runners.dask.dask_runner.DaskRunner",
}


class Task(Manifest):
    """Writes `<part>-<number>.arrow` and `.npy`, the fatigue labels, for each part with rows."""

    number: int
    total: int
    rows: Path
    parts: tuple[str, ...]
    settings: FeaturesConfig
    labels_until: int
    transform: Path
    out: Path


def run_tasks(tasks: list[Task], settings: BeamConfig) -> None:
    runner = _RUNNER_PATHS.get(settings.runner, settings.runner)
    with beam.Pipeline(runner=runner, options=PipelineOptions(list(settings.options))) as pipeline:
        _ = pipeline | beam.Create([t.model_dump_json() for t in tasks]) | beam.Map(transform_shard)


_load = lru_cache(maxsize=1)(SavedTransform)


def transform_shard(description: str) -> None:
    task = Task.model_validate_json(description)
    transform = _load(task.transform, task.settings)
    shard = RequestShard(task.rows, task.settings, task.labels_until)
    words = tf.constant(shard.words.to_numpy(zero_copy_only=False), tf.string)
    for part in task.parts:
        chunks, labels = [], []
        for raw in shard.chunks(part):
            chunks.append(_compact(transform.apply(raw, words)))
            given = raw.lists["candidates"].columns
            outcomes = {name: given[name].astype(np.int8) for name in ("clicked", "position")}
            chunks[-1].lists["candidates"].columns.update(outcomes)
            number = raw.fields["user"] * task.total + task.number
            chunks[-1].fields["user_number"] = number.astype(np.int32)
            labels.append(given["fatigue_label"].astype(np.int8))
        if chunks:
            # A runner may start a shard twice, so its files appear whole.
            with staged_file(task.out / f"{part}-{task.number}.arrow") as path:
                write_requests(path, chunks)
            with staged_file(task.out / f"{part}-{task.number}.npy") as path:
                np.save(path, np.concatenate(labels))
    advance("Transforming", task.number + 1, task.total)


def _compact(requests: Requests) -> Requests:
    lists = {group: Lists(x.counts, _stored(x.columns)) for group, x in requests.lists.items()}
    return Requests(_stored(requests.fields), lists)


def _stored(columns: Columns) -> Columns:
    return {name: tf.cast(values, _stored_type(values)).numpy() for name, values in columns.items()}


def _stored_type(values: np.ndarray) -> str:
    """Ages, the only floats that are not vectors, need their precision."""
    if values.dtype.kind == "i":
        return "int32"
    return "float16" if values.ndim > 1 else "float32"

"""A raw log to training tensors, our way and the usual way. Both start from an empty workspace."""

import shutil
from datetime import date
from pathlib import Path
from uuid import uuid4

import apache_beam as beam
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform.beam as tft_beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from pyarrow import feather
from tensorflow_transform.tf_metadata.schema_utils import schema_from_feature_spec
from tfx_bsl.coders.example_coder import RecordBatchToExamples
from tfx_bsl.public import tfxio

import fancycle.features.worker  # noqa: F401  (so that its import is not timed)
from benchmarks.speed.shards import PARTS, Dataset, per_impression
from fancycle.core.config import Config
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.features.build import build_features
from fancycle.features.manifest import Features
from fancycle.features.records import Requests
from fancycle.features.requests import RequestShard
from fancycle.features.schema import RawInput, raw_inputs
from fancycle.features.sharding import shard_rows
from fancycle.features.transform.graph import save_transform
from fancycle.ingest.ingest import ingest


def per_request(config: Config, day: date) -> Features:
    shutil.rmtree(config.workspace, ignore_errors=True)
    return build_features(config, ingest(config), day)


def per_example(ours: Dataset) -> None:
    """Ingest and histories are ours, and so, for free, are the vocabularies."""
    features, root = ours.features, ours.config.workspace.with_name("examples")
    shutil.rmtree(root, ignore_errors=True)
    config = ours.config.model_copy(update={"workspace": root})
    inputs, examples = raw_inputs(config.features), str(root / "raw.tfrecord")
    log, parts = ingest(config), {"train": features.split.train, "valid": features.split.valid}
    with connect(Workspace.open(root)) as database:
        folders = shard_rows(database, config, log, parts, root / "rows").folders
    with tf.io.TFRecordWriter(examples) as writer:
        for shard in (RequestShard(folder, config.features) for folder in folders):
            for chunk in (chunk for part in parts for chunk in shard.chunks(part)):
                for example in _examples(per_impression(chunk), shard.words, inputs):
                    writer.write(example)

    save_transform(features.layout, ours.workspace / features.vocabularies, root / "transform")
    specs = {
        name: tf.io.FixedLenFeature([], raw.dtype)
        if raw.group == "request"
        else tf.io.RaggedFeature(tf.as_dtype(raw.dtype), name, row_splits_dtype=tf.int64)
        for name, raw in inputs.items()
    }
    source = tfxio.TFExampleRecord(examples, schema=schema_from_feature_spec(specs))
    with beam.Pipeline(runner=FnApiRunner()) as pipeline, tft_beam.Context(str(root / "tmp")):
        raw = (pipeline | source.BeamSource(batch_size=1024), source.TensorAdapterConfig())
        transform = pipeline | tft_beam.ReadTransformFn(str(root / "transform"))
        batches, _ = (raw, transform) | tft_beam.TransformDataset(output_record_batches=True)
        _ = batches | beam.Map(lambda output: _write(output[0], root))
    written = sum(feather.read_table(path, [0]).num_rows for path in root.glob("*.arrow"))
    if written != sum(map(ours.impressions, PARTS)):
        raise RuntimeError(f"TF Transform wrote {written} rows, which is not one an impression")


def _write(batch: pa.RecordBatch, folder: Path) -> None:
    """As Arrow, which is quicker than encoding `tf.Example`s again."""
    feather.write_feather(pa.table(batch), folder / f"{uuid4()}.arrow", compression="lz4")


def _examples(data: Requests, words: pa.Array, inputs: dict[str, RawInput]) -> list[bytes]:
    """Serialised by TFX's own C++ coder."""
    columns, words = {}, words.cast(pa.large_binary())
    for name, raw in inputs.items():
        if raw.group == "request":
            values, offsets = data.fields[name], pa.arange(0, len(data) + 1)
        else:
            lists = data.lists[raw.group]
            values = lists.columns[name]
            offsets = pa.array([*lists.starts.tolist(), len(values)])
        flat = words.take(values) if raw.dtype == "string" else pa.array(values.astype(raw.dtype))
        columns[name] = pa.LargeListArray.from_arrays(offsets, flat)
    return RecordBatchToExamples(pa.record_batch(columns))

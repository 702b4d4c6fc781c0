"""Saving the transform as TF Transform's output, and applying the saved graph."""

from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft
from tensorflow_transform.impl_helper import analyze_in_place

from fancycle.core.config.features import FeaturesConfig
from fancycle.features.layout import Layout
from fancycle.features.records import Lists, Requests, column_group
from fancycle.features.schema import raw_inputs
from fancycle.features.transform.lookups import Lookups
from fancycle.features.transform.preprocessing import make_preprocessing_fn
from fancycle.features.transform.tensors import Tensors


def save_transform(layout: Layout, vocabularies: Path, out: Path) -> None:
    """There are no analyzers to run: ids and boundaries must stay put from day to day."""
    specs = {
        name: tf.TensorSpec([None], raw.dtype)
        if raw.group == "request"
        else tf.RaggedTensorSpec([None, None], raw.dtype, ragged_rank=1)
        for name, raw in raw_inputs(layout.settings).items()
    }
    analyze_in_place(
        make_preprocessing_fn(layout, Lookups(vocabularies)), False, None, specs, str(out)
    )


def as_ragged(settings: FeaturesConfig, columns: Tensors, counts: Tensors) -> Tensors:
    """The lists among `columns` lie end to end, and `counts` has each group's lengths."""
    splits = {group: tf.pad(tf.cumsum(lengths), [[1, 0]]) for group, lengths in counts.items()}
    return {
        name: columns[name]
        if raw.group == "request"
        else tf.RaggedTensor.from_row_splits(columns[name], splits[raw.group], validate=False)
        for name, raw in raw_inputs(settings).items()
    }


class SavedTransform:
    def __init__(self, folder: Path, settings: FeaturesConfig) -> None:
        self._output, self._settings = tft.TFTransformOutput(str(folder)), settings

    def apply(self, requests: Requests, words: tf.Tensor | None = None) -> Requests:
        """With `words`, text columns hold indices into it, which is far quicker to hand over."""
        given = requests.fields.copy()
        for lists in requests.lists.values():
            given |= lists.columns
        columns = {
            name: tf.gather(words, given[name])
            if raw.dtype == "string" and words is not None
            else tf.constant(given[name], raw.dtype)
            for name, raw in raw_inputs(self._settings).items()
        }
        counts = {group: lists.counts for group, lists in requests.lists.items()}
        result = Requests(
            {}, {group: Lists(counts[group], {}) for group in ("clicks", "candidates")}
        )
        transformed = self._output.transform_raw_features(
            as_ragged(self._settings, columns, counts)
        )
        for name, tensor in sorted(transformed.items()):
            if isinstance(tensor, tf.RaggedTensor):
                result.lists[column_group(name)].columns[name] = tensor.values.numpy()
            else:
                result.fields[name] = tensor.numpy()
        return result

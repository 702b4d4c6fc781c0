"""Saving the transform as TF Transform's output, and applying the saved graph."""

from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft
from tensorflow_transform.impl_helper import analyze_in_place

from fancycle.core.config.features import FeaturesConfig
from fancycle.features.layout import Layout
from fancycle.features.records import Lists, Requests, column_group
from fancycle.features.schema import raw_inputs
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
    analyze_in_place(make_preprocessing_fn(layout, vocabularies), False, None, specs, str(out))


class SavedTransform:
    def __init__(self, folder: Path, settings: FeaturesConfig) -> None:
        self._output = tft.TFTransformOutput(str(folder))
        self.layer = self._output.transform_features_layer()
        self._inputs = raw_inputs(settings)

    def __call__(self, columns: Tensors, counts: Tensors) -> Tensors:
        """The lists among `columns` lie end to end, and `counts` has each group's lengths."""
        splits = {group: tf.pad(tf.cumsum(lengths), [[1, 0]]) for group, lengths in counts.items()}
        raw = {
            name: columns[name]
            if raw.group == "request"
            else tf.RaggedTensor.from_row_splits(columns[name], splits[raw.group], validate=False)
            for name, raw in self._inputs.items()
        }
        return self._output.transform_raw_features(raw)

    def apply(self, requests: Requests, words: tf.Tensor | None = None) -> Requests:
        """With `words`, text columns hold indices into it, which is far quicker to hand over."""
        given = requests.fields.copy()
        for lists in requests.lists.values():
            given |= lists.columns
        columns = {
            name: tf.gather(words, given[name])
            if raw.dtype == "string" and words is not None
            else tf.constant(given[name], raw.dtype)
            for name, raw in self._inputs.items()
        }
        counts = {group: lists.counts for group, lists in requests.lists.items()}
        result = Requests(
            {}, {group: Lists(counts[group], {}) for group in ("clicks", "candidates")}
        )
        for name, tensor in sorted(self(columns, counts).items()):
            if isinstance(tensor, tf.RaggedTensor):
                result.lists[column_group(name)].columns[name] = tensor.values.numpy()
            else:
                result.fields[name] = tensor.numpy()
        return result

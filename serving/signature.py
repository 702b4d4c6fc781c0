"""The served function: padded raw inputs, through the transform and the network, to scores."""

from collections.abc import Callable

import tensorflow as tf

from fancycle.features.records import column_group
from fancycle.features.schema import PADDING_MARK, RawInput, raw_inputs
from fancycle.features.transform.graph import as_ragged
from fancycle.models.model import Model, Tensors


def serving_function(
    model: Model, transform: Callable[[dict], Tensors], weights: tf.Tensor, tables: Tensors
) -> tf.types.experimental.PolymorphicFunction:
    inputs = raw_inputs(model.layout.settings)
    specs = [
        tf.TensorSpec([None] if raw.group == "request" else [None, None], raw.dtype, name)
        for name, raw in inputs.items()
    ]

    @tf.function(input_signature=specs, autograph=False)
    def serve(*tensors: tf.Tensor) -> Tensors:
        given = _checked(dict(zip(inputs, tensors, strict=True)), inputs)
        real = {
            group: given[mark] != tf.zeros([], given[mark].dtype)
            for group, mark in PADDING_MARK.items()
        }
        places = {group: tf.where(mask) for group, mask in real.items()}
        counts = {group: tf.reduce_sum(tf.cast(mask, tf.int64), 1) for group, mask in real.items()}
        columns = {
            name: given[name]
            if raw.group == "request"
            else tf.gather_nd(given[name], places[raw.group])
            for name, raw in inputs.items()
        }
        features = transform(as_ragged(model.layout.settings, columns, counts))
        outputs = model(
            weights, tables, _batch(features, model, counts["clicks"], real["candidates"])
        )
        logits = {"scores": outputs.click, "fatigue": outputs.fatigue}
        return {
            name: tf.where(real["candidates"], tf.sigmoid(values), 0.0)
            for name, values in logits.items()
            if values is not None
        }

    return serve


def _checked(given: Tensors, inputs: dict[str, RawInput]) -> Tensors:
    """TF Serving does not check shapes, so the graph must."""
    shapes = {name: tf.shape(tensor) for name, tensor in given.items()}
    size = shapes["user_id"]
    wanted = {"request": size} | {
        group: tf.concat([size, shapes[mark][1:]], 0) for group, mark in PADDING_MARK.items()
    }
    expected = tf.concat([wanted[inputs[name].group] for name in shapes], 0)
    check = tf.debugging.Assert(
        tf.reduce_all(tf.concat(list(shapes.values()), 0) == expected),
        ["All inputs need one batch size, and the inputs of one list need one width."],
    )
    with tf.control_dependencies([check]):
        return dict(zip(given, tf.identity_n(list(given.values())), strict=True))


def _batch(features: Tensors, model: Model, clicks: tf.Tensor, candidates: tf.Tensor) -> Tensors:
    """Clicks move to the left, as in training; candidates stay where the caller put them."""
    valid = tf.sequence_mask(clicks, tf.maximum(tf.reduce_max(clicks), 1))
    rows = {"clicks": _rows(valid), "candidates": _rows(candidates)}
    batch = {"clicks_valid": tf.cast(valid, tf.float32)}
    for name in model.columns & features.keys():
        batch[name] = features[name]
        if isinstance(features[name], tf.RaggedTensor):
            values = features[name].values
            blank_first = tf.pad(values, [[1, 0]] + [[0, 0]] * (values.shape.rank - 1))
            batch[name] = tf.gather(blank_first, rows[column_group(name)])
    return batch


def _rows(mask: tf.Tensor) -> tf.Tensor:
    """Each true place's number, from 1 in reading order; 0 elsewhere."""
    ones = tf.cast(mask, tf.int32)
    return tf.reshape(tf.cumsum(tf.reshape(ones, [-1])), tf.shape(mask)) * ones

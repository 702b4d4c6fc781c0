"""Columns in the graph: dense if they belong to requests, ragged if to their lists."""

import tensorflow as tf

type Column = tf.Tensor | tf.RaggedTensor
Tensors = dict[str, Column]


def flat(column: Column) -> tf.Tensor:
    return column.values if isinstance(column, tf.RaggedTensor) else column


def shaped_like(column: Column, values: tf.Tensor) -> Column:
    return column.with_values(values) if isinstance(column, tf.RaggedTensor) else values

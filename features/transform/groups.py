"""Fatigue and habit are worked out once per request and category, not once per candidate."""

from typing import NamedTuple

import tensorflow as tf


class Matches(NamedTuple):
    """The events that belong to a group: their row numbers, in order, and their groups."""

    rows: tf.Tensor
    groups: tf.Tensor


class Groups(NamedTuple):
    """The distinct (request, value) pairs among the candidates."""

    size: tf.Tensor
    of_candidate: tf.Tensor
    events: Matches


def group(candidates: tf.RaggedTensor, events: tf.RaggedTensor) -> Groups:
    """Match each request's events to its candidates by their text, known to a vocabulary or not."""
    lists = (candidates, events)
    words, codes = tf.unique(tf.concat([x.values for x in lists], 0), tf.int64)
    requests = tf.concat([x.value_rowids() for x in lists], 0)
    # `unique` numbers pairs as they first appear, so the candidates' pairs get the lowest numbers.
    _, pairs = tf.unique(requests * tf.size(words, tf.int64) + codes)
    of_candidate, of_event = tf.split(pairs, [tf.size(x.values) for x in lists])
    size = tf.maximum(tf.reduce_max(of_candidate), -1) + 1
    rows = tf.where(of_event < size)[:, 0]
    return Groups(size, of_candidate, Matches(rows, tf.gather(of_event, rows)))


def total(values: tf.Tensor, groups: Groups) -> tf.Tensor:
    """Each group's sum of `values`, which has a row for each event."""
    rows, numbers = groups.events
    return tf.math.unsorted_segment_sum(tf.gather(values, rows), numbers, groups.size)


def least(values: tf.Tensor, groups: Groups) -> tf.Tensor:
    """As `total`, for the minimum. A group with no event gets the largest float."""
    rows, numbers = groups.events
    return tf.math.unsorted_segment_min(tf.gather(values, rows), numbers, groups.size)

"""Statistics of a user's recent behaviour: overall, on this surface, and with a category or item."""

import math

import tensorflow as tf

from fancycle.core.clock import DAY, HOUR
from fancycle.features.transform.groups import Groups, Matches
from fancycle.features.transform.rates import lift, log_count

_HALF_LIVES = (0.2, 3.0, 48.0)  # Hours.
HORIZONS = 2 + len(_HALF_LIVES)


def hours_before(timestamp: tf.Tensor, times: tf.RaggedTensor) -> tf.Tensor:
    """Subtracted as int64: float32 cannot tell apart times that are a minute from each other."""
    elapsed = tf.gather(timestamp, times.value_rowids()) - times.values
    return tf.cast(tf.maximum(elapsed, 0), tf.float32) / HOUR


def weighted_outcomes(
    shown: tf.Tensor, clicked: tf.Tensor, age: tf.Tensor, today: tf.Tensor
) -> tf.Tensor:
    """`[exposures, 2 * HORIZONS]`: impressions, then clicks, under each horizon's weights."""
    decays = tf.exp(age[:, None] * [0.0, *(-math.log(2) / life for life in _HALF_LIVES)])
    weights = tf.concat([1 - today[:, None], decays], 1)
    return tf.concat([weights * shown[:, None], weights * clicked[:, None]], 1)


def outcome_statistics(totals: tf.Tensor, click_rate: float) -> tf.Tensor:
    shown, clicks = tf.split(totals, 2, axis=1)
    return tf.concat([log_count(shown), lift(clicks, shown, click_rate, 1.0)], 1)


def total(values: tf.Tensor, events: Matches, groups: Groups) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.gather(values, events.rows), events.groups, groups.size)


def youngest(age: tf.Tensor, events: Matches, groups: Groups) -> tf.Tensor:
    return tf.math.unsorted_segment_min(tf.gather(age, events.rows), events.groups, groups.size)


def recency(age: tf.Tensor) -> tf.Tensor:
    """1 for an event just now, falling with the logarithm of its age to 0 for none in a year."""
    return tf.maximum(1 - tf.math.log1p(age * 3600) / math.log(365 * 86400), 0.0)


def habit_kernels(age: tf.Tensor) -> tf.Tensor:
    """`[clicks, 4]`: 1, and how near each click was to this time of day, sharply and broadly."""
    nearness = tf.cos(age * (2 * math.pi * HOUR / DAY)) - 1
    earlier_day = tf.cast(age > 12, tf.float32)
    return tf.stack(
        [
            tf.ones_like(age),
            earlier_day * tf.exp(2 * nearness),
            earlier_day * tf.exp(12 * nearness),
            earlier_day * tf.exp(6 * nearness - age / 48),
        ],
        1,
    )

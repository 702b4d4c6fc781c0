"""Counts and smoothed click rates, as numbers and as buckets."""

import math

import numpy as np
import tensorflow as tf

from fancycle.features.transform.calendar import rank_among

# Fixed scales: counts keep growing for weeks after a cold start, which would outrun quantiles.
_COUNT_BOUNDARIES = (2 ** (np.arange(32) * 0.75) - 0.5).astype(np.float32)
_LIFT_BOUNDARIES = ((np.arange(16) - 7.5) * 0.3).astype(np.float32)


def lift(clicks: tf.Tensor, shown: tf.Tensor, prior: float, prior_clicks: float) -> tf.Tensor:
    """The log odds of a click against the `prior` rate's; exactly 0 without evidence."""
    prior_skips = prior_clicks * (1 - prior) / prior
    skips = tf.maximum(shown - clicks, 0.0)
    return tf.math.log1p(clicks / prior_clicks) - tf.math.log1p(skips / prior_skips)


def count_bucket(counts: tf.Tensor) -> tf.Tensor:
    return rank_among(_COUNT_BOUNDARIES, counts)


def lift_bucket(lifts: tf.Tensor) -> tf.Tensor:
    return rank_among(_LIFT_BOUNDARIES, lifts)


def log_count(counts: tf.Tensor) -> tf.Tensor:
    return tf.math.log1p(counts) / math.log(10)

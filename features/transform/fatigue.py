"""FAN's fatigue series (section 2.1) and its spectrum (equation 1)."""

import numpy as np
import tensorflow as tf

from fancycle.features.layout import SERIES_LENGTH, SPECTRUM_BINS
from fancycle.features.transform.groups import Matches

_ANGLES = -2 * np.pi * np.outer(np.arange(SERIES_LENGTH), np.arange(SPECTRUM_BINS)) / SERIES_LENGTH
_ROUNDING_NOISE = 1e-9


def fatigue_series(skipped: tf.Tensor, exposures: Matches, groups: tf.Tensor) -> tf.Tensor:
    """`[groups, 32]`: each group's latest values of `skipped`, oldest first, zeros on the left."""
    total = tf.size(skipped, tf.int64)
    # Sorted downwards, each group's exposures lie together, newest first.
    keys = tf.cast(exposures.groups, tf.int64) * total + exposures.rows
    keys = tf.math.top_k(keys, tf.size(keys)).values
    counts = tf.math.unsorted_segment_sum(tf.ones_like(exposures.groups), exposures.groups, groups)
    newest = tf.cumsum(counts, exclusive=True, reverse=True)
    steps_back = tf.range(SERIES_LENGTH - 1, -1, -1)
    values = tf.pad(tf.gather(skipped, keys % tf.maximum(total, 1)), [[1, 0]])
    present = steps_back < counts[:, None]
    return tf.gather(values, tf.where(present, newest[:, None] + steps_back + 1, 0))


def spectrum(series: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Amplitude and phase of bins 0 to 16.

    Parts that are zero but for rounding are made exactly +0. So an empty bin has phase 0 and a
    negative real one has +pi, on every machine.
    """
    parts = tf.matmul(tf.cast(series, tf.float64), np.hstack([np.cos(_ANGLES), np.sin(_ANGLES)]))
    parts = tf.cast(parts, tf.float32)
    real, imaginary = tf.split(tf.where(tf.abs(parts) < _ROUNDING_NOISE, 0.0, parts), 2, axis=1)
    return tf.sqrt(real * real + imaginary * imaginary), tf.atan2(imaginary, real)

"""How this time of day relates to the times at which the user clicked a category before."""

import math

import tensorflow as tf

from fancycle.features.transform.groups import Groups, total
from fancycle.features.transform.rates import lift

# Times are in hours.
_EARLIER_DAY = 12  # A younger event is always near this time of day, and shows no habit.
_NEAR = 3
_FADE = 120
_RECURRENCE_SPANS = (36.0, 84.0)  # One day back, and three.
_NEVER = 1e5
_LATEST_CLICKS = 3
_SHARPNESS = (1.5, 6.0)


def _wave(age: tf.Tensor) -> tf.Tensor:
    return tf.cos(age * (2 * math.pi / 24))


def _offset(age: tf.Tensor) -> tf.Tensor:
    """Hours from the same time of day."""
    return tf.abs((age + 12) % 24 - 12)


def latest_clicks(age: tf.Tensor, clicked: tf.Tensor, groups: Groups) -> tf.Tensor:
    """`[groups, 3]`: the ages of each group's last clicked exposures, newest first."""
    rows, numbers = groups.events
    ages, found = tf.gather(tf.where(clicked > 0, age, _NEVER), rows), []
    for _ in range(_LATEST_CLICKS):
        found.append(tf.math.unsorted_segment_min(ages, numbers, groups.size))
        ages = tf.where(ages > tf.gather(found[-1], numbers), ages, _NEVER)
    return tf.minimum(tf.stack(found, 1), _NEVER)


def echoes(latest: tf.Tensor) -> tf.Tensor:
    """For each of the latest clicks, a daily wave that starts at it and fades."""
    return _wave(latest) * tf.exp(latest * (-1 / _FADE))


def recurrence(latest: tf.Tensor) -> tf.Tensor:
    """`[groups, 2]`: from 0 to 1, how near to this time of day one came within each span."""
    latest = latest[:, :, None]
    within = (latest > _EARLIER_DAY) & (latest < _RECURRENCE_SPANS)
    nearness = tf.nn.relu(1 - _offset(latest) / (2 * _NEAR))
    return tf.reduce_max(tf.where(within, nearness, 0.0), axis=1)


def rhythm(
    age: tf.Tensor, shown: tf.Tensor, clicked: tf.Tensor, groups: Groups, click_rate: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """What earlier days say of this time of day.

    First, `[groups, 4]`: the clicks' mean wave, and the click rate near this time under a window
    and two kernels. Then, `[groups, 1]`: the share of clicks that fell in that window.
    """
    age = age[:, None]
    wave, near = _wave(age), tf.cast(_offset(age) < _NEAR, tf.float32)
    kernels = tf.concat([tf.ones_like(wave), wave, near, tf.exp((wave - 1) * _SHARPNESS)], 1)
    kernels *= tf.cast(age > _EARLIER_DAY, tf.float32)
    clicks, impressions = (total(kernels * x[:, None], groups) for x in (clicked, shown))
    mean_wave, share = tf.split(clicks[:, 1:3] / (clicks[:, :1] + 1), 2, axis=1)
    lifts = lift(clicks[:, 2:], impressions[:, 2:], click_rate, 1.0)
    return tf.concat([mean_wave, lifts], 1), share

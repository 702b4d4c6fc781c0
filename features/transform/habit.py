"""How this time of day relates to the times at which the user clicked a category before."""

import math

import tensorflow as tf

from fancycle.features.transform.groups import Groups, Matches, least, total
from fancycle.features.transform.rates import lift

_EARLIER_DAY = 12  # Hours. A younger event is always near this time of day, and shows no habit.
_NEAR = 3  # Hours on either side.
_FADE = 48  # Hours.
_RECURRENCE_SPANS = (36.0, 84.0)  # Hours: one day back, and three.
_NEVER = 1e5


def _wave(age: tf.Tensor) -> tf.Tensor:
    return tf.cos(age * (2 * math.pi / 24))


def click_kernels(age: tf.Tensor, clicks: Matches, groups: Groups) -> tf.Tensor:
    """`[groups, 4]`: clicks, and those near this time of day: broadly, sharply and fading."""
    age = age[:, None]
    kernels = tf.exp((_wave(age) - 1) * [2.0, 12.0, 6.0] - age * [0.0, 0.0, 1 / _FADE])
    kernels *= tf.cast(age > _EARLIER_DAY, tf.float32)
    return tf.math.log1p(
        total(tf.pad(kernels, [[0, 0], [1, 0]], constant_values=1), clicks, groups)
    )


def rhythm(
    age: tf.Tensor,
    shown: tf.Tensor,
    clicked: tf.Tensor,
    exposures: Matches,
    groups: Groups,
    click_rate: float,
) -> tuple[tf.Tensor, tf.Tensor]:
    """From exposures, which reach further back than clicks and also show when the user skipped.

    Returns `[groups, 6]` statistics, and `[groups, 3]` levels from 0 to 1: how near an earlier
    day's click came to this time of day within each span, and the share of clicks that came near.
    """
    wave, offset = _wave(age), tf.abs((age + 12) % 24 - 12)
    earlier = tf.cast(age > _EARLIER_DAY, tf.float32)
    old, fresh, sharp = (
        clicked * earlier,
        clicked * tf.exp(-age / _FADE),
        tf.exp(6 * (wave - 1)) * earlier,
    )
    near = old * tf.cast(offset < _NEAR, tf.float32)
    terms = [
        old,
        old * wave,
        fresh,
        fresh * wave,
        fresh * wave * earlier,
        near,
        clicked * sharp,
        shown * sharp,
    ]
    olds, old_waves, freshes, echo, old_echo, nears, sharp_clicks, sharp_shown = tf.unstack(
        total(tf.stack(terms, 1), exposures, groups), axis=1
    )
    latest = tf.minimum(least(tf.where(clicked > 0, age, _NEVER), exposures, groups), _NEVER)
    statistics = [
        echo,
        old_echo,
        echo / (freshes + 0.5),
        old_waves / (olds + 1),
        tf.where(latest < _NEVER, _wave(latest), 0.0),
        lift(sharp_clicks, sharp_shown, click_rate, 1.0),
    ]
    counts = (old[:, None] > 0) & (age[:, None] < _RECURRENCE_SPANS)
    nearest = least(tf.where(counts, offset[:, None], _NEVER), exposures, groups)
    levels = [1 - tf.minimum(nearest, 2 * _NEAR) / (2 * _NEAR), (nears / (olds + 1))[:, None]]
    return tf.stack(statistics, 1), tf.concat(levels, 1)

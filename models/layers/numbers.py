"""Encodings that let a small network learn sharp or periodic responses from few examples."""

import numpy as np
from keras import ops

from fancycle.features.layout import CALENDAR
from fancycle.models.layers.dense import Block, Linear, Tensor

_RAMPS = 8
_HARMONICS = 3
_PEAK_PACE, _PATIENCE_PACE = 5.0, 10.0  # Embeddings start small.


def ramps(levels: Tensor) -> Tensor:
    """Each level from 0 to 1 as 8 ramps that rise in turn: `[B, N, x]` gives `[B, N, 8x]`.

    The piecewise linear encoding of Gorishniy et al. (2022). A threshold is then one weight.
    """
    rising = ops.expand_dims(levels, -1) * _RAMPS - np.arange(_RAMPS, dtype=np.float32)
    return ops.reshape(
        ops.clip(rising, 0.0, 1.0), (*ops.shape(levels)[:2], _RAMPS * levels.shape[-1])
    )


class Patience(Block):
    """The ramps of the first level, the skips, each with a weight that depends on the category."""

    def __init__(self) -> None:
        super().__init__()
        self.coefficients = Linear(_RAMPS, scale=0.0)

    def call(self, category: Tensor, rising: Tensor) -> Tensor:
        return _PATIENCE_PACE * self.coefficients(category) * rising[:, :, :_RAMPS]


class PeakHours(Block):
    """The terms of a Fourier series in the hour, whose coefficients depend on the category."""

    def __init__(self) -> None:
        super().__init__()
        self.coefficients = Linear(2 * _HARMONICS)
        hours = CALENDAR["hour"]
        angles = 2 * np.pi / hours * np.outer(np.arange(hours), np.arange(1, _HARMONICS + 1))
        self.waves = _PEAK_PACE * np.hstack([np.cos(angles), np.sin(angles)]).astype(np.float32)

    def call(self, category: Tensor, slot: Tensor) -> Tensor:
        waves = ops.take(self.waves, slot % CALENDAR["hour"], axis=0)
        return self.coefficients(category) * ops.expand_dims(waves, 1)

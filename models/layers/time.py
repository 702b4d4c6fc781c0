"""DiCycle's time encoding unit (Xie et al., section 3.2)."""

import math

import numpy as np
from keras import ops

from fancycle.features.layout import CALENDAR
from fancycle.models.layers.dense import Block, Tensor

_REACH = 2  # The paper's J.
_KERNEL_SIZE = 3
_FIRST_PERIODS = (24.0, 168.0, 12.0)  # Hours.
_FREQUENCY_PACE = 0.02  # A period that is 1% off is out of phase within weeks, so they move slowly.


class AbsoluteTimeEncoding(Block):
    """Lambda(t) = sum over granularities and j of maxpool(ReLU(conv(the 2j + 1 slots around t))).

    Equation 1, with a depthwise kernel `[3, d]` and zeros beyond each window. Neighbourhoods wrap
    around. The result depends on the slot alone, so one table is computed and then gathered.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.embeddings = self.weight(np.random.normal(0, 0.05, (sum(CALENDAR.values()), size)))
        self.kernel = self.weight(np.random.normal(0, 0.3, (_KERNEL_SIZE, size)))

    def call(self, *slots: Tensor) -> list[Tensor]:
        rows = ops.pad(self.embeddings, [[0, 1], [0, 0]])
        table = 0.0
        for reach in range(1, _REACH + 1):
            taps = ops.take(rows, _taps(reach), axis=0)
            table += ops.max(ops.relu(ops.sum(taps * self.kernel, axis=2)), axis=1)
        month, weekday, hour = ops.split(table, np.cumsum([*CALENDAR.values()])[:-1].tolist())
        by_slot = ops.reshape(month[:, None, None] + weekday[:, None] + hour, (-1, self.size))
        return [ops.take(by_slot, slot, axis=0) for slot in slots]


def _taps(reach: int) -> np.ndarray:
    """`[slots, 2 * reach + 1, 3]`: the row under each tap of the kernel; the last row is zeros."""
    offsets = np.arange(-reach, reach + 1)[:, None] + np.arange(_KERNEL_SIZE) - _KERNEL_SIZE // 2
    first, rows = 0, []
    for period in CALENDAR.values():
        around = first + (np.arange(period)[:, None, None] + offsets) % period
        rows.append(np.where(abs(offsets) <= reach, around, sum(CALENDAR.values())))
        first += period
    return np.concatenate(rows).astype(np.int32)


class RelativeTimeEncoding(Block):
    """Phi(t) = sqrt(2 / d) [cos(w t), sin(w t)], equation 2, for ages in hours.

    Cosines come before sines, which only reorders the paper's vector. The log-frequencies train.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        spread = np.geomspace(0.05, 20_000, max(size // 2 - len(_FIRST_PERIODS), 0))
        periods = np.concatenate([_FIRST_PERIODS, spread])[: size // 2]
        self.first_frequencies = (2 * np.pi / periods).astype(np.float32)
        self.log_change = self.weight(np.zeros(size // 2))

    def frequencies(self) -> Tensor:
        return ops.exp(self.log_change * _FREQUENCY_PACE) * self.first_frequencies

    def call(self, age: Tensor) -> Tensor:
        angles = ops.expand_dims(age, -1) * self.frequencies()
        return ops.concatenate([ops.cos(angles), ops.sin(angles)], -1) * math.sqrt(2 / self.size)


class TimeEncodingUnit(Block):
    """q_a = Phi(0) + Lambda(t), `[B, d]`, and q_k = Phi(t - t_k) + Lambda(t_k), `[B, L, d]`."""

    def __init__(self, size: int, *, absolute: bool = True, relative: bool = True) -> None:
        super().__init__()
        self.absolute = AbsoluteTimeEncoding(size) if absolute else None
        self.relative = RelativeTimeEncoding(size) if relative else None

    def call(self, slot: Tensor, click_slot: Tensor, click_age: Tensor) -> tuple[Tensor, Tensor]:
        now, then = self.absolute(slot, click_slot) if self.absolute else (0.0, 0.0)
        if self.relative:
            now += self.relative(ops.zeros_like(slot, "float32"))
            then += self.relative(click_age)
        return now, then

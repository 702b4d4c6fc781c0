"""Local hour, weekday and month in the graph, daylight saving included."""

import bisect
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import tensorflow as tf

from fancycle.core.clock import DAY, HOUR
from fancycle.features.layout import CALENDAR

_MONTH_STARTS = np.arange("1970-01", "2110-01", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_THURSDAY = 3  # 1 January 1970, with Monday as 0.


@cache
def _offset_changes(timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """The times at which the zone's offset changes, and the offsets before, between and after."""
    zone, step = ZoneInfo(timezone), 5 * 86_400

    def offset(second: int) -> int:
        shift = datetime.fromtimestamp(second, zone).utcoffset()
        return int(shift.total_seconds()) if shift else 0

    changes, offsets = [], [offset(0)]
    for end in range(step, int(_MONTH_STARTS[-1]) * 86_400, step):
        if offset(end) != offsets[-1]:
            seconds = range(end - step, end + 1)
            changes.append(
                seconds[bisect.bisect(seconds, False, key=lambda s: offset(s) != offsets[-1])]
            )
            offsets.append(offset(end))
    return np.array(changes, np.int64) * 1000, np.array(offsets, np.int64) * 1000


def rank_among(boundaries: np.ndarray, values: tf.Tensor) -> tf.Tensor:
    """How many of the sorted `boundaries` are at most each of the 1-D `values`."""
    return tf.raw_ops.UpperBound(sorted_inputs=boundaries[None], values=values[None])[0]


def local_time(timestamps: tf.Tensor, timezone: str) -> tf.Tensor:
    changes, offsets = _offset_changes(timezone)
    shift = tf.gather(offsets, rank_among(changes, timestamps)) if len(changes) else offsets[0]
    return timestamps + shift


def calendar_slot(local: tf.Tensor) -> tf.Tensor:
    days = local // DAY
    month = (tf.cast(rank_among(_MONTH_STARTS, days), tf.int64) - 1) % CALENDAR["month"]
    weekday = (days + _THURSDAY) % CALENDAR["weekday"]
    return (month * CALENDAR["weekday"] + weekday) * CALENDAR["hour"] + local % DAY // HOUR

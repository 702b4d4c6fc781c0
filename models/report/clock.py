"""DiCycle's figure 3: the score for one user and item as the clock advances (Xie et al.)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fancycle.core.clock import DAY, HOUR
from fancycle.core.config.features import FeaturesConfig
from fancycle.features.records import Columns
from fancycle.features.schema import PADDING_MARK, raw_inputs

HOURS = 7 * 24 + 1
_TIMES = {"clicks": "click_time", "exposures": "exposure_time"}


class Sweep(NamedTuple):
    """`scores` has one an hour. `clicks` counts those of the category in the user's history."""

    category: str
    clicks: int
    scores: np.ndarray


def sweeps(
    requests: Columns, settings: FeaturesConfig, score: Callable[[Columns], np.ndarray]
) -> list[Sweep]:
    """Among padded raw `requests`, the candidate whose category its user clicked most, and one
    whose category they clicked least, though at least once if another such exists."""
    clicks = _category_clicks(requests)
    many = clicks.argmax()
    fewer = (clicks >= 0) & (clicks < clicks.max())
    fewer &= clicks > 0 if (fewer & (clicks > 0)).any() else True
    few = [np.where(fewer, clicks, clicks.max()).argmin()] if fewer.any() else []
    found = []
    for place in (divmod(int(flat), clicks.shape[1]) for flat in (many, *few)):
        scores = score(_advancing(requests, settings, *place))[:, 0]
        found.append(Sweep(str(requests["category_id"][place]), int(clicks[place]), scores))
    return found


def _category_clicks(requests: Columns) -> np.ndarray:
    """`[B, N]`, with -1 for padding."""
    clicked = requests["click_item_id"] != ""
    counts = np.zeros(requests["item_id"].shape, int)
    for column, real in zip(requests["click_category_id"].T, clicked.T, strict=True):
        counts[real] += requests["category_id"][real] == column[real, None]
    return np.where(requests["item_id"] != "", counts, -1)


def _advancing(requests: Columns, settings: FeaturesConfig, row: int, column: int) -> Columns:
    """One candidate's request at each hour. The user does nothing, so their history only ages."""
    inputs = {}
    for name, raw in raw_inputs(settings).items():
        one = requests[name][row : row + 1]
        inputs[name] = (one[:, [column]] if raw.group == "candidates" else one).repeat(HOURS, 0)
    inputs["timestamp"] += np.arange(HOURS) * HOUR
    oldest = inputs["timestamp"][:, None] - settings.lookback_days * DAY
    for group, time in _TIMES.items():
        inputs[PADDING_MARK[group]][inputs[time] < oldest] = "" if group == "clicks" else 0
    return inputs

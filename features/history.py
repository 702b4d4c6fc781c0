"""What a request may know of its user's past. Training and the Ranker both gather it here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fancycle.core.clock import DAY
from fancycle.core.config.features import FeaturesConfig
from fancycle.features.records import Lists, spread

NEVER = 2**62
"""The `click_time` of an exposure without a click."""

_TIME_BITS = 42  # Epoch milliseconds until the year 2109; a user's number takes the bits above.


def clicks_query(impressions: str) -> str:
    """SQL for `Clicks`, in their order, from a subquery of impressions."""
    return f"""
        SELECT user_id, click_time AS time, item_id, category_id
        FROM {impressions} WHERE clicked ORDER BY ALL"""


def exposures_query(impressions: str, settings: FeaturesConfig) -> str:
    """SQL for `Exposures`, in their order: one row per request and category."""
    surface = f"min({settings.surface.column})" if settings.surface else "''"
    return f"""
        SELECT user_id, timestamp AS time, request_id, category_id, {surface} AS surface,
            count(*) AS shown, coalesce(min(click_time), {NEVER}) AS click_time
        FROM {impressions} GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4"""


@dataclass(frozen=True)
class _Events:
    """Columns ordered by user, then time. `user` numbers the users; for one user it is 0."""

    user: np.ndarray | int
    time: np.ndarray

    @cached_property
    def _keys(self) -> np.ndarray:
        return (self.user << _TIME_BITS) + self.time

    def before(
        self, user: np.ndarray | int, timestamp: np.ndarray, lookback_days: int, cap: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each request's count of events strictly before it, and all their row numbers."""
        base = user << _TIME_BITS
        end = self._keys.searchsorted(base + timestamp)
        oldest = self._keys.searchsorted(base + np.maximum(timestamp - lookback_days * DAY, 0))
        counts = np.minimum(end - oldest, cap)
        return counts, spread(end - counts, counts)


@dataclass(frozen=True)
class Clicks(_Events):
    """`time` is the click's own. Text columns may hold strings or codes for them."""

    item_id: np.ndarray
    category_id: np.ndarray


@dataclass(frozen=True)
class Exposures(_Events):
    category_id: np.ndarray
    surface: np.ndarray
    shown: np.ndarray
    click_time: np.ndarray


def gather(
    clicks: Clicks,
    exposures: Exposures,
    user: np.ndarray | int,
    timestamp: np.ndarray,
    settings: FeaturesConfig,
) -> dict[str, Lists]:
    """The "clicks" and "exposures" of requests at `timestamp`, named as in the signature.

    For one request, `column[None]` of each column is the model's input.
    """
    click_counts, hit = clicks.before(user, timestamp, settings.lookback_days, settings.history)
    counts, seen = exposures.before(user, timestamp, settings.lookback_days, settings.exposures)
    known_clicked = exposures.click_time[seen] < np.repeat(timestamp, counts)
    return {
        "clicks": Lists(
            click_counts,
            {
                "click_item_id": clicks.item_id[hit],
                "click_category_id": clicks.category_id[hit],
                "click_time": clicks.time[hit],
            },
        ),
        "exposures": Lists(
            counts,
            {
                "exposure_category_id": exposures.category_id[seen],
                "exposure_surface": exposures.surface[seen],
                "exposure_time": exposures.time[seen],
                "exposure_shown": exposures.shown[seen],
                "exposure_clicked": known_clicked.astype(np.int64),
            },
        ),
    }

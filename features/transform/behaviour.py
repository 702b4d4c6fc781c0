"""A user's recent behaviour in numbers: overall, on this surface, and with a category or item."""

import math

import tensorflow as tf

from fancycle.core.clock import DAY, HOUR
from fancycle.features.layout import Layout
from fancycle.features.transform import habit
from fancycle.features.transform.calendar import local_time
from fancycle.features.transform.groups import Groups, Matches, group, least, total
from fancycle.features.transform.rates import lift, log_count
from fancycle.features.transform.tensors import Tensors

# Outcomes are summed under five weightings: those before today, then four half-lives in hours.
_HALF_LIVES = (math.inf, 0.2, 3.0, 48.0)
_BEFORE_TODAY, _ALL, _MINUTES, _HOURS, _DAYS = range(5)
_MANY_SKIPS = 1.2  # As a `log_count`: about 15.


def hours_before(timestamp: tf.Tensor, times: tf.RaggedTensor) -> tf.Tensor:
    """Subtracted as int64: float32 cannot tell apart times that are a minute from each other."""
    elapsed = tf.gather(timestamp, times.value_rowids()) - times.values
    return tf.cast(tf.maximum(elapsed, 0), tf.float32) / HOUR


class Behaviour:
    """A request that had a click on a category counts as one click and `shown` impressions."""

    def __init__(self, layout: Layout, raw: Tensors, now: tf.Tensor) -> None:
        """`now` is each request's local time."""
        self._layout, self._raw = layout, raw
        self._request, self._requests = raw["exposure_time"].value_rowids(), tf.size(now)
        self.shown = tf.cast(tf.maximum(raw["exposure_shown"].values, 0), tf.float32)
        self.clicked = tf.cast(raw["exposure_clicked"].values > 0, tf.float32)
        self.click_age = hours_before(raw["timestamp"], raw["click_time"])
        self._age = hours_before(raw["timestamp"], raw["exposure_time"])
        midnight = tf.gather(now - now % DAY, self._request)
        then = local_time(raw["exposure_time"].values, layout.timezone)
        self._before_today = tf.cast(then < midnight, tf.float32)
        decays = tf.exp(self._age[:, None] * [-math.log(2) / life for life in _HALF_LIVES])
        weights = tf.concat([self._before_today[:, None], decays], 1)
        self._outcomes = tf.concat(
            [weights * self.shown[:, None], weights * self.clicked[:, None]], 1
        )

    def before_today(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Each user's impressions and clicks up to their last midnight."""
        shown, clicks = (
            tf.math.unsorted_segment_sum(x * self._before_today, self._request, self._requests)
            for x in (self.shown, self.clicked)
        )
        return shown, clicks

    def of_user(self) -> Tensors:
        """`user_statistics` hold no outcome of today. `user_mood` is what today's would change."""
        scopes = [self._request]
        if surface := self._layout.settings.surface:
            current = tf.gather(self._raw[surface.column], self._request)
            scopes.append(
                tf.where(self._raw["exposure_surface"].values == current, self._request, -1)
            )
        latest = tf.math.unsorted_segment_min(self._age, self._request, self._requests)
        statistics, mood = [_recency(latest)[:, None]], []
        for requests in scopes:
            shown, lifts = self._summary(
                tf.math.unsorted_segment_sum(self._outcomes, requests, self._requests)
            )
            settled = lifts[:, _BEFORE_TODAY, None]
            statistics += [shown, settled]
            mood += [lifts[:, _ALL, None] - settled, lifts[:, _MINUTES, None]]
        return {"user_statistics": tf.concat(statistics, 1), "user_mood": tf.concat(mood, 1)}

    def of_candidates(self, categories: Groups) -> tuple[tf.Tensor, tf.Tensor]:
        """How the user has treated each candidate's category and item.

        Returns statistics, and levels from 0 to about 1 to which a response may well be sharp.
        """
        shown, lifts = self._summary(total(self._outcomes, categories))
        latest = habit.latest_clicks(self._age, self.clicked, categories)
        skips = log_count(self._skips_within(latest[:, 0], categories))
        rate = self._layout.click_rate
        rhythm, share = habit.rhythm(self._age, self.shown, self.clicked, categories, rate)
        by_category = [
            shown,
            tf.gather(lifts, [_BEFORE_TODAY, _DAYS], axis=1),
            skips,
            _recency(tf.stack([least(self._age, categories), latest[:, 0]], 1)),
            habit.echoes(latest),
            rhythm,
        ]
        sharp = [skips[:, 1:] / _MANY_SKIPS, habit.recurrence(latest), share]
        statistics, levels = (
            tf.gather(tf.concat(parts, 1), categories.of_candidate)
            for parts in (by_category, sharp)
        )
        items = group(self._raw["item_id"], self._raw["click_item_id"])
        repeat = _recency(least(self.click_age, items))[:, None]
        return tf.concat([statistics, tf.gather(repeat, items.of_candidate)], 1), levels

    def _summary(self, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        shown, clicks = tf.split(totals, 2, axis=1)
        return log_count(shown), lift(clicks, shown, self._layout.click_rate, 1.0)

    def _skips_within(self, since: tf.Tensor, categories: Groups) -> tf.Tensor:
        """Impressions younger than each group's `since`: all of them, and fading over days."""
        rows, numbers = categories.events
        later = tf.gather(self._age, rows) < tf.gather(since, numbers)
        skipped = categories._replace(events=Matches(rows, tf.where(later, numbers, -1)))
        return tf.gather(total(self._outcomes, skipped), [_ALL, _DAYS], axis=1)


def _recency(age: tf.Tensor) -> tf.Tensor:
    """1 for an event just now, falling with the logarithm of its age to 0 for none in a year."""
    year = 365 * 24
    return 1 - tf.math.log1p(tf.minimum(age, year) * 3600) / math.log1p(year * 3600)

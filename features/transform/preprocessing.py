"""Raw requests to ids, buckets, times, fatigue series and statistics."""

from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft

from fancycle.core.clock import DAY
from fancycle.features.layout import BUCKETS_PER_FIELD, CALENDAR, Layout
from fancycle.features.transform import behaviour, calendar, fatigue, rates
from fancycle.features.transform.groups import Groups, group
from fancycle.features.vocabulary import id_columns

Tensors = dict[str, tf.Tensor | tf.RaggedTensor]
_ITEM_PRIOR_CLICKS = 4.0


def make_preprocessing_fn(layout: Layout, vocabularies: Path) -> Callable[[Tensors], Tensors]:
    """Lists come and go as ragged tensors, so padding costs nothing and can change nothing."""

    def preprocessing_fn(raw: Tensors) -> Tensors:
        features = _Features(layout, raw)
        return (
            features.ids(vocabularies)
            | features.times()
            | features.fatigue()
            | features.statistics()
        )

    return preprocessing_fn


def _values(tensor: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
    return tensor.values if isinstance(tensor, tf.RaggedTensor) else tensor


def _like(tensor: tf.Tensor | tf.RaggedTensor, values: tf.Tensor) -> tf.Tensor | tf.RaggedTensor:
    return tensor.with_values(values) if isinstance(tensor, tf.RaggedTensor) else values


class _Features:
    def __init__(self, layout: Layout, raw: Tensors) -> None:
        self.layout, self.raw = layout, raw
        self.local = calendar.local_time(raw["timestamp"], layout.timezone)
        self.slot = calendar.calendar_slot(self.local)
        self.click_age = behaviour.hours_before(raw["timestamp"], raw["click_time"])
        self.shown = tf.cast(tf.maximum(raw["exposure_shown"].values, 0), tf.float32)
        self.clicked = tf.cast(raw["exposure_clicked"].values > 0, tf.float32)
        self.categories = group(
            raw["category_id"], raw["exposure_category_id"], raw["click_category_id"]
        )

    def ids(self, vocabularies: Path) -> Tensors:
        sources = {
            name: {name: column} for name, column in id_columns(self.layout.settings).items()
        }
        sources["item"]["click_item"] = "click_item_id"
        sources["category"]["click_category"] = "click_category_id"
        result = {}
        for vocabulary, columns in sources.items():
            # One look-up for all of a vocabulary's columns, since each would load its own table.
            texts = [_values(self.raw[column]) for column in columns.values()]
            rows = tft.apply_vocabulary(
                tf.concat(texts, 0), str(vocabularies / f"{vocabulary}.txt"), default_value=0
            )
            pieces = tf.split(rows, [tf.size(text) for text in texts])
            for (name, column), piece in zip(columns.items(), pieces, strict=True):
                result[name] = _like(self.raw[column], piece)
        return result

    def times(self) -> Tensors:
        clicks = self.raw["click_time"]
        slots = calendar.calendar_slot(calendar.local_time(clicks.values, self.layout.timezone))
        return {
            "slot": self.slot,
            "click_slot": clicks.with_values(slots),
            "click_age": clicks.with_values(self.click_age),
        }

    def fatigue(self) -> Tensors:
        exposures, _ = self.categories.events
        series = fatigue.fatigue_series(
            self.shown * (1 - self.clicked), exposures, self.categories.size
        )
        amplitude, phase = fatigue.spectrum(series)
        columns = {"series": series, "amplitude": amplitude, "phase": phase}
        return {
            name: self._by_candidate(values, self.categories) for name, values in columns.items()
        }

    def statistics(self) -> Tensors:
        raw, prior = self.raw, self.layout.click_rate
        request, requests = raw["exposure_time"].value_rowids(), tf.size(raw["timestamp"])
        age = behaviour.hours_before(raw["timestamp"], raw["exposure_time"])
        midnight = tf.gather(raw["timestamp"] - self.local % DAY, request)
        today = tf.cast(raw["exposure_time"].values >= midnight, tf.float32)
        outcomes = behaviour.weighted_outcomes(self.shown, self.clicked, age, today)
        overall = tf.math.unsorted_segment_sum(outcomes, request, requests)
        here = overall
        if surface := self.layout.settings.surface:
            same = raw["exposure_surface"].values == tf.gather(raw[surface.column], request)
            here = tf.math.unsorted_segment_sum(outcomes, tf.where(same, request, -1), requests)
        last_shown = tf.math.unsorted_segment_min(age, request, requests)
        last_click = tf.math.unsorted_segment_min(
            self.click_age, raw["click_time"].value_rowids(), requests
        )
        user = [
            behaviour.outcome_statistics(overall, prior),
            behaviour.outcome_statistics(here, prior),
            behaviour.recency(tf.stack([last_shown, last_click], 1)),
        ]

        groups = self.categories
        exposures, clicks = groups.events
        since_click = behaviour.youngest(self.click_age, clicks, groups)
        since_clicked = behaviour.youngest(
            tf.where(self.clicked > 0, age, tf.float32.max), exposures, groups
        )
        after = tf.gather(age, exposures.rows) < tf.gather(since_clicked, exposures.groups)
        run = tf.math.unsorted_segment_sum(
            tf.gather(outcomes[:, 1:5], exposures.rows),
            tf.where(after, exposures.groups, -1),
            groups.size,
        )
        category = tf.concat(
            [
                behaviour.outcome_statistics(behaviour.total(outcomes, exposures, groups), prior),
                rates.log_count(run),
                behaviour.recency(
                    tf.stack([behaviour.youngest(age, exposures, groups), since_click], 1)
                ),
                tf.math.log1p(
                    behaviour.total(behaviour.habit_kernels(self.click_age), clicks, groups)
                ),
            ],
            1,
        )
        items = group(raw["item_id"], raw["click_item_id"])
        repeat = behaviour.recency(behaviour.youngest(self.click_age, items.events[0], items))

        counts = {"user": (overall[:, 0], overall[:, behaviour.HORIZONS])} | {
            name: tuple(
                _count(raw[f"{name}_{count}"].values) for count in ("impressions", "clicks")
            )
            for name in ("item", "category")
        }
        hour = self.slot % CALENDAR["hour"]
        buckets = {"hour": hour, "weekday": self.slot // CALENDAR["hour"] % CALENDAR["weekday"]}
        popularity = []
        for name, (shown, clicked) in counts.items():
            lift = rates.lift(clicked, shown, prior, 1.0 if name == "user" else _ITEM_PRIOR_CLICKS)
            buckets[f"{name}_impressions"] = rates.count_bucket(shown)
            buckets[f"{name}_click_rate"] = rates.lift_bucket(lift)
            if name != "user":
                popularity += [rates.log_count(shown) / 3, lift]
        candidate = [
            tf.gather(category, groups.of_candidate),
            tf.stack([tf.gather(repeat, items.of_candidate), *popularity], 1),
        ]
        return self._buckets(buckets) | {
            "user_statistics": tf.concat(user, 1),
            "statistics": raw["item_id"].with_values(tf.concat(candidate, 1)),
        }

    def _buckets(self, buckets: dict[str, tf.Tensor]) -> Tensors:
        for column, boundaries in self.layout.boundaries.items():
            values = _values(self.raw[column])
            rank = tft.apply_buckets(values, [boundaries])
            buckets[column] = tf.where(tf.math.is_nan(values), tf.zeros_like(rank), rank + 1)
        result, first = {}, 0
        for side, fields in self.layout.bucket_fields.items():
            rows = tf.stack([tf.cast(buckets[field], tf.int64) for field in fields], 1)
            rows += [(first + index) * BUCKETS_PER_FIELD for index in range(len(fields))]
            first += len(fields)
            shape = self.raw["timestamp" if side in ("user", "context") else "item_id"]
            result[f"{side}_buckets"] = _like(shape, rows)
        return result

    def _by_candidate(self, values: tf.Tensor, groups: Groups) -> tf.RaggedTensor:
        return self.raw["item_id"].with_values(tf.gather(values, groups.of_candidate))


def _count(values: tf.Tensor) -> tf.Tensor:
    """A caller's count, with what cannot be one read as 0."""
    return tf.where(tf.math.is_finite(values) & (values > 0), values, 0.0)

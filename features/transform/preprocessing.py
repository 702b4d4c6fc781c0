"""Raw requests to ids, buckets, times, fatigue series and statistics."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_transform as tft

from fancycle.features.layout import BUCKETS_PER_FIELD, CALENDAR, Layout
from fancycle.features.statistics import COUNTED
from fancycle.features.transform import calendar, fatigue, rates
from fancycle.features.transform.behaviour import Behaviour
from fancycle.features.transform.groups import group
from fancycle.features.transform.lookups import Lookups
from fancycle.features.transform.tensors import Tensors, flat, shaped_like
from fancycle.features.vocabulary import id_columns

_PRIOR_CLICKS = {"user": 1.0, "item": 4.0, "category": 4.0}


def make_preprocessing_fn(layout: Layout, lookups: Lookups) -> Callable[[Tensors], Tensors]:
    """Lists come and go as ragged tensors, so padding costs nothing and can change nothing."""

    def preprocessing_fn(raw: Tensors) -> Tensors:
        by_candidate, by_click = raw["item_id"].with_values, raw["click_time"].with_values
        now, then = (
            calendar.local_time(flat(raw[name]), layout.timezone)
            for name in ("timestamp", "click_time")
        )
        slot, past = calendar.calendar_slot(now), Behaviour(layout, raw, now)
        categories = group(raw["category_id"], raw["exposure_category_id"])

        series = fatigue.fatigue_series(
            past.shown * (1 - past.clicked), categories.events, categories.size
        )
        signals = zip(
            ("series", "amplitude", "phase"), (series, *fatigue.spectrum(series)), strict=True
        )

        counts = {"user": past.before_today()} | {
            name: (_count(raw[f"{name}_impressions"]), _count(raw[f"{name}_clicks"]))
            for name in COUNTED
        }
        buckets = {
            "hour": slot % CALENDAR["hour"],
            "weekday": slot // CALENDAR["hour"] % CALENDAR["weekday"],
        }
        popularity = []
        for name, (shown, clicks) in counts.items():
            lift = rates.lift(clicks, shown, layout.click_rate, _PRIOR_CLICKS[name])
            buckets[f"{name}_impressions"] = rates.count_bucket(shown)
            buckets[f"{name}_click_rate"] = rates.lift_bucket(lift)
            popularity += [rates.log_count(shown) / 3, lift] if name in COUNTED else []

        statistics, levels = past.of_candidates(categories)
        return {
            **_ids(layout, raw, lookups),
            **_bucket_rows(layout, raw, buckets),
            "slot": slot,
            "click_slot": by_click(calendar.calendar_slot(then)),
            "click_age": by_click(past.click_age),
            **{
                name: by_candidate(tf.gather(values, categories.of_candidate))
                for name, values in signals
            },
            **past.of_user(),
            "statistics": by_candidate(tf.concat([statistics, tf.stack(popularity, 1)], 1)),
            "levels": by_candidate(levels),
        }

    return preprocessing_fn


def _ids(layout: Layout, raw: Tensors, lookups: Lookups) -> Tensors:
    sources = id_columns(layout.settings) | {
        "click_item": "click_item_id",
        "click_category": "click_category_id",
    }
    return {
        name: lookups.rows(layout.tables[name], raw[column]) for name, column in sources.items()
    }


def _bucket_rows(layout: Layout, raw: Tensors, buckets: Tensors) -> Tensors:
    """Each field's bucket as a row of the table that all share. A missing number has bucket 0."""
    for column, boundaries in layout.boundaries.items():
        values = flat(raw[column])
        rank = tft.apply_buckets(values, [boundaries])
        buckets[column] = tf.where(tf.math.is_nan(values), tf.zeros_like(rank), rank + 1)
    result, first = {}, 0
    for side, fields in layout.bucket_fields.items():
        rows = tf.stack([tf.cast(buckets[field], tf.int64) for field in fields], 1)
        rows += [(first + index) * BUCKETS_PER_FIELD for index in range(len(fields))]
        first += len(fields)
        owner = raw["timestamp" if side in ("user", "context") else "item_id"]
        result[f"{side}_buckets"] = shaped_like(owner, rows)
    return result


def _count(column: tf.RaggedTensor) -> tf.Tensor:
    """A caller's counts, with what cannot be one read as 0."""
    return tf.where(tf.math.is_finite(column.values) & (column.values > 0), column.values, 0.0)

"""The shape of the transformed features: all that a network needs to know of a log."""

from fancycle.core.config.features import FeaturesConfig, Side
from fancycle.core.files import Manifest

SERIES_LENGTH = 32
SPECTRUM_BINS = SERIES_LENGTH // 2 + 1  # The other bins of a real series mirror these.
POSITIONS = 64  # Row 0 is "unknown", which is what ranking uses.
BUCKETS_PER_FIELD = 34
CALENDAR = {"month": 12, "weekday": 7, "hour": 24}
"""A time's slot is its index in an array of this shape."""

BUCKETED = {
    "user": ("user_impressions", "user_click_rate"),
    "context": ("hour", "weekday"),
    "item": ("item_impressions", "item_click_rate"),
    "category": ("category_impressions", "category_click_rate"),
}


class Layout(Manifest):
    """`vocabularies` gives each id table's rows; row 0 is for unknown ids.

    `boundaries` and `click_rate` (the prior of every smoothed rate) are fixed at a cold start.
    """

    settings: FeaturesConfig
    timezone: str
    vocabularies: dict[str, int]
    boundaries: dict[str, tuple[float, ...]]
    click_rate: float

    def text_attributes(self, side: Side) -> list[str]:
        return [a.column for a in self.settings.attributes if a.side == side and not a.numeric]

    @property
    def bucket_fields(self) -> dict[str, tuple[str, ...]]:
        """The fields in each `<group>_buckets` column. In this order they share one table."""
        numeric = [a for a in self.settings.attributes if a.numeric]
        return {
            group: (*fields, *(a.column for a in numeric if a.side == group))
            for group, fields in BUCKETED.items()
        }

    @property
    def table_rows(self) -> dict[str, int]:
        fields = sum(map(len, self.bucket_fields.values()))
        return self.vocabularies | {"buckets": fields * BUCKETS_PER_FIELD}

    @property
    def tables(self) -> dict[str, str]:
        """For each column of row numbers, the table that it points into."""
        return (
            {name: name for name in self.vocabularies}
            | {"click_item": "item", "click_category": "category"}
            | {f"{group}_buckets": "buckets" for group in BUCKETED}
        )

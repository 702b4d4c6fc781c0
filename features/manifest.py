"""What the transform step hands to training."""

from datetime import date
from typing import Literal

from fancycle.core.files import Manifest
from fancycle.features.layout import Layout
from fancycle.features.split import Split


class Shard(Manifest):
    """Transformed requests. Their fatigue labels look ahead, so they lie apart, in `labels`."""

    path: str
    labels: str
    impressions: int


class Features(Manifest):
    """A cold start has the parts "train" and "valid". A warm start has "train", the new days, and
    "revisit": days already trained on whose fatigue labels have since matured.

    `moved_rows` names, for each table that evicted ids, a file with the parent's row for each new
    row (-1 for a new id). Impressions before `labelled_until` have had their fatigue labels.
    """

    path: str
    split: Split
    layout: Layout
    parts: dict[Literal["train", "valid", "revisit", "test"], tuple[Shard, ...]]
    labelled_until: int
    warm: bool
    cold_reason: str | None = None
    moved_rows: dict[str, str]
    rows_read: int
    rows_transformed: int

    @property
    def day(self) -> date:
        return self.split.day

    @property
    def transform(self) -> str:
        return f"{self.path}/transform"

    @property
    def vocabularies(self) -> str:
        return f"{self.path}/vocabularies"

    @property
    def folders(self) -> tuple[str, ...]:
        return (self.path,)

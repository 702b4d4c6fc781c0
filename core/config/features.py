import re
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from fancycle.core.config.section import Section

Side = Literal["user", "item", "context"]
SIDES: tuple[Side, ...] = ("user", "item", "context")


class Attribute(NamedTuple):
    """A column that the config names as a feature."""

    name: str
    side: Side
    numeric: bool

    @property
    def column(self) -> str:
        """Its name in the canonical log and in the serving signature, which must be plain ASCII."""
        words = re.sub(r"[\s.-]+", "_", self.name.strip().lower())
        plain = re.sub(r"[^a-z0-9_]", lambda other: f"x{ord(other[0]):x}", words)
        return f"{self.side}_attribute_{plain}"


class FeaturesConfig(Section):
    """`[features]`: the columns a model may see, and how much of a user's past."""

    user: tuple[str, ...] = Field((), description="Columns that describe the user.")
    item: tuple[str, ...] = Field((), description="Columns that describe the item.")
    context: tuple[str, ...] = Field(
        (),
        description="Columns that describe the request. The first text one is its surface "
        "(a tab or page), for which the default model keeps each user's click rate apart.",
    )
    numeric: tuple[str, ...] = Field((), description="Those of the above that hold numbers.")
    history: int = Field(50, ge=1, le=1000, description="The most clicks that a request sees.")
    exposures: int = Field(
        256, ge=1, le=4096, description="The most (request, category) pairs that a request sees."
    )
    lookback_days: int = Field(
        14, ge=1, le=36500, description="How far back histories and statistics reach."
    )
    fatigue_exposures: int = Field(
        4, ge=1, description="Unclicked impressions in three days that label a user as fatigued."
    )
    min_count: int = Field(
        3, ge=1, description="Impressions that an id needs for an embedding of its own."
    )
    max_ids: int = Field(
        10_000_000, ge=10, le=1_000_000_000, description="The most rows in one embedding table."
    )

    @property
    def surface(self) -> Attribute | None:
        return next((a for a in self.attributes if a.side == "context" and not a.numeric), None)

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return tuple(
            Attribute(name, side, name in self.numeric)
            for side in SIDES
            for name in getattr(self, side)
        )

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        columns = [attribute.column for attribute in self.attributes]
        if len(set(columns)) < len(columns):
            raise ValueError("a column is listed twice; keep one")
        if stray := set(self.numeric) - {attribute.name for attribute in self.attributes}:
            raise ValueError(f"numeric names {sorted(stray)}; list them in user, item or context")
        return self


class SplitConfig(Section):
    """`[split]`: what is held out to choose the step count and to gate."""

    by: Literal["day", "time", "last-item"] = Field(
        "day", description="Hold out the last days, the last share of time, or users' last items."
    )
    holdout: float = Field(
        0.1, gt=0, le=0.4, description="By time: the share that gates, and the share before it."
    )


class BeamConfig(Section):
    """`[beam]`: what runs the feature shards."""

    runner: str = Field("FnApiRunner", description="A Beam runner's name or dotted path.")
    options: tuple[str, ...] = Field((), description="Beam's pipeline options, as flags.")
    shard_rows: int = Field(
        500_000, ge=100, le=2_000_000, description="Impressions in a shard, which bounds memory."
    )

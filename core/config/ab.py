from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from fancycle.core.config.section import Section

Metric = Literal["PCTR", "IPV", "LCEN", "LCCN"]
METRICS: tuple[Metric, ...] = ("PCTR", "IPV", "LCEN", "LCCN")


class Arm(Section):
    """`[ab.arms.NAME]`: the model and label that serve an arm, and its share of users."""

    model: str | None = Field(
        None, description="The model that ranks for this arm; by default the live one."
    )
    label: str = Field("stable", description="The model's version label: stable or canary.")
    weight: float = Field(
        1.0,
        ge=0,
        allow_inf_nan=False,
        description="The arm's share of users, relative to the other arms' weights.",
    )


class AbConfig(Section):
    """`[ab]`: the experiment's arms, and how its report decides."""

    salt: str = Field(
        "fancycle", description="Seeds the split of users; change it for each new experiment."
    )
    arms: dict[str, Arm] = Field(
        {}, description="The arms by name; without them a report expects an even split."
    )
    control: str | None = Field(
        None, description="The arm that the others are compared with; by default `control`."
    )
    start: date | None = Field(
        None, description="The experiment's first day; by default the day the arms appear."
    )
    horizon_days: int | None = Field(
        None,
        ge=1,
        le=366,
        description="The experiment's length, fixed before it starts, after which days are left "
        "out; by default the horizon is 14 days and no day is left out.",
    )
    planned_users: int | None = Field(
        None,
        ge=2,
        description="The users expected in all arms by the horizon, which tunes the daily "
        "intervals; by default the first day's users times the root of the horizon.",
    )
    primary: Metric = Field("PCTR", description="The metric that must improve for an arm to ship.")
    guardrails: tuple[Metric, ...] = Field(
        METRICS, description="The metrics, besides the primary, whose clear fall stops an arm."
    )
    alpha: float = Field(0.05, ge=0.0001, le=0.2, description="The false-positive rate.")
    power: float = Field(
        0.8, ge=0.5, le=0.99, description="The power behind detectable effects and plans."
    )
    cuped_days: int = Field(
        14,
        ge=0,
        description="The days before the start that serve CUPED and segments; 0 turns both off.",
    )
    curve_impressions: int = Field(
        2_000_000,
        ge=1000,
        description="Past this many impressions, the curves by day and by skips use a sample of "
        "users of about this size.",
    )
    simulated: bool = Field(False, description="Label reports as made from simulated users.")

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.arms and not any(arm.weight for arm in self.arms.values()):
            raise ValueError("every arm has weight 0; give at least one a positive weight")
        return self

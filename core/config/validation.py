from typing import Self

from pydantic import Field, model_validator

from fancycle.core.config.section import Section


class ValidationConfig(Section):
    """`[validation]`: what a day of the log must look like. Drift warns halfway to each limit."""

    min_click_rate: float = Field(0.0001, ge=0, le=1, description="A day's lowest click rate.")
    max_click_rate: float = Field(0.95, ge=0, le=1, description="A day's highest click rate.")
    max_uncategorised: float = Field(
        0.9, ge=0, le=1, description="The largest share of impressions with no category."
    )
    max_silent: float = Field(
        0.2,
        ge=0,
        le=1,
        description="The largest share of a usual day's traffic that may fall in silent hours.",
    )
    min_volume: float = Field(
        0.6, ge=0, le=1, description="The fewest impressions, as a multiple of the usual number."
    )
    max_volume: float = Field(
        3.0, ge=1, description="The most impressions, as a multiple of the usual number."
    )
    max_click_rate_change: float = Field(
        1.6, ge=1, description="The factor by which the click rate may differ from the usual one."
    )
    max_unknown_ids: float = Field(
        0.6,
        ge=0,
        le=1,
        description="How much of the usual share of known users, or items, may turn unknown.",
    )
    max_category_shift: float = Field(
        0.35,
        ge=0,
        le=1,
        description="The share of impressions that may move between categories.",
    )

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_click_rate > self.max_click_rate:
            raise ValueError("min_click_rate is above max_click_rate")
        return self

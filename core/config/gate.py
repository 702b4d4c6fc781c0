from pydantic import Field

from fancycle.core.config.section import Section


class GateConfig(Section):
    """`[gate]`: what a model must show before it is pushed."""

    min_auc: float = Field(
        0.55,
        ge=0.5,
        le=1,
        description="The lowest AUC that passes; it must also lie clear of 0.5 given its error.",
    )
    min_clicks: int = Field(
        50, ge=1, description="The fewest clicks on the gate day that a model can be judged by."
    )
    max_miscalibration: float = Field(
        1.5,
        gt=1,
        description="The factor by which predicted clicks may exceed, or fall short of, real ones.",
    )
    max_loss: float = Field(
        0.005,
        ge=0,
        le=1,
        description="The AUC that successive models may lose to their champions in all.",
    )
    margin: float = Field(
        0.02,
        ge=0,
        le=1,
        description="The loss of AUC to the champion that must be ruled out with 95% confidence.",
    )

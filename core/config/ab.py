from pydantic import NonNegativeFloat

from fancycle.core.config.section import Section


class Arm(Section):
    """`[ab.arms.NAME]`: the model and label that serve an arm, and its share of users."""

    model: str | None = None
    label: str = "stable"
    weight: NonNegativeFloat = 1.0


class AbConfig(Section):
    """`[ab]`: the experiment's arms, and how its report decides."""

    salt: str = "fancycle"
    arms: dict[str, Arm] = {}

from typing import Literal

from fancycle.core.config.section import Section


class TrainingConfig(Section):
    """`[training]`: the network and how it is fitted."""

    model: str = "fancycle"
    seed: int = 0
    backend: Literal["tensorflow", "jax"] = "tensorflow"
    warm_start: bool = True
    gpus: int = 0
    max_epochs: int = 10

"""What a network must provide: one method, from inputs to logits."""

from typing import NamedTuple

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.dense import Block, Tensor
from fancycle.models.networks.inputs import Inputs

FIELD_SIZE = 8


class Logits(NamedTuple):
    """`[B, N, 1]` each. A network that gives `fatigue` is also trained on the fatigue labels.

    `training_bias`, `[B, 1]`, is added to `click` in training only.
    """

    click: Tensor
    fatigue: Tensor | None = None
    training_bias: Tensor | None = None


class Network(Block):
    """Subclasses make their layers in `__init__` and implement `call`.

    Embedding tables are held apart, so that they can grow and be updated row by row. Layers must
    hold no state but their trainable weights.
    """

    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__()
        self.settings = settings
        self.size = settings.item_size + settings.category_size

    def embedding_size(self, table: str) -> int:
        sizes = {"item": self.settings.item_size, "category": self.settings.category_size}
        return sizes.get(table, FIELD_SIZE)

    def call(self, inputs: Inputs) -> Logits:
        raise NotImplementedError

"""A network of your own: DIN's attention, with the skips of the candidate's category beside it.

PYTHONPATH=examples fancycle compare --models own_model:SkipAware,din
"""

from keras import ops

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.attention import TargetAttention
from fancycle.models.layers.dense import MLP
from fancycle.models.networks.base import Logits, Network
from fancycle.models.networks.inputs import Inputs


class SkipAware(Network):
    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)
        self.attention = TargetAttention()
        self.head = MLP((*settings.hidden, 1))

    def call(self, inputs: Inputs) -> Logits:
        interest = self.attention(inputs.target, inputs.clicks, inputs.valid)  # [B, N, d]
        skips = ops.log1p(inputs["series"])  # [B, N, 32]
        return Logits(self.head([inputs.user, inputs.context, inputs.item, interest, skips]))

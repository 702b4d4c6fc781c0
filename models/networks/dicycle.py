"""DiCycle: Denoising Time Cycle Modeling (Xie et al., figure 2)."""

from keras import ops

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.attention import TargetAttention
from fancycle.models.layers.cycle import GatedFilterUnit, TimeCycleModule
from fancycle.models.layers.dense import MLP
from fancycle.models.layers.time import TimeEncodingUnit
from fancycle.models.networks.base import Logits, Network
from fancycle.models.networks.inputs import Inputs


class DiCycle(Network):
    def __init__(self, settings: TrainingConfig, *, cycle: bool = True, **encodings: bool) -> None:
        super().__init__(settings)
        self.time_encoding = TimeEncodingUnit(self.size, **encodings)
        self.user_interest = TargetAttention()
        self.gated_filter = GatedFilterUnit(settings.gate_threshold)
        self.time_cycle = TimeCycleModule(self.size) if cycle else None
        self.head = MLP((*settings.hidden, 1))

    def call(self, inputs: Inputs) -> Logits:
        target, clicks, valid = inputs.target, inputs.clicks, inputs.valid
        now, then = self.time_encoding(inputs["slot"], inputs["click_slot"], inputs["click_age"])
        parts = [self.user_interest(target + ops.expand_dims(now, 1), clicks + then, valid)]
        if self.time_cycle:
            parts.append(self.time_cycle(now, then, self.gated_filter(target, clicks), valid))
        return Logits(self.head([inputs.user, inputs.context, inputs.item, *parts]))

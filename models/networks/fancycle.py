"""The default model."""

import numpy as np
from keras import ops

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.attention import TargetAttention
from fancycle.models.layers.cycle import GatedFilterUnit, TimeCycleModule
from fancycle.models.layers.dense import MLP, Linear
from fancycle.models.layers.fatigue import FatigueRepresentationModule
from fancycle.models.layers.time import TimeEncodingUnit
from fancycle.models.networks.base import Logits, Network
from fancycle.models.networks.inputs import Inputs

X = {}


class Fancycle(Network):
    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)
        self.time_encoding = TimeEncodingUnit(self.size) if X.get("cycle") else None
        self.gated_filter = GatedFilterUnit(settings.gate_threshold)
        self.time_cycle = TimeCycleModule(self.size)
        self.interest = TargetAttention()
        self.frm = FatigueRepresentationModule()
        self.head = MLP((*settings.hidden, 1))
        self.wide = Linear(1, scale=0.0)
        self.fatigue_head = MLP((32, 8, 1))

    def call(self, inputs: Inputs) -> Logits:
        us, cs = inputs["user_statistics"], inputs["statistics"]
        if "us" in X:
            us = ops.take(us, np.array(X["us"]), axis=-1)
        if "cs" in X:
            cs = ops.take(cs, np.array(X["cs"]), axis=-1)
        user = [inputs.embedded(c) for c in inputs.layout.text_attributes("user")]
        if X.get("uid"):
            user.append(inputs.embedded("user"))
        parts = [*user, inputs.context, inputs.item, us, cs]
        fat = None
        if X.get("din"):
            parts.append(self.interest(inputs.target, inputs.clicks, inputs.valid))
        if X.get("cycle"):
            now, then = self.time_encoding(
                inputs["slot"], inputs["click_slot"], inputs["click_age"]
            )
            parts.append(
                self.time_cycle(
                    now, then, self.gated_filter(inputs.target, inputs.clicks), inputs.valid
                )
            )
        if X.get("frm"):
            f = self.frm(
                [inputs["amplitude"], inputs["phase"]],
                inputs.category,
                inputs.embedded("user_buckets"),
            )
            parts.append(f)
            fat = self.fatigue_head(f)
        y = self.head(parts)
        if X.get("wide"):
            y = y + self.wide([us, cs])
        return Logits(y, fat)

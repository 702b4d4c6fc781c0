"""FAN: Fatigue-Aware Network (Li et al., figure 1)."""

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.dense import MLP
from fancycle.models.layers.fatigue import FatigueRepresentationModule
from fancycle.models.layers.interest import UserInterestModule
from fancycle.models.networks.base import Logits, Network
from fancycle.models.networks.inputs import Inputs


class FAN(Network):
    def __init__(self, settings: TrainingConfig, *, frm: bool = True, **parts: bool) -> None:
        super().__init__(settings)
        self.uim = UserInterestModule(
            settings.attention_size, settings.attention_heads, settings.hidden
        )
        self.frm = FatigueRepresentationModule(**parts) if frm else None
        self.click_head = MLP((32, 1))
        self.fatigue_head = MLP((32, 8, 1)) if frm else None

    def call(self, inputs: Inputs) -> Logits:
        interest = self.uim(inputs.user, inputs.context, inputs.item, inputs.clicks, inputs.valid)
        if not (self.frm and self.fatigue_head):
            return Logits(self.click_head(interest))
        signal = [inputs["amplitude"], inputs["phase"]] if self.frm.tftn else [inputs["series"]]
        fatigue = self.frm(signal, inputs.category, inputs.embedded("user_buckets"))
        return Logits(self.click_head([*interest, fatigue]), self.fatigue_head(fatigue))

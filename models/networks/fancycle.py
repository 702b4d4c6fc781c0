"""The default model: FAN's fatigue module and DiCycle's time cycles, beside user statistics."""

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.attention import TargetAttention
from fancycle.models.layers.cycle import GatedFilterUnit, TimeCycleModule
from fancycle.models.layers.dense import MLP, Linear
from fancycle.models.layers.fatigue import FatigueRepresentationModule
from fancycle.models.layers.numbers import Patience, PeakHours, ramps
from fancycle.models.layers.time import TimeEncodingUnit
from fancycle.models.networks.base import Logits, Network
from fancycle.models.networks.inputs import Inputs

_CROSS_SIZE = 32
_STATISTICS_SCALE = 2.0
_LINEAR_PACE = 5.0  # Linear terms must be learnt before the rest of the network imitates them.


class Fancycle(Network):
    """A user who skips everything today is not tired of any one category.

    So training gives today's mood a bias of its own, as it does position, and the other inputs are
    left to explain what differs between candidates. Scoring leaves both biases out.
    """

    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)
        self.interest = TargetAttention()
        self.time_encoding = TimeEncodingUnit(self.size)
        self.gated_filter = GatedFilterUnit(settings.gate_threshold)
        self.time_cycle = TimeCycleModule(self.size)
        self.frm = FatigueRepresentationModule()
        self.cross_request, self.cross_candidate = Linear(_CROSS_SIZE), Linear(_CROSS_SIZE)
        self.peak_hours, self.patience = PeakHours(), Patience()
        self.deep = MLP((*settings.hidden, 1))
        self.wide = Linear(1, scale=0.0)
        self.mood = Linear(1, bias=None, scale=0.0)
        self.fatigue_head = MLP((32, 8, 1))

    def call(self, inputs: Inputs) -> Logits:
        target, clicks, valid = inputs.target, inputs.clicks, inputs.valid
        request = [inputs.user, inputs.context, inputs["user_statistics"]]
        category, rising = inputs.embedded("category"), ramps(inputs["levels"])
        numbers = [
            _STATISTICS_SCALE * inputs["statistics"],
            rising,
            self.patience(category, rising),
            self.peak_hours(category, inputs["slot"]),
        ]
        candidate = [inputs.item, *numbers]
        cross = self.cross_request(request)[:, None] * self.cross_candidate(candidate)

        interest = self.interest(target, clicks, valid)
        now, then = self.time_encoding(inputs["slot"], inputs["click_slot"], inputs["click_age"])
        cycle = self.time_cycle(now, then, self.gated_filter(target, clicks), valid)
        spectrum = [inputs["amplitude"], inputs["phase"]]
        fatigue = self.frm(spectrum, inputs.category, inputs.embedded("user_buckets"))

        deep = self.deep([*request, *candidate, cross, interest, cycle, fatigue])
        wide = _LINEAR_PACE * self.wide([inputs["user_statistics"], *numbers])
        mood = _LINEAR_PACE * self.mood(inputs["user_mood"])
        return Logits(deep + wide, self.fatigue_head(fatigue), training_bias=mood)

"""FAN's Fatigue Representation Module (Li et al., section 2.3)."""

from keras import ops

from fancycle.features.layout import SERIES_LENGTH
from fancycle.models.layers.dense import MLP, Block, Tensor

_TOWER = (64, SERIES_LENGTH)
_AMPLITUDE_SCALE = 1 / 8  # Brings sums of counts near the phases' range.


class TimeFrequencyTransformationNet(Block):
    """F = MLP_A(A) * MLP_phi(phi), equation 2, from bins 0 to 16 of the 32-point FFT.

    The other 15 bins mirror those, so weights on them would add nothing to a dense layer.
    """

    def __init__(self) -> None:
        super().__init__()
        self.of_amplitude, self.of_phase = MLP(_TOWER), MLP(_TOWER, last_bias=1.0)

    def call(self, amplitude: Tensor, phase: Tensor) -> Tensor:
        return self.of_amplitude(amplitude * _AMPLITUDE_SCALE) * self.of_phase(
            phase * _AMPLITUDE_SCALE
        )


class CategoryModulationNet(Block):
    """F_c = MLP_b(e_c) - MLP_alpha(e_c) * F, equations 3 and 4."""

    def __init__(self) -> None:
        super().__init__()
        self.upper_bound, self.patience = MLP(_TOWER), MLP(_TOWER, last_bias=1.0)

    def call(self, fatigue: Tensor, category: Tensor) -> Tensor:
        return self.upper_bound(category) - self.patience(category) * fatigue


class UserConfidenceNet(Block):
    """F_uc = MLP_u(e_a) * F_c, equation 5. Activeness is `[B, x]`: one gate a request."""

    def __init__(self) -> None:
        super().__init__()
        self.confidence = MLP((128, SERIES_LENGTH), last_bias=1.0)

    def call(self, fatigue: Tensor, activeness: Tensor) -> Tensor:
        return ops.expand_dims(self.confidence(activeness), 1) * fatigue


class FatigueRepresentationModule(Block):
    """TFTN, then CMN, then UCN, giving `[B, N, 32]`. Without TFTN the series itself is F."""

    def __init__(self, *, tftn: bool = True, cmn: bool = True, ucn: bool = True) -> None:
        super().__init__()
        self.tftn = TimeFrequencyTransformationNet() if tftn else None
        self.cmn = CategoryModulationNet() if cmn else None
        self.ucn = UserConfidenceNet() if ucn else None

    def call(self, signal: list[Tensor], category: Tensor, activeness: Tensor) -> Tensor:
        """`signal` is [amplitude, phase], or [series] without TFTN."""
        fatigue = self.tftn(*signal) if self.tftn else signal[0]
        if self.cmn:
            fatigue = self.cmn(fatigue, category)
        return self.ucn(fatigue, activeness) if self.ucn else fatigue

"""What the gate found, readable without NumPy."""

import math

from fancycle.core.files import Manifest


class Quality(Manifest):
    """One model's metrics on the gate's rows."""

    impressions: int
    clicks: int
    auc: float
    gauc: float
    log_loss: float
    calibration: float

    @property
    def summary(self) -> str:
        return (
            f"AUC {self.auc:.4f}, GAUC {self.gauc:.4f}, log loss {self.log_loss:.4f} "
            f"and calibration {self.calibration:.2f} on {self.impressions:,} impressions"
        )


class Verdict(Manifest):
    """Each refusal gives the value, the threshold and what to do. Having none is a pass."""

    quality: Quality
    champion: Quality | None = None
    difference: tuple[float, float, float] | None = None  # AUC gained: estimate, low, high.
    deficit: float = 0
    refusals: tuple[str, ...] = ()

    @property
    def figures(self) -> dict[str, float]:
        """Every finite metric by name. JSON, and so Kubeflow, has no NaN."""
        figures = dict(self.quality) | {f"champion_{k}": v for k, v in self.champion or ()}
        if self.difference:
            figures |= zip(("gain", "gain_low", "gain_high"), self.difference, strict=True)
        return {name: value for name, value in figures.items() if math.isfinite(value)}

    @property
    def summary(self) -> str:
        text = self.quality.summary
        if self.difference:
            estimate, low, high = self.difference
            text += f"; AUC {estimate:+.4f} ({low:+.4f} to {high:+.4f}) against the champion"
        return text

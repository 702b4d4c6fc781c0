"""What training hands to export, the gate and tomorrow's warm start."""

from fancycle.core.config.training import TrainingConfig
from fancycle.core.files import Manifest
from fancycle.features.manifest import Features
from fancycle.models.catalogue import source_of

WEIGHTS_FILE = "state.npz"
_SHAPING_KEYS = (
    "model", "network", "item_size", "category_size", "attention_size", "attention_heads",
    "hidden", "gate_threshold", "optimizer",
)  # fmt: skip


class CurvePoint(Manifest):
    """`loss` is the mean click loss since the last point. Only a cold start has validation."""

    step: int
    loss: float
    valid_auc: float | None = None
    valid_log_loss: float | None = None


class Trained(Manifest):
    """`steps` counts those of its parents too; `rows_trained` and `seconds` are this run's."""

    path: str
    source: str
    features: Features
    settings: TrainingConfig
    batch_size: int
    steps: int
    rows_trained: int
    seconds: float
    curve: tuple[CurvePoint, ...]

    @property
    def weights(self) -> str:
        return f"{self.path}/{WEIGHTS_FILE}"

    @property
    def trained_until(self) -> int:
        return self.features.split.valid.end


def cold_reason(parent: Trained, settings: TrainingConfig) -> str | None:
    """Why `settings` cannot continue from `parent`'s weights, if so."""
    changed = [k for k in _SHAPING_KEYS if getattr(parent.settings, k) != getattr(settings, k)]
    if not changed and parent.source != source_of(settings):
        return "the network's code changed"
    return f"the config changed [training] {', '.join(changed)}" if changed else None

"""What a caller must know of an exported model, readable without TensorFlow."""

from pathlib import Path

from fancycle.core.config.features import FeaturesConfig
from fancycle.core.files import Manifest

INFO_FILE = "assets.extra/fancycle.json"
WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


class ModelInfo(Manifest):
    """`known_scores` has, for each warm-up request, the trained network's scores, flattened."""

    features: FeaturesConfig
    timezone: str
    has_fatigue: bool
    trained_until: int
    known_scores: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, folder: Path) -> "ModelInfo":
        return cls.read(folder / INFO_FILE)

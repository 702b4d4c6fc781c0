from pathlib import Path

from pydantic import Field

from fancycle.core.config.ab import AbConfig
from fancycle.core.config.alerts import AlertsConfig
from fancycle.core.config.data import DataConfig
from fancycle.core.config.features import BeamConfig, FeaturesConfig, SplitConfig
from fancycle.core.config.gate import GateConfig
from fancycle.core.config.kubeflow import KubeflowConfig
from fancycle.core.config.registry import RegistryConfig
from fancycle.core.config.section import Section
from fancycle.core.config.serving import ServingConfig
from fancycle.core.config.training import TrainingConfig
from fancycle.core.config.validation import ValidationConfig


class Config(Section):
    """All of `fancycle.toml`."""

    workspace: Path = Field(Path("workspace"), description="The folder for all that is written.")
    data: DataConfig = DataConfig()
    validation: ValidationConfig = ValidationConfig()
    features: FeaturesConfig = FeaturesConfig()
    split: SplitConfig = SplitConfig()
    beam: BeamConfig = BeamConfig()
    training: TrainingConfig = TrainingConfig()
    gate: GateConfig = GateConfig()
    registry: RegistryConfig = RegistryConfig()
    alerts: AlertsConfig = AlertsConfig()
    kubeflow: KubeflowConfig = KubeflowConfig()
    serving: ServingConfig = ServingConfig()
    ab: AbConfig = AbConfig()

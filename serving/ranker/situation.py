"""What the Ranker follows in the workspace: the catalogue, and which models are live."""

from fancycle.core.clock import start_of
from fancycle.core.config import Config
from fancycle.core.config.features import Attribute
from fancycle.core.workspace import Workspace
from fancycle.experiments.assignment import assign
from fancycle.features.catalogue import Catalogue, latest_catalogue
from fancycle.serving.guard import CallError
from fancycle.serving.ranker.lookup import Lookup
from fancycle.serving.ranker.scorer import Scorer
from fancycle.serving.registry import Registry, served_name
from fancycle.serving.state import feature_settings
from fancycle.serving.store.timeline import Caps
from fancycle.serving.telemetry import Telemetry


class Situation:
    """Polling threads replace its attributes whole, and calls read them without a lock."""

    def __init__(self, config: Config, scorer: Scorer, telemetry: Telemetry) -> None:
        self._config, self._scorer, self._telemetry = config, scorer, telemetry
        self._workspace = Workspace.open(config.workspace)
        self._named = "model" in config.training.model_fields_set or bool(config.registry.name)
        self._catalogue: Catalogue | None = None
        self._registry: Registry | None = None
        self.model = served_name(config)
        self.lookup = Lookup()
        self.caps = Caps.covering(config.features)
        self.context: dict[str, Attribute] = {}

    def route(self, user_id: str) -> tuple[str, str, str]:
        """The user's arm, and the model and label that serve it."""
        if name := assign(user_id, self._config.ab):
            arm = self._config.ab.arms[name]
            return name, arm.model or self.model, arm.label
        return "", self.model, "stable"

    def follow_catalogue(self) -> None:
        catalogue = latest_catalogue(self._workspace)
        if catalogue and catalogue != self._catalogue:
            self.lookup, self._catalogue = Lookup(self._workspace / catalogue.path), catalogue
            midnight = start_of(catalogue.day, self._config.data.timezone)
            self._telemetry.catalogue_time.set(midnight / 1000)

    def follow_registry(self) -> None:
        registry = Registry.read(self._workspace)
        if registry != self._registry:
            settings = feature_settings(self._config, registry)
            attributes = [a for each in reversed(settings) for a in each.attributes]
            self.context = {a.name: a for a in attributes if a.side == "context"}
            self.caps = Caps.covering(*settings)
        live = None if self._named else registry.live()
        if (
            live
            and live.model != self.model
            and (self._ready(live.model) or not self._ready(self.model))
        ):
            self.model = live.model
        self._registry = registry

    def _ready(self, model: str) -> bool:
        try:
            self._scorer.version(model, "stable")
        except CallError:
            return False
        return True

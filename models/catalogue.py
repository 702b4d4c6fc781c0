"""The models by name. An ablation is a network with a part switched off."""

import difflib
import importlib.util
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fancycle.core.config.training import TrainingConfig
from fancycle.core.errors import InputError
from fancycle.core.files import digest

if TYPE_CHECKING:
    from fancycle.models.networks.base import Network

_REVISION = 1  # Raise it when a built-in network can no longer load its old weights.


class Spec(NamedTuple):
    network: str
    without: tuple[str, ...] = ()


def _built_in(path: str, *without: str) -> Spec:
    return Spec(f"fancycle.models.networks.{path}", without)


MODELS = {
    "fancycle": _built_in("fancycle:Fancycle"),
    "fan": _built_in("fan:FAN"),
    "uim": _built_in("fan:FAN", "frm"),
    "fan-no-tftn": _built_in("fan:FAN", "tftn"),
    "fan-no-cmn": _built_in("fan:FAN", "cmn"),
    "fan-no-ucn": _built_in("fan:FAN", "ucn"),
    "dicycle": _built_in("dicycle:DiCycle"),
    "dicycle-no-absolute": _built_in("dicycle:DiCycle", "absolute"),
    "dicycle-no-relative": _built_in("dicycle:DiCycle", "relative"),
    "dicycle-no-cycle": _built_in("dicycle:DiCycle", "cycle"),
    "din": _built_in("baselines:DIN"),
    "dnn": _built_in("baselines:DNN"),
    "lr": _built_in("baselines:LogisticRegression"),
    "sasrec": _built_in("baselines:SASRec"),
    "gru4rec": _built_in("baselines:GRU4Rec"),
}


def spec_of(settings: TrainingConfig) -> Spec:
    """Imports nothing, so a wrong name fails at once."""
    if settings.network:
        return Spec(settings.network)
    if settings.model not in MODELS:
        near = difflib.get_close_matches(settings.model, MODELS, n=1)
        hint = f"Did you mean {near[0]!r}? " if near else ""
        raise InputError(
            f"There is no model {settings.model!r}. {hint}Choose from {', '.join(MODELS)}."
        )
    return MODELS[settings.model]


def source_of(settings: TrainingConfig) -> str:
    """A key for the network's code. Editing one's own network must void its weights."""
    spec = spec_of(settings)
    if not settings.network:
        return digest(spec, _REVISION)
    with _finding(settings.network):
        found = importlib.util.find_spec(settings.network.partition(":")[0])
        if not (found and found.origin):
            raise ImportError("there is no such module")
    return digest(Path(found.origin).read_text(encoding="utf-8"))


def create_network(settings: TrainingConfig) -> "Network":
    from fancycle.models.networks.base import Network

    spec = spec_of(settings)
    with _finding(spec.network):
        network = pkgutil.resolve_name(spec.network)
        if not (isinstance(network, type) and issubclass(network, Network)):
            raise ValueError("it is not a subclass of Network")
    return network(settings, **dict.fromkeys(spec.without, False))


@contextmanager
def _finding(network: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot load the network {network!r}: {error}. Write `network` under [training] "
            "as module:Class, and install the module or put its folder on PYTHONPATH."
        ) from error

"""A model, its feed and its learner, put together on the backend that Keras was imported with."""

import importlib
from typing import Any, NamedTuple

import keras
import numpy as np

from fancycle.core.config.training import TrainingConfig
from fancycle.core.errors import InputError
from fancycle.core.workspace import Workspace
from fancycle.features.manifest import Features
from fancycle.features.records import read_first_request
from fancycle.models.backends import Learner
from fancycle.models.batches import Batcher, whole
from fancycle.models.feed import Feed
from fancycle.models.manifest import Trained
from fancycle.models.model import Model
from fancycle.models.state import continued_state, first_state, load_state

_STEPS_PER_PASS = 300  # Unless told, batches are sized to give a pass about this many steps.
_BATCH_SIZES = (256, 2048)


class Learning(NamedTuple):
    model: Model
    feed: Feed
    learner: Learner


def prepare(
    workspace: Workspace,
    features: Features,
    settings: TrainingConfig,
    parent: Trained | None = None,
) -> Learning:
    """Ready to train from scratch, or from `parent`'s weights."""
    backend = importlib.import_module(f"fancycle.models.backends.{keras.backend.backend()}")
    devices = _devices(backend, settings)
    example = whole(read_first_request(workspace / features.parts["train"][0].path))
    model = Model(settings, features.layout, example)
    if parent:
        moved = {name: np.load(workspace / path) for name, path in features.moved_rows.items()}
        state = continued_state(model, load_state(workspace / parent.weights), moved)
    else:
        state = first_state(model)
    size = settings.batch_size or (parent.batch_size if parent else _batch_size(features))
    feed = Feed(workspace, model, Batcher(size, features.layout.settings.history, len(devices)))
    return Learning(model, feed, backend.Learner(model, state, devices))


def _devices(backend: Any, settings: TrainingConfig) -> list[Any]:
    found = backend.devices("gpu")
    if len(found) < settings.gpus:
        raise InputError(
            f"Training asks for {settings.gpus} GPUs, and {settings.backend} sees {len(found)}. "
            "Run it on a GPU node with the GPU image, or set `gpus = 0` under [training]."
        )
    return found[: settings.gpus or 1] or backend.devices("cpu")


def _batch_size(features: Features) -> int:
    impressions = sum(shard.impressions for shard in features.parts["train"])
    return int(np.clip(2 ** np.round(np.log2(impressions / _STEPS_PER_PASS)), *_BATCH_SIZES))

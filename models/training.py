"""The train step."""

import importlib.util
import os
import shutil
import sys
import time

from fancycle.core.config.training import TrainingConfig
from fancycle.core.errors import InputError
from fancycle.core.files import digest, staged_folder
from fancycle.core.workspace import Workspace
from fancycle.features.manifest import Features
from fancycle.models.catalogue import source_of
from fancycle.models.manifest import WEIGHTS_FILE, Trained

_MANIFEST = "trained.json"


def use_backend(backend: str) -> None:
    """Keras fixes its backend at import, so this comes first in a process."""
    if not importlib.util.find_spec(backend):
        raise InputError(
            f"The backend {backend} is not installed. Install fancycle with its extra [{backend}]."
        )
    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = backend
    elif (loaded := sys.modules["keras"].backend.backend()) != backend:
        raise InputError(
            f"This process has loaded Keras on {loaded}. Use {backend} in a new process."
        )


def train(
    workspace: Workspace,
    features: Features,
    settings: TrainingConfig,
    parent: Trained | None = None,
) -> Trained:
    """From `parent` if `features` are warm, else from scratch. Equal inputs train once."""
    parent = parent if features.warm else None
    inputs = digest(features.path, settings, source_of(settings), parent and parent.path)
    key = f"{features.day}-{inputs}"
    path, checkpoints = f"models/{key}", workspace / "checkpoints" / key
    if not (workspace / path).exists():
        use_backend(settings.backend)
        from fancycle.models.fitting import Fitting
        from fancycle.models.learning import prepare
        from fancycle.models.state import save_state

        start = time.perf_counter()
        model, feed, learner = prepare(workspace, features, settings, parent)
        fitting = Fitting(learner, feed, settings.seed, parent.steps if parent else 0, checkpoints)
        state = fitting.run(features, settings.max_epochs, model.has_fatigue)
        with staged_folder(workspace / path) as folder:
            save_state(state, folder / WEIGHTS_FILE)
            Trained(
                path=path,
                source=source_of(settings),
                features=features,
                settings=settings,
                batch_size=feed.batcher.impressions,
                steps=int(state.step),
                rows_trained=fitting.progress.rows,
                seconds=time.perf_counter() - start,
                curve=tuple(fitting.progress.curve),
            ).write(folder / _MANIFEST)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return Trained.read(workspace / path / _MANIFEST)

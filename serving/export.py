"""A trained model as a SavedModel of plain TensorFlow ops, with its transform inside."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from fancycle.core.files import staged_folder
from fancycle.core.workspace import Workspace
from fancycle.features.transform.graph import SavedTransform
from fancycle.features.transform.lookups import Lookups
from fancycle.features.transform.preprocessing import make_preprocessing_fn
from fancycle.models.batches import whole
from fancycle.models.manifest import Trained
from fancycle.models.training import use_backend
from fancycle.serving.model_info import INFO_FILE, ModelInfo
from fancycle.serving.runtime import SIGNATURE
from fancycle.serving.warmup import made_up_requests, warmup_requests, write_warmup

__all__ = ["export", "warmup_requests"]


def export(workspace: Workspace, trained: Trained) -> Path:
    """The folder of `trained`'s SavedModel, which is written once."""
    folder = workspace / "exports" / Path(trained.path).name
    if not folder.exists():
        use_backend("tensorflow")
        with staged_folder(folder) as staging:
            _write(workspace, trained, staging)
    return folder


def _write(workspace: Workspace, trained: Trained, folder: Path) -> None:
    from fancycle.models.model import Model
    from fancycle.models.state import load_served_weights
    from fancycle.serving.signature import serving_function

    features, layout = trained.features, trained.features.layout
    transform = SavedTransform(workspace / features.transform, layout.settings)
    known = made_up_requests(
        layout.settings, workspace / features.vocabularies, trained.trained_until
    )
    batches = [whole(transform.apply(request)) for request in known]
    model = Model(trained.settings, layout, batches[0])
    weights, tables = load_served_weights(workspace / trained.weights)

    # Dense weights are constants, so whatever depends on them alone is computed at load.
    root = tf.Module()
    root.tables = {name: tf.Variable(tables.pop(name), trainable=False) for name in list(tables)}
    # Traced here, not called as a saved function, so that features which go unread are pruned.
    lookups = Lookups(workspace / features.vocabularies)
    preprocessing_fn = make_preprocessing_fn(layout, lookups)
    serve = serving_function(model, preprocessing_fn, weights, root.tables).get_concrete_function()
    root.lookups = lookups.tables
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), {SIGNATURE: serve}, options)

    scores = [
        tf.sigmoid(model(weights, root.tables, _as_tensors(batch)).click) for batch in batches
    ]
    ModelInfo(
        features=layout.settings,
        timezone=layout.timezone,
        has_fatigue=model.has_fatigue,
        trained_until=trained.trained_until,
        known_scores=tuple(tuple(np.ravel(values).tolist()) for values in scores),
    ).write(folder / INFO_FILE)
    write_warmup(folder, [request.padded() for request in known])


def _as_tensors(batch: dict[str, np.ndarray]) -> dict[str, tf.Tensor]:
    return {name: tf.constant(values) for name, values in batch.items()}

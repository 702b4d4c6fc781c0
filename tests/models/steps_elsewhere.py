"""Run in a process of its own: a few training steps on a backend with two virtual devices."""

import os
import sys
from itertools import islice
from pathlib import Path

import numpy as np

from fancycle.core.workspace import Workspace
from fancycle.models.manifest import Trained


def few_steps(workspace, features, settings):
    """The losses of some steps, then the logits of a batch."""
    from fancycle.models.feed import Source
    from fancycle.models.learning import prepare

    _, feed, learner = prepare(workspace, features, settings)
    # At the first weights some units sit exactly on a kink, where backends pick different slopes.
    state = learner.get()
    noise = np.random.default_rng(0).normal(0, 0.01, state.dense.weights.shape).astype(np.float32)
    learner.put(state._replace(dense=state.dense._replace(weights=state.dense.weights + noise)))
    batches = list(islice(feed.training([Source(s) for s in features.parts["valid"]], [0]), 1))
    losses = [float(learner.step(batch)) for batch in batches * 4]
    batch, mask, _ = next(feed.evaluation(features.parts["valid"]))
    return np.concatenate([losses, learner.predict(batch)[mask]]), feed.batcher.devices


if __name__ == "__main__":
    backend, root, manifest, out, *models = sys.argv[1:]
    os.environ |= {"KERAS_BACKEND": backend, "JAX_NUM_CPU_DEVICES": "2"}
    if backend == "tensorflow":
        import tensorflow as tf

        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
    trained, found = Trained.read(Path(manifest)), {}
    for model in models:
        settings = trained.settings.model_copy(update={"model": model, "batch_size": 240})
        found[model], devices = few_steps(Workspace.open(Path(root)), trained.features, settings)
        assert devices == 2
    assert backend == "tensorflow" or "fancycle.models.backends.tensorflow" not in sys.modules
    np.savez(out, **found)

"""FAN's figure 2: what the Fatigue Representation Module puts out, by dimension (Li et al.)."""

from typing import Any

import numpy as np
from keras import ops

from fancycle.core.workspace import Workspace
from fancycle.features.records import Columns, read_first_request, read_requests
from fancycle.models.batches import Plan, assemble, whole
from fancycle.models.layers.fatigue import FatigueRepresentationModule
from fancycle.models.manifest import Trained
from fancycle.models.model import Model
from fancycle.models.state import load_served_weights

SAMPLES = 1000


def representations(workspace: Workspace, trained: Trained) -> dict[str, np.ndarray]:
    """F and F_uc, `[impressions, 32]`, for random training impressions, if the network has them."""
    shard = workspace / trained.features.parts["train"][0].path
    model = Model(trained.settings, trained.features.layout, whole(read_first_request(shard)))
    layers = model.network._flatten_layers()  # Keras has no public walk over a layer's parts.
    module = next((x for x in layers if isinstance(x, FatigueRepresentationModule)), None)
    if module is None:
        return {}
    found: dict[str, np.ndarray] = {}
    call = module.call

    def watched(signal: list[Any], *others: Any, **named: Any) -> Any:
        fatigue = call(signal, *others, **named)
        for name, values in (
            ("F", module.tftn(*signal) if module.tftn else signal[0]),
            ("F_uc", fatigue),
        ):
            found[name] = ops.convert_to_numpy(values).reshape(-1, values.shape[-1])
        return fatigue

    module.call = watched  # type: ignore[method-assign, assignment]
    weights, tables = load_served_weights(workspace / trained.weights)
    batch = _impressions(workspace, trained, model)
    model(ops.convert_to_tensor(weights), _tensors(tables), _tensors(batch))
    return found


def _impressions(workspace: Workspace, trained: Trained, model: Model) -> Columns:
    """A batch with one candidate a row, so that none of it is padding."""
    shard = trained.features.parts["train"][0]
    data = read_requests(workspace / shard.path, {*model.columns, "click_item", "item"})
    size = min(SAMPLES, shard.impressions)
    rows = np.random.default_rng(0).choice(shard.impressions, size, replace=False)
    requests = data.lists["candidates"].starts.searchsorted(rows, "right") - 1
    history = max(data.lists["clicks"].counts[requests].max(), 1)
    return assemble(data, Plan(requests, rows, np.ones_like(rows), (size, history, 1)))


def _tensors(arrays: Columns) -> dict[str, Any]:
    return {name: ops.convert_to_tensor(values) for name, values in arrays.items()}

"""A network as a pure function of its weights and a batch, for training and for export."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from fancycle.core.config.training import TrainingConfig
from fancycle.features.layout import POSITIONS, Layout
from fancycle.features.records import Columns
from fancycle.models.catalogue import create_network
from fancycle.models.layers.dense import Tensor
from fancycle.models.networks.inputs import Inputs

Tensors = Mapping[str, Tensor]


class Outputs(NamedTuple):
    """Logits, `[B, N]` each."""

    click: Tensor
    fatigue: Tensor | None


class Model:
    """All dense weights are one vector, so the optimiser is a few operations on any network.

    `example` is any batch with every column. `columns` are those that the network reads.
    """

    def __init__(self, settings: TrainingConfig, layout: Layout, example: Columns) -> None:
        self.settings, self.layout = settings, layout
        keras.utils.set_random_seed(settings.seed)
        self.network = create_network(settings)
        self.sizes = {name: self.network.embedding_size(name) for name in layout.table_rows}
        blank = {
            name: ops.convert_to_tensor(np.zeros_like(values[:1]))
            for name, values in example.items()
        }
        inputs = Inputs(
            blank, {name: ops.ones((1, size)) for name, size in self.sizes.items()}, layout
        )
        self.has_fatigue = self.network.call(inputs).fatigue is not None
        self.columns = inputs.read
        self.tables = sorted(
            {layout.tables[name] for name in self.columns if name in layout.tables}
        )
        self._variables = self.network.trainable_variables

    def first_weights(self) -> np.ndarray:
        """The network's starting weights, then a logit for each position."""
        weights = [ops.convert_to_numpy(variable).ravel() for variable in self._variables]
        return np.concatenate([*weights, np.zeros(POSITIONS, np.float32)])

    def __call__(self, weights: Tensor, tables: Tensors, batch: Tensors) -> Outputs:
        """Only training batches have positions. Others get the bias of an unknown position."""
        ends = np.cumsum([np.prod(variable.shape, dtype=int) for variable in self._variables])
        *pieces, by_position = ops.split(weights, ends.tolist())
        values = [
            (v, ops.reshape(piece, v.shape))
            for v, piece in zip(self._variables, pieces, strict=True)
        ]
        with keras.StatelessScope(values):
            logits = self.network.call(Inputs(batch, tables, self.layout))
        bias = by_position[0]
        if "position" in batch:
            bias = ops.take(by_position, batch["position"])
            bias += 0.0 if logits.training_bias is None else logits.training_bias
        prior = math.log(self.layout.click_rate / (1 - self.layout.click_rate))
        fatigue = None if logits.fatigue is None else ops.squeeze(logits.fatigue, -1)
        return Outputs(ops.squeeze(logits.click, -1) + (bias + prior), fatigue)

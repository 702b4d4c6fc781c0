"""DIN from three libraries, with our DIN's fields and sizes, and ReLU where they allow it.

Their own builders and loaders are left out: they are slower, and FuxiCTR's starts Ray.
"""

import sys
from unittest.mock import Mock

# Importing DeepCTR-Torch asks PyPI for its version through the first of these modules. The second
# only reads pretrained embeddings, and would import Ray.
sys.modules |= {"deepctr_torch.utils": Mock(), "fuxictr.preprocess.tokenizer": Mock()}

# ruff: noqa: E402
import torch
from deepctr_torch import inputs as deepctr_inputs
from deepctr_torch import models as deepctr_models
from fuxictr.features import FeatureMap
from fuxictr.pytorch import layers as fuxi_layers
from torch import Tensor
from torch_rechub.basic import features as rechub_features
from torch_rechub.models import ranking as rechub_models

from benchmarks.peers.blueprint import Blueprint
from benchmarks.peers.network import HISTORY, Batch, Network

_TARGETS = list(HISTORY.values())


def _fields(blueprint: Blueprint, columns: Batch) -> dict[str, tuple[str, Tensor]]:
    """Each field that has one id an impression, with its table. Bucket columns hold several."""
    fields = {}
    for name, table in blueprint.tables.items():
        if name not in HISTORY:
            values = columns[name]
            if values.ndim == 1:
                fields[name] = table, values
            else:
                fields |= {f"{name}_{i}": (table, x.contiguous()) for i, x in enumerate(values.T)}
    return fields


class FuxiCTR(Network):
    """Composed from its embedding, attention and MLP layers, as its wheel has no plain DIN."""

    def __init__(self, blueprint: Blueprint, example: Batch) -> None:
        super().__init__(blueprint, example)
        feature_map = FeatureMap("benchmark", ".")
        for name, table in sorted(blueprint.tables.items(), key=lambda pair: pair[0] in HISTORY):
            feature_map.features[name] = {
                "source": "",
                "type": "categorical" if example[name].ndim == 1 else "sequence",
                "vocab_size": blueprint.rows[table],
                "embedding_dim": blueprint.sizes[table],
            } | ({"share_embedding": table} if name in HISTORY else {})
        self.embedding = fuxi_layers.FeatureEmbeddingDict(feature_map, blueprint.sizes["item"])
        size = sum(blueprint.sizes[table] for table in _TARGETS)
        self.attention = fuxi_layers.DIN_Attention(
            size, [blueprint.attention_units], use_softmax=True
        )
        fields = sum(blueprint.sizes[table] for table, _ in _fields(blueprint, example).values())
        self.head = fuxi_layers.MLP_Block(fields + size, blueprint.hidden, output_dim=1)

    def forward(self, batch: Batch) -> Tensor:
        embedded = self.embedding({name: batch[name] for name in self.blueprint.tables})
        target = torch.cat([embedded[name] for name in _TARGETS], -1)
        clicks = torch.cat([embedded[name] for name in HISTORY], -1)
        interest = self.attention(target, clicks, batch["clicks_valid"])
        fields = [x.flatten(1) for name, x in embedded.items() if name not in HISTORY]
        return self.head(torch.cat([*fields, interest], -1)).squeeze(1).float().sigmoid()


class TorchRechub(Network):
    """Its DIN always has batch normalisation, and Dice in the last layers."""

    def __init__(self, blueprint: Blueprint, example: Batch) -> None:
        super().__init__(blueprint, example)
        rows, size = blueprint.rows, min(blueprint.sizes[t] for t in _TARGETS)  # It needs one size.
        fields = [
            rechub_features.SparseFeature(name, rows[table], blueprint.sizes[table])
            for name, (table, _) in _fields(blueprint, example).items()
            if name not in _TARGETS
        ]
        history = [
            rechub_features.SequenceFeature(name, rows[table], size, "concat", shared_with=table)
            for name, table in HISTORY.items()
        ]
        self.din = rechub_models.DIN(
            fields,
            history,
            [rechub_features.SparseFeature(name, rows[name], size) for name in _TARGETS],
            {"dims": blueprint.hidden},
            {"dims": [blueprint.attention_units], "activation": "relu"},
        )

    def arrange(self, columns: Batch) -> Batch:
        fields = {name: x for name, (_, x) in _fields(self.blueprint, columns).items()}
        return fields | {name: columns[name] for name in (*HISTORY, "clicked")}

    def forward(self, batch: Batch) -> Tensor:
        return self.din(batch)


class DeepCTRTorch(Network):
    def __init__(self, blueprint: Blueprint, example: Batch) -> None:
        super().__init__(blueprint, example)
        rows, sizes = blueprint.rows, blueprint.sizes
        features = [
            deepctr_inputs.SparseFeat(name, rows[table], sizes[table])
            for name, (table, _) in _fields(blueprint, example).items()
        ]
        features += [
            deepctr_inputs.VarLenSparseFeat(
                deepctr_inputs.SparseFeat(f"hist_{t}", rows[t], sizes[t], embedding_name=t),
                example[name].shape[1],
                length_name="length",
            )
            for name, t in HISTORY.items()
        ]
        self.din = deepctr_models.DIN(
            features,
            _TARGETS,
            dnn_hidden_units=blueprint.hidden,
            att_hidden_size=[blueprint.attention_units],
            att_activation="relu",
            att_weight_normalization=True,
        )

    def arrange(self, columns: Batch) -> Batch:
        named = {name: x for name, (_, x) in _fields(self.blueprint, columns).items()}
        named |= {f"hist_{table}": columns[name] for name, table in HISTORY.items()}
        named["length"] = columns["clicks_valid"].sum(1)
        matrix = torch.column_stack([named[name] for name in self.din.feature_index])
        return {"matrix": matrix, "clicked": columns["clicked"]}

    def forward(self, batch: Batch) -> Tensor:
        return self.din(batch["matrix"]).squeeze(1)

"""What the trainer asks of a peer's network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.blueprint import Blueprint

Batch = dict[str, Tensor]
HISTORY = {"click_item": "item", "click_category": "category"}
_LIBRARIES_RATE = 1e-3


class Network(nn.Module):
    """Made from a blueprint and an example batch, with a row for each impression."""

    def __init__(self, blueprint: Blueprint, example: Batch) -> None:
        super().__init__()
        self.blueprint = blueprint

    def arrange(self, columns: Batch) -> Batch:
        """All the data in the form that `forward` takes. It is done once, and not timed."""
        return columns

    def forward(self, batch: Batch) -> Tensor:
        """Click probabilities."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        scores = self.forward(batch).float()
        with torch.autocast(scores.device.type, enabled=False):
            return functional.binary_cross_entropy(scores, batch["clicked"].float())

    def optimizers(self) -> tuple[tuple[str, float], tuple[str, float]]:
        """The name and rate for the dense layers, and for the embeddings."""
        return ("adam", _LIBRARIES_RATE), ("adam", _LIBRARIES_RATE)

    def clip_gradients(self) -> None:
        pass

"""Attention over a request's clicks. `valid` is `[B, L]`: 1 for a click and 0 for padding."""

import math
import warnings
from typing import Any

from keras import ops

from fancycle.models.layers.dense import Block, Linear, Tensor, glorot, project


def masked_softmax(scores: Tensor, valid: Tensor) -> Tensor:
    """Over the last axis. Padding gets exactly 0, and so does all of an empty history."""
    with warnings.catch_warnings(action="ignore"):  # Keras warns of a history of one click.
        return ops.softmax(scores + (valid - 1) * 1e9) * valid


class MultiHeadAttention(Block):
    """softmax(Q K' / sqrt(head size)) V for each head, joined and projected (Vaswani et al., 2017).

    Queries `[B, Q, x]` and a memory `[B, L, y]` give `[B, Q, size]`. `valid` may be `[B, Q, L]`.
    """

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.size, self.heads = size, heads
        self.query, self.key, self.value, self.out = (Linear(size, bias=None) for _ in range(4))

    def call(self, queries: Tensor, memory: Tensor, valid: Tensor) -> Tensor:
        scaled = self.query(queries) / math.sqrt(self.size // self.heads)
        q, k, v = map(self._by_head, (scaled, self.key(memory), self.value(memory)))
        valid = valid[:, None, None] if len(valid.shape) == 2 else valid[:, None]
        weights = masked_softmax(ops.einsum("bhqd,bhld->bhql", q, k), valid)
        heads = ops.transpose(ops.matmul(weights, v), (0, 2, 1, 3))
        return self.out(ops.reshape(heads, (*ops.shape(queries)[:2], self.size)))

    def _by_head(self, x: Tensor) -> Tensor:
        split = ops.reshape(x, (*ops.shape(x)[:2], self.heads, self.size // self.heads))
        return ops.transpose(split, (0, 2, 1, 3))


class TargetAttention(Block):
    """DIN's activation unit (Zhou et al., 2018): sum_k softmax_k(MLP([q, k, q * k])) k.

    Targets `[B, N, d]` and clicks `[B, L, d]` give `[B, N, d]`. DIN's input q - k is left out, as
    the weights on q and k already span it. The first layer is factored: q * k is never formed, and
    the terms in q alone and k alone are computed once each.
    """

    def __init__(self, units: int = 16) -> None:
        super().__init__()
        self.units = units
        self.of_target, self.of_click = Linear(units), Linear(units, bias=None)

    def build(self, targets: Any) -> None:
        self.of_product = self.weight(glorot(self.units, targets[-1]))
        self.out = self.weight(glorot(self.units, 1))

    def call(self, targets: Tensor, clicks: Tensor, valid: Tensor) -> Tensor:
        batch, candidates, size = ops.shape(targets)
        length = ops.shape(clicks)[1]
        scaled = ops.reshape(targets[:, :, None] * self.of_product, (batch, -1, size))
        product = ops.einsum("bld,bmd->blm", clicks, scaled)
        hidden = ops.reshape(product, (batch, length, candidates, self.units))
        hidden = ops.relu(
            hidden + self.of_target(targets)[:, None] + self.of_click(clicks)[:, :, None]
        )
        scores = ops.transpose(ops.squeeze(project(hidden, self.out), -1), (0, 2, 1))
        return ops.matmul(masked_softmax(scores, valid[:, None]), clicks)

"""Attention over a request's clicks. `valid` is `[B, L]`: 1 for each click, then 0 for padding."""

import math
import warnings
from typing import Any

from keras import ops

from fancycle.models.layers.dense import Block, Linear, Tensor, glorot, project


def masked_softmax(scores: Tensor, valid: Tensor) -> Tensor:
    """Over the last axis. Padding gets exactly 0, unless all is padding: see `any_valid`."""
    valid = ops.expand_dims(valid, tuple(range(1, len(scores.shape) - 1)))
    with warnings.catch_warnings(action="ignore"):  # Keras warns of a history of one click.
        return ops.softmax(scores + (valid - 1) * 1e9)


def any_valid(summary: Tensor, valid: Tensor) -> Tensor:
    """`summary`, or zeros for an empty history. This is cheaper than masking the weights."""
    return summary * ops.expand_dims(valid[:, 0], tuple(range(1, len(summary.shape))))


class MultiHeadAttention(Block):
    """softmax(Q K' / sqrt(head size)) V for each head, joined and projected (Vaswani et al., 2017).

    Queries `[B, Q, x]` and a memory `[B, L, y]` give `[B, Q, size]`; one query `[B, x]` gives
    `[B, size]`. Unless it `projects`, the product with `out` is left to the next attention.
    """

    def __init__(self, size: int, heads: int, *, projects: bool = True) -> None:
        super().__init__()
        self.size, self.heads, self.projects = size, heads, projects

    def build(self, queries_shape: Any, memory_shape: Any) -> None:
        self.query = self.weight(glorot(queries_shape[-1], self.size))
        self.key, self.value = (self.weight(glorot(memory_shape[-1], self.size)) for _ in range(2))
        self.out = self.weight(glorot(self.size, self.size))

    def call(
        self, queries: Tensor, memory: Tensor, valid: Tensor, pending: Tensor = None
    ) -> Tensor:
        """With a square `pending`, the memory is `memory @ pending`, which is never formed."""
        keys, values = (
            k if pending is None else ops.matmul(pending, k) for k in (self.key, self.value)
        )
        heads = self._heads(queries, memory, valid, keys, values)
        return any_valid(project(heads, self.out), valid) if self.projects else heads

    def _heads(
        self, queries: Tensor, memory: Tensor, valid: Tensor, keys: Tensor, values: Tensor
    ) -> Tensor:
        scaled = project(queries, self.query / math.sqrt(self.size // self.heads))
        if len(queries.shape) == 2:
            return self._one_query(scaled, memory, valid, keys, values)
        q, k, v = map(self._by_head, (scaled, project(memory, keys), project(memory, values)))
        weights = masked_softmax(ops.einsum("bhqd,bhld->bhql", q, k), valid)
        heads = ops.transpose(ops.matmul(weights, v), (0, 2, 1, 3))
        return ops.reshape(heads, (*ops.shape(queries)[:2], self.size))

    def _one_query(
        self, query: Tensor, memory: Tensor, valid: Tensor, keys: Tensor, values: Tensor
    ) -> Tensor:
        """Projecting the one query, and the one result, is cheaper than projecting every click."""
        by_head = (-1, self.heads, self.size // self.heads)
        probes = ops.einsum("bhd,mhd->bhm", ops.reshape(query, by_head), ops.reshape(keys, by_head))
        weights = masked_softmax(ops.einsum("bhm,blm->bhl", probes, memory), valid)
        heads = ops.einsum(
            "bhm,mhd->bhd", ops.matmul(weights, memory), ops.reshape(values, by_head)
        )
        return ops.reshape(heads, (-1, self.size))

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
        scaled = ops.reshape(ops.expand_dims(targets, 2) * self.of_product, (batch, -1, size))
        of_target = ops.reshape(self.of_target(targets), (batch, 1, -1))
        hidden = ops.einsum("bld,bmd->blm", clicks, scaled) + of_target
        hidden = ops.reshape(hidden, (batch, length, candidates, self.units))
        hidden = ops.relu(hidden + ops.expand_dims(self.of_click(clicks), 2))
        scores = ops.transpose(ops.squeeze(project(hidden, self.out), -1), (0, 2, 1))
        return any_valid(ops.matmul(masked_softmax(scores, valid), clicks), valid)

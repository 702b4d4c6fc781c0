"""DiCycle's gated filter unit and time cycle module (Xie et al., sections 3.3 and 3.4.2)."""

import math

from keras import ops

from fancycle.models.layers.attention import masked_softmax
from fancycle.models.layers.dense import Block, Linear, Tensor


class GatedFilterUnit(Block):
    """f = (1 + cos(e_a, e_k)) / 2 where that reaches the threshold, else 0: equations 3 and 4.

    Targets `[B, N, d]` and clicks `[B, L, d]` give `[B, N, L]`.
    """

    def __init__(self, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold

    def call(self, targets: Tensor, clicks: Tensor) -> Tensor:
        similarity = (1 + ops.einsum("bnd,bld->bnl", _unit(targets), _unit(clicks))) / 2
        return similarity * ops.cast(similarity >= self.threshold, "float32")


def _unit(x: Tensor) -> Tensor:
    return x * ops.rsqrt(ops.sum(x * x, axis=-1, keepdims=True) + 1e-12)


class TimeCycleModule(Block):
    """h = sum_k softmax_k(q_a W_Q (f_k q_k W_K)' / sqrt(d)) f_k q_k W_V, equation 6.

    Only the gate f `[B, N, L]` differs between candidates, and it factors out, so the projections
    are done once a request. Filtered clicks stay in the softmax; padding does not.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.query, self.key, self.value = (Linear(size, bias=None) for _ in range(3))

    def call(self, now: Tensor, then: Tensor, gate: Tensor, valid: Tensor) -> Tensor:
        query = self.query(now)[:, None] / math.sqrt(self.size)
        affinity = ops.einsum("bqd,bld->bql", query, self.key(then))
        weights = masked_softmax(gate * affinity, valid[:, None])
        return self.value(ops.matmul(weights * gate, then))

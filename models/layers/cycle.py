"""DiCycle's gated filter unit and time cycle module (Xie et al., sections 3.3 and 3.4.2)."""

import math

from keras import ops

from fancycle.models.layers.attention import any_valid, masked_softmax
from fancycle.models.layers.dense import Block, Tensor, glorot, project


class GatedFilterUnit(Block):
    """f = (1 + cos(e_a, e_k)) / 2 where that reaches the threshold, else 0: equations 3 and 4.

    Targets `[B, N, d]` and clicks `[B, L, d]` give `[B, N, L]`.
    """

    def __init__(self, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold

    def call(self, targets: Tensor, clicks: Tensor) -> Tensor:
        products = ops.einsum("bnd,bld->bnl", targets, clicks)
        similarity = products * ops.expand_dims(0.5 * _inverse_length(targets), 2)
        similarity = similarity * ops.expand_dims(_inverse_length(clicks), 1) + 0.5
        return similarity * ops.cast(similarity >= self.threshold, "float32")


def _inverse_length(x: Tensor) -> Tensor:
    return ops.rsqrt(ops.sum(ops.square(x), axis=-1) + 1e-12)


class TimeCycleModule(Block):
    """h = sum_k softmax_k(q_a W_Q (f_k q_k W_K)' / sqrt(d)) f_k q_k W_V, equation 6.

    Only the gate f `[B, N, L]` differs between candidates, and it factors out, so no click is
    ever projected. Filtered clicks stay in the softmax; padding does not.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.query, self.key, self.value = (self.weight(glorot(size, size)) for _ in range(3))

    def call(self, now: Tensor, then: Tensor, gate: Tensor, valid: Tensor) -> Tensor:
        probe = ops.matmul(ops.matmul(now, self.query), ops.transpose(self.key)) / math.sqrt(
            self.size
        )
        affinity = ops.einsum("bqd,bld->bql", ops.expand_dims(probe, 1), then)
        weights = masked_softmax(gate * affinity, valid)
        return any_valid(project(ops.matmul(weights * gate, then), self.value), valid)

"""Dense layers that work on a request's own inputs once, not once per candidate."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
LEAK = 0.2


class Block(keras.layers.Layer):
    """A layer whose parts build themselves when first called."""

    def build(self, *_: Any, **__: Any) -> None:
        pass

    def weight(self, value: np.ndarray) -> keras.Variable:
        """Starting values come from NumPy, so a seed gives the same ones on every backend."""
        return self.add_weight(value.shape, lambda *_, **__: value.astype(np.float32))


def glorot(*shape: int) -> np.ndarray:
    limit = np.sqrt(6 / (shape[0] + shape[-1]))
    return np.random.uniform(-limit, limit, shape)


def project(x: Tensor, kernel: Tensor) -> Tensor:
    """`x @ kernel` as one flat product, which is faster than a batch of small ones."""
    if len(x.shape) == 2:
        return ops.matmul(x, kernel)
    flat = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), kernel)
    return ops.reshape(flat, (*ops.shape(x)[:-1], kernel.shape[-1]))


class Linear(Block):
    """`concat(inputs) @ kernel + bias`. Inputs of the lowest rank come first in the kernel.

    Given `[B, x]` beside `[B, N, y]`, it multiplies the former once and broadcasts the result.
    """

    def __init__(self, units: int, *, bias: float | None = 0.0, scale: float = 1.0) -> None:
        super().__init__()
        self.units, self.first_bias, self.scale = units, bias, scale

    def build(self, shapes: Any) -> None:
        shapes = shapes if isinstance(shapes, list) else [shapes]
        self.kernel = self.weight(
            self.scale * glorot(sum(shape[-1] for shape in shapes), self.units)
        )
        self.bias = (
            None if self.first_bias is None else self.weight(np.full(self.units, self.first_bias))
        )

    def call(self, inputs: Tensor | list[Tensor]) -> Tensor:
        inputs = inputs if isinstance(inputs, list) else [inputs]
        ranks = sorted({len(x.shape) for x in inputs})
        joined = [
            ops.concatenate([x for x in inputs if len(x.shape) == rank], -1) for rank in ranks
        ]
        kernels = ops.split(self.kernel, [joined[0].shape[-1]]) if joined[1:] else [self.kernel]
        result = project(joined[0], kernels[0])
        if self.bias is not None:
            result = result + self.bias
        return ops.expand_dims(result, 1) + project(joined[1], kernels[1]) if joined[1:] else result


class MLP(Block):
    """Dense layers with leaky ReLU; the last is linear unless `activate_last`."""

    def __init__(
        self, widths: Sequence[int], *, activate_last: bool = False, last_bias: float = 0.0
    ) -> None:
        super().__init__()
        self.steps = [*map(Linear, widths[:-1]), Linear(widths[-1], bias=last_bias)]
        self.activate_last = activate_last

    def call(self, x: Tensor | list[Tensor]) -> Tensor:
        for step in self.steps:
            x = step(x)
            if self.activate_last or step is not self.steps[-1]:
                x = ops.leaky_relu(x, LEAK)
        return x

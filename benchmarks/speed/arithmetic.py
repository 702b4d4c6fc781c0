"""The multiply-adds in a training step, and how many the machine can do."""

import math
from typing import Any

import jax
import numpy as np
from jax.extend.core import subjaxprs

from fancycle.models.feed import Batch
from fancycle.models.model import Model, Tensors

_SIDE = 2048


def training_multiply_adds(model: Model, batch: Batch) -> int:
    """Those of the matrix products in the forward and the backward pass, read off their trace."""

    def total(weights: jax.Array, tables: Tensors) -> Any:
        return sum(x.sum() for x in model(weights, tables, batch.columns) if x is not None)

    tables = {t: np.zeros((len(rows), model.sizes[t]), "f4") for t, rows in batch.rows.items()}
    return _count(jax.make_jaxpr(jax.grad(total, (0, 1)))(model.first_weights(), tables).jaxpr)


def _count(program: Any) -> int:
    count = sum(map(_count, subjaxprs(program)))
    for equation in program.eqns:
        if equation.primitive.name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            count += equation.outvars[0].aval.size * depth
    return count


class Product:
    """A large float32 product, by NumPy's BLAS or by XLA. Each method returns its multiply-adds."""

    def __init__(self) -> None:
        self._host = np.random.default_rng(0).random((_SIDE, _SIDE), np.float32)
        self._device = jax.numpy.asarray(self._host)

    def blas(self) -> int:
        return (self._host @ self._host).size * _SIDE

    def xla(self) -> int:
        return (self._device @ self._device).block_until_ready().size * _SIDE


def gpu_name() -> str | None:
    return jax.devices()[0].device_kind if jax.default_backend() == "gpu" else None

"""The multiply-adds in a training step, and how many the machine can do."""

import math
import timeit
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


def peak_multiply_adds() -> float:
    """A second, in a large float32 product by NumPy's BLAS or by XLA, whichever is faster."""
    host = np.random.default_rng(0).random((_SIDE, _SIDE), np.float32)
    device = jax.numpy.asarray(host)
    products = (lambda: host @ host, lambda: (device @ device).block_until_ready())
    return _SIDE**3 / min(min(timeit.repeat(product, number=1, repeat=6)) for product in products)


def gpu_name() -> str | None:
    return jax.devices()[0].device_kind if jax.default_backend() == "gpu" else None

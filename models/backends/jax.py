"""Training on JAX. Each batch shape is compiled once, and the tables are updated in place."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from fancycle.features.records import Columns
from fancycle.models.feed import Batch
from fancycle.models.model import Model, Tensors
from fancycle.models.objective import losses, update_dense, update_rows
from fancycle.models.state import State

_NO_ROW = np.iinfo(np.int32).max


def devices(kind: str) -> list[Any]:
    return jax.devices(kind) if kind in ("cpu", jax.default_backend()) else []


class Learner:
    """The state is on every device, and each batch is split among them."""

    _state: State

    def __init__(self, model: Model, state: State, devices: list[Any]) -> None:
        self._model = model
        mesh = Mesh(np.array(devices), ("batch",))
        self._copied = NamedSharding(mesh, PartitionSpec())
        placement = (self._copied, NamedSharding(mesh, PartitionSpec("batch")), self._copied)
        self._step = jax.jit(
            self._pure_step, in_shardings=placement, out_shardings=self._copied, donate_argnums=0
        )
        self._predict = jax.jit(self._pure_predict, in_shardings=placement)
        self.put(state)

    def step(self, batch: Batch) -> jax.Array:
        self._state, loss = self._step(self._state, batch.columns, self._fixed_rows(batch))
        return loss

    def predict(self, batch: Batch) -> np.ndarray:
        return np.asarray(self._predict(self._state, batch.columns, self._fixed_rows(batch)))

    def get(self) -> State:
        return jax.tree.map(np.array, self._state)

    def put(self, state: State) -> None:
        self._state = jax.device_put(jax.tree.map(jax.numpy.array, state), self._copied)

    def _fixed_rows(self, batch: Batch) -> Columns:
        """Padded to a length that depends on the batch's shape alone."""
        layout, rows = self._model.layout, {}
        tables = layout.tables
        for table, ids in batch.rows.items():
            places = sum(v.size for name, v in batch.columns.items() if tables.get(name) == table)
            rows[table] = np.full(min(places, layout.table_rows[table]), _NO_ROW, np.int32)
            rows[table][: len(ids)] = ids
        return rows

    def _pure_predict(self, state: State, columns: Tensors, rows: Tensors) -> jax.Array:
        return self._model(state.dense.served, _take(state.tables, rows), columns).click

    def _pure_step(self, state: State, columns: Tensors, rows: Tensors) -> tuple[State, jax.Array]:
        def loss(weights: jax.Array, tables: Tensors) -> tuple[jax.Array, jax.Array]:
            return losses(self._model(weights, tables, columns), columns, state.step)

        settings, step = self._model.settings, state.step + 1
        vectors, squares = _take(state.tables, rows), _take(state.squares, rows)
        (of_weights, of_rows), click_loss = jax.grad(loss, (0, 1), has_aux=True)(
            state.dense.weights, vectors
        )
        result = State(
            step, update_dense(state.dense, of_weights, step.astype("float32"), settings), {}, {}
        )
        for name, ids in rows.items():
            new_vectors, new_squares = update_rows(
                vectors[name], squares[name], of_rows[name], settings
            )
            result.tables[name] = state.tables[name].at[ids].set(new_vectors, mode="drop")
            result.squares[name] = state.squares[name].at[ids].set(new_squares, mode="drop")
        return result, click_loss


def _take(tables: Tensors, rows: Tensors) -> Tensors:
    return {name: tables[name].at[ids].get(mode="clip") for name, ids in rows.items()}

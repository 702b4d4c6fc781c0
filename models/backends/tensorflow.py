"""Training on TensorFlow. Shapes are left open, so the step is traced once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fancycle.features.records import Columns
from fancycle.models.feed import Batch
from fancycle.models.model import Model, Tensors
from fancycle.models.objective import Dense, losses, update_dense, update_rows
from fancycle.models.state import State


def devices(kind: str) -> list[Any]:
    return [device.name for device in tf.config.list_logical_devices(kind.upper())]


class Learner:
    """Replicas share each batch, sum their gradients, and make the same update."""

    def __init__(self, model: Model, state: State, devices: list[Any]) -> None:
        self._model = model
        self._strategy = (
            tf.distribute.MirroredStrategy(devices) if devices[1:] else tf.distribute.get_strategy()
        )
        with self._strategy.scope():
            self._state = tf.nest.map_structure(tf.Variable, state)
        self._traced: dict[Callable[..., Any], Any] = {}

    def step(self, batch: Batch) -> tf.Tensor:
        return self._call(self._step, batch)

    def predict(self, batch: Batch) -> np.ndarray:
        return self._call(self._predict, batch).numpy()

    def get(self) -> State:
        return tf.nest.map_structure(lambda variable: np.asarray(variable.numpy()), self._state)

    def put(self, state: State) -> None:
        tf.nest.map_structure(lambda variable, value: variable.assign(value), self._state, state)

    def _call(self, function: Callable[..., Any], batch: Batch) -> tf.Tensor:
        if function not in self._traced:
            specs = [
                {name: self._spec(name, values) for name, values in batch.columns.items()},
                {name: tf.TensorSpec([None], tf.int32) for name in batch.rows},
            ]
            self._traced[function] = tf.function(function, autograph=False).get_concrete_function(
                *specs
            )
        return self._traced[function](*tf.nest.map_structure(tf.convert_to_tensor, batch[:2]))

    def _spec(self, name: str, values: np.ndarray) -> tf.TensorSpec:
        per_request = name.startswith(("user", "context")) or name == "slot"
        open_axes = 1 if per_request else 2
        return tf.TensorSpec([None] * open_axes + list(values.shape[open_axes:]), values.dtype)

    def _predict(self, columns: Tensors, rows: Tensors) -> tf.Tensor:
        tables = {name: tf.gather(self._state.tables[name], rows[name]) for name in rows}
        return self._model(self._state.dense.served, tables, columns).click

    def _step(self, columns: Tensors, rows: Tensors) -> tf.Tensor:
        strategy = self._strategy
        shares = self._strategy.run(self._gradients, (columns, rows))
        loss, of_weights, of_rows = tf.nest.map_structure(
            lambda x: strategy.reduce("SUM", x, None), shares
        )
        self._update(rows, of_weights, of_rows)
        return loss

    def _gradients(self, columns: Tensors, rows: Tensors) -> tuple[tf.Tensor, tf.Tensor, Columns]:
        replica = tf.distribute.get_replica_context()
        if (replicas := replica.num_replicas_in_sync) > 1:
            size = tf.shape(columns["weight"])[0] // replicas
            mine = replica.replica_id_in_sync_group * size + tf.range(size)
            columns = {name: tf.gather(values, mine) for name, values in columns.items()}
        weights = self._state.dense.weights.value()
        tables = {name: tf.gather(self._state.tables[name], rows[name]) for name in rows}
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch((weights, tables))
            outputs = self._model(weights, tables, columns)
            loss, click_loss = losses(outputs, columns, tf.cast(self._state.step, tf.float32))
        gradients = tape.gradient(loss, (weights, tables), unconnected_gradients="zero")
        return click_loss, *tf.nest.map_structure(tf.convert_to_tensor, gradients)

    def _update(self, rows: Tensors, of_weights: tf.Tensor, of_rows: Tensors) -> None:
        state, settings = self._state, self._model.settings
        step = tf.cast(state.step.assign_add(1), tf.float32)
        current = Dense(*(variable.value() for variable in state.dense))
        for variable, value in zip(
            state.dense, update_dense(current, of_weights, step, settings), strict=True
        ):
            variable.assign(value)
        for name, ids in rows.items():
            variables = (state.tables[name], state.squares[name])
            vectors, squares = (tf.gather(variable, ids) for variable in variables)
            for variable, value in zip(
                variables, update_rows(vectors, squares, of_rows[name], settings), strict=True
            ):
                variable.scatter_update(tf.IndexedSlices(value, ids))

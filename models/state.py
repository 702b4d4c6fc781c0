"""Everything that training changes, as NumPy arrays: how it starts, grows and is saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fancycle.models.model import Model
from fancycle.models.objective import Dense

_FIRST_SPREAD = 0.03


class State(NamedTuple):
    """`squares` has Adagrad's accumulator, `[rows, 1]`, for each of `tables`."""

    step: Any
    dense: Dense
    tables: dict[str, Any]
    squares: dict[str, Any]


def first_state(model: Model) -> State:
    weights = model.first_weights()
    dense = Dense(weights, weights, np.zeros_like(weights), np.zeros_like(weights))
    random, rows = np.random.default_rng(model.settings.seed), model.layout.table_rows
    tables = {
        name: random.standard_normal((rows[name], model.sizes[name]), np.float32)
        for name in model.tables
    }
    for table in tables.values():
        table *= _FIRST_SPREAD
    squares = {name: np.zeros((rows[name], 1), np.float32) for name in tables}
    return State(np.array(0, np.int32), dense, tables, squares)


def continued_state(model: Model, parent: State, moved_rows: Mapping[str, np.ndarray]) -> State:
    """Known ids keep their rows. A new id starts from the unknown row, which served it so far."""
    tables, squares = {}, {}
    for name, table in parent.tables.items():
        rows = np.arange(model.layout.table_rows[name])
        source = moved_rows.get(name, np.where(rows < len(table), rows, -1))
        tables[name] = table[np.maximum(source, 0)]
        squares[name] = parent.squares[name][source] * (source >= 0)[:, None]
    return parent._replace(tables=tables, squares=squares)


def save_state(state: State, path: Path) -> None:
    arrays = {"step": state.step} | state.dense._asdict()
    for name in state.tables:
        arrays |= {f"table:{name}": state.tables[name], f"squares:{name}": state.squares[name]}
    np.savez(path, **arrays)


def load_served_weights(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    state = load_state(path)
    return np.asarray(state.dense.served), state.tables


def load_state(path: Path) -> State:
    with np.load(path) as file:
        names = [key.removeprefix("table:") for key in file if key.startswith("table:")]
        return State(
            file["step"],
            Dense(*(file[field] for field in Dense._fields)),
            {name: file[f"table:{name}"] for name in names},
            {name: file[f"squares:{name}"] for name in names},
        )

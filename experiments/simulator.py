"""A seeded log of slates with planted effects and each impression's true probability."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fancycle.core.config.ab import AbConfig, Arm
from fancycle.core.errors import InputError
from fancycle.core.files import staged_file
from fancycle.core.progress import advance
from fancycle.experiments.assignment import assign
from fancycle.experiments.population import Population, Simulation, turns

__all__ = ["Simulation", "is_simulated", "names", "replay", "simulate"]

SETTINGS_FILE = "simulation.json"
BLOCK_IMPRESSIONS = 400_000
SETTLING_DAYS = 2
_EXPERIMENT = AbConfig(arms={"control": Arm(), "treatment": Arm()})


def simulate(settings: Simulation, out: Path) -> Path:
    """Write `out/logs/<date>.parquet` and `out/items.parquet`, and return `out`."""
    _clear(out)
    settings.write(out / SETTINGS_FILE)
    population = _settled(settings)
    treated = _treated(settings)
    items = []
    for day in range(settings.days):
        items.append(_open_day(population, day))
        tables = (block.table(population) for block in _browse_day(population, day, treated))
        first = next(tables)
        with (
            staged_file(_day_file(settings, day, out)) as path,
            pq.ParquetWriter(path, first.schema) as writer,
        ):
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        advance("Simulating", day + 1, settings.days)
    with staged_file(out / "items.parquet") as path:
        pq.write_table(pa.concat_tables(items), path)
    return out


def replay(settings: Simulation) -> Population:
    """The users and items as the simulated log leaves them."""
    population = _settled(settings)
    treated = _treated(settings)
    for day in range(settings.days):
        _open_day(population, day)
        for _ in _browse_day(population, day, treated):
            pass
    return population


def is_simulated(logs: Iterable[str]) -> bool:
    """Whether any entry of `data.logs` lies in a folder that `simulate` wrote."""
    return any((up / SETTINGS_FILE).is_file() for log in logs for up in Path(log).parents[:2])


def names(kind: str, numbers: np.ndarray) -> pa.Array:
    """The log's ids, such as `user-7`."""
    return pc.binary_join_element_wise(kind, pa.array(numbers).cast(pa.string()), "-")


def _settled(settings: Simulation) -> Population:
    """Users who browsed before the log begins; fresh ones would make its first days untypical."""
    population = Population(settings)
    for day in range(-SETTLING_DAYS, 0):
        for _ in _browse_day(population, day, None):
            pass
    return population


def _day_file(settings: Simulation, day: int, out: Path) -> Path:
    return out / "logs" / f"{settings.start + timedelta(day)}.parquet"


def _clear(out: Path) -> None:
    """Remove an earlier simulation, whose days would mix with ours, but never anybody's data."""
    found = {*out.glob("logs/[!.]*"), *out.glob("items.parquet")}
    ours = set()
    if (out / SETTINGS_FILE).exists():
        earlier = Simulation.read(out / SETTINGS_FILE)
        ours = {out / "items.parquet", *(_day_file(earlier, d, out) for d in range(earlier.days))}
    if foreign := found - ours:
        raise InputError(
            f"{min(foreign)} is not from a simulation. Choose an empty folder with --out."
        )
    for path in found:
        path.unlink()


def _treated(settings: Simulation) -> np.ndarray | None:
    if settings.experiment_after is None:
        return None
    users = names("user", np.arange(settings.users)).to_pylist()
    return np.array([assign(user, _EXPERIMENT) == "treatment" for user in users])


def _open_day(population: Population, day: int) -> pa.Table:
    """Churn the catalogue and return its new items. `rating` is a noisy view of quality."""
    random = np.random.default_rng([population.settings.seed, 1, day])
    slots = population.replace_items(random) if day else np.arange(population.settings.items)
    rating = 3.5 + 0.3 * (population.quality[slots] + random.standard_normal(len(slots)))
    return pa.table(
        {
            "item_id": names("item", population.item_in[slots]),
            "category_id": names("category", population.category_of[slots]),
            "rating": rating.clip(1, 5).round(1),
        }
    )


class _Block:
    """One day's requests by a range of users."""

    def __init__(self, users: np.ndarray, times: np.ndarray, slate: int) -> None:
        self.users, self.times = users, times
        self.slots = np.empty((len(users), slate), np.int64)
        self.probability = np.empty(self.slots.shape)
        self.clicked = np.empty(self.slots.shape, bool)
        self.treated: np.ndarray | None = None

    def browse(self, population: Population, random: np.random.Generator) -> None:
        for rows in turns(self.users):
            users, avoid = self.users[rows], None if self.treated is None else self.treated[rows]
            self.slots[rows] = population.retrieve(users, self.slots.shape[1], random, avoid)
            self.probability[rows], self.clicked[rows] = population.browse(
                users, self.times[rows], self.slots[rows], random
            )

    def table(self, population: Population) -> pa.Table:
        requests, slate = self.slots.shape
        request, slots = np.repeat(np.arange(requests), slate), self.slots.ravel()
        user_ids = names("user", self.users)
        request_ids = pc.binary_join_element_wise(user_ids, names("at", self.times), "-")
        columns = {
            "user_id": user_ids.take(request),
            "item_id": names("item", population.item_in[slots]),
            "category_id": names("category", population.category_of[slots]),
            "timestamp": self.times[request],
            "clicked": self.clicked.ravel(),
            "request_id": request_ids.take(request),
            "position": np.tile(np.arange(slate, dtype=np.int32), requests),
            "true_probability": self.probability.ravel().astype(np.float32),
        }
        if self.treated is not None:
            columns["arm"] = pc.if_else(self.treated[request], "treatment", "control")
        elif population.settings.experiment_after is not None:
            columns["arm"] = pa.nulls(len(request), pa.string())
        return pa.table(columns)


def _browse_day(population: Population, day: int, treated: np.ndarray | None) -> Iterator[_Block]:
    settings = population.settings
    per_user = settings.slate * max(settings.requests_per_day, settings.categories / 100, 1)
    size = max(1, int(BLOCK_IMPRESSIONS / per_user))
    for first in range(0, settings.users, size):
        random = np.random.default_rng([settings.seed, 2, day + SETTLING_DAYS, first])
        users = np.arange(first, min(first + size, settings.users))
        block = _Block(*population.visits(users, day, random), settings.slate)
        if treated is not None and day >= (settings.experiment_after or 0):
            block.treated = treated[block.users]
        block.browse(population, random)
        yield block

"""Simulated users and items: the one definition of the click probability."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from fancycle.core.clock import DAY, HOUR, start_of
from fancycle.core.files import Manifest

Strength = Annotated[float, Field(ge=0, le=10)]

MAX_USER_CATEGORY_PAIRS = 25_000_000  # About 600 MB of state.
BASE_LOGIT = -0.5
RECOVERY_HALF_LIFE_HOURS = 48
PERIOD_HOURS = 24
REMEMBERED_CLICKS = 3
LONG_AGO = -1e6


class Simulation(Manifest):
    """The size of a simulated log and the strengths of its effects; 0 switches one off.

    `start` defaults to the day that makes the log end yesterday (UTC). A day's rows do not depend
    on `days`, so with the same `start` a shorter log is a prefix of a longer one. `churn` is the
    share of items replaced each day. After `experiment_after` days, users are split into a
    `control` arm and a `treatment` arm whose slates avoid the categories they are tired of.
    """

    model_config = ConfigDict(extra="forbid")

    users: int = Field(280, ge=1)
    items: int = Field(400, ge=2, le=10_000_000)
    categories: int = Field(16, ge=1, le=1000)
    days: int = Field(10, ge=1, le=3650)
    requests_per_day: float = Field(3.0, gt=0, le=200)
    slate: int = Field(12, ge=1, le=200)
    fatigue: Strength = 1.0
    cycles: Strength = 1.0
    user_differences: Strength = 1.0
    item_quality: Strength = 1.0
    position_bias: Strength = 1.0
    form: Literal["smooth", "threshold"] = "smooth"
    churn: float = Field(0.0, ge=0, le=1)
    experiment_after: int | None = Field(None, ge=0)
    start: date = Field(
        default_factory=lambda given: datetime.now(UTC).date() - timedelta(given["days"])
    )
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.items < max(self.categories, 2 * self.slate):
            raise ValueError("items must be at least the categories, and twice the slate")
        if self.users * self.categories > MAX_USER_CATEGORY_PAIRS:
            raise ValueError(f"users times categories must be at most {MAX_USER_CATEGORY_PAIRS:,}")
        return self


class Population:
    """Users who remember what they saw and clicked, and the items on offer.

    Methods take a batch of requests by distinct users: `users` [R], `times` [R] in epoch ms, and
    `slots` [R, N] in order of position. A slot is a place in the catalogue: it keeps its category,
    while churn changes the item in it. Each user's requests must come in order of time.
    """

    def __init__(self, settings: Simulation) -> None:
        self.settings = settings
        self.origin = start_of(settings.start, "UTC")
        random = np.random.default_rng([settings.seed, 0])
        pairs = (settings.users, settings.categories)

        self.category_of = np.arange(settings.items) % settings.categories
        self.item_in = np.arange(settings.items)
        self.quality = random.standard_normal(settings.items)
        self.patience = random.uniform(2.5, 8, settings.categories)
        self.peak_hour = random.uniform(0, 24, settings.categories)

        spread = min(0.4 * settings.user_differences, 1.0)
        self.activity = random.lognormal(-(spread**2) / 2, spread, settings.users)
        self.propensity = random.standard_normal(settings.users)
        self.liking = random.standard_normal(pairs, np.float32)
        self.habitual_hour = 24 * random.random(pairs, np.float32)

        # Times below are hours since `origin`.
        self.skips = np.zeros(pairs, np.float32)
        self.last_visit = np.zeros(settings.users)
        self.last_clicks = np.full((*pairs, REMEMBERED_CLICKS), LONG_AGO, np.float32)

    def replace_items(self, random: np.random.Generator) -> np.ndarray:
        """One day's churn. Returns the slots that hold a new item."""
        slots = np.flatnonzero(random.random(self.settings.items) < self.settings.churn)
        self.item_in[slots] = self.item_in.max() + 1 + np.arange(len(slots))
        self.quality[slots] = random.standard_normal(len(slots))
        return slots

    def visits(
        self, users: np.ndarray, day: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The users and times of one day's requests, ordered by user and then time."""
        counts = random.poisson(self.settings.requests_per_day * self.activity[users])
        visitors = np.repeat(users, counts)
        times = self.origin + day * DAY + random.integers(DAY, size=len(visitors))
        return visitors, times[np.lexsort((times, visitors))]

    def retrieve(
        self,
        users: np.ndarray,
        count: int,
        random: np.random.Generator,
        avoid_tired: np.ndarray | None = None,
    ) -> np.ndarray:
        """`count` distinct slots for each user, mostly from their favourite categories."""
        settings = self.settings
        weights = np.exp(1.2 * self.liking[users])
        if avoid_tired is not None:
            weights /= 1 + avoid_tired[:, None] * self.skips[users] / self.patience
        edges = weights.cumsum(axis=1)
        points = random.random((len(users), count)) * edges[:, -1:]
        categories = (points[:, :, None] > edges[:, None, :-1]).sum(axis=2)
        sizes = (settings.items - categories - 1) // settings.categories + 1
        slots = categories + settings.categories * random.integers(sizes)

        rows = np.arange(len(users))
        while len(rows):
            order = slots[rows].argsort(axis=1, kind="stable")
            ordered = np.take_along_axis(slots[rows], order, axis=1)
            row, place = np.nonzero(ordered[:, 1:] == ordered[:, :-1])
            slots[rows[row], order[row, place + 1]] = random.integers(settings.items, size=len(row))
            rows = rows[np.unique(row)]
        return slots

    def probability(self, users: np.ndarray, times: np.ndarray, slots: np.ndarray) -> np.ndarray:
        settings = self.settings
        now = self._hours(times)
        pair = (users[:, None], self.category_of[slots])
        taste = 0.5 * (self.liking[pair] - 1) + 0.4 * self.propensity[users, None]
        logit = (
            BASE_LOGIT
            + settings.item_quality * 0.6 * self.quality[slots]
            - settings.position_bias * 0.25 * np.log1p(np.arange(slots.shape[1]))
            + settings.user_differences * taste
            + settings.cycles * self._timeliness(pair, now[:, None])
            - settings.fatigue * self._tiredness(pair, self._recovery(users, now))
        )
        return 1 / (1 + np.exp(-logit))

    def browse(
        self, users: np.ndarray, times: np.ndarray, slots: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Show the slates. Returns the click probabilities and the clicks, which users remember."""
        probability = self.probability(users, times, slots)
        clicked = random.random(slots.shape) < probability
        now, categories = self._hours(times), self.category_of[slots]

        self.skips[users] *= self._recovery(users, now)
        self.last_visit[users] = now
        np.add.at(self.skips, (users[:, None], categories), np.float32(1))
        row, place = np.nonzero(clicked)
        pair = (users[row], categories[row, place])
        self.skips[pair] = 0
        self.last_clicks[pair] = np.column_stack([self.last_clicks[pair][:, 1:], now[row]])
        return probability, clicked

    def _hours(self, times: np.ndarray) -> np.ndarray:
        return (times - self.origin) / HOUR

    def _recovery(self, users: np.ndarray, now: np.ndarray) -> np.ndarray:
        return 0.5 ** ((now - self.last_visit[users]) / RECOVERY_HALF_LIFE_HOURS)[:, None]

    def _tiredness(self, pair: tuple[np.ndarray, np.ndarray], recovery: np.ndarray) -> np.ndarray:
        strain = self.skips[pair] * recovery / self.patience[pair[1]]
        if self.settings.form == "smooth":
            return 3.2 * (1 - np.exp(-strain))
        return 2.8 * (strain > 0.7)

    def _timeliness(self, pair: tuple[np.ndarray, np.ndarray], now: np.ndarray) -> np.ndarray:
        from_habit = now - self.habitual_hour[pair]
        from_peak = now - self.peak_hour[pair[1]]
        since_clicks = now[..., None] - self.last_clicks[pair]
        if self.settings.form == "smooth":
            echoes = _wave(since_clicks) * 0.5 ** (since_clicks / (4 * PERIOD_HOURS))
            return _wave(from_habit) + 0.4 * _wave(from_peak) + 0.8 * echoes.sum(axis=-1)
        recent = (since_clicks > PERIOD_HOURS / 2) & (since_clicks < 3.5 * PERIOD_HOURS)
        due = (recent & _burst(since_clicks)).any(axis=-1)
        return 1.8 * _burst(from_habit) + 0.7 * _burst(from_peak) + 1.6 * due - 0.9


def turns(visitors: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of `Population.visits` in batches: everybody's first request, then second, and so on."""
    turn = np.arange(len(visitors)) - np.searchsorted(visitors, visitors)
    return (np.flatnonzero(turn == number) for number in np.unique(turn))


def _wave(hours: np.ndarray) -> np.ndarray:
    return np.cos(2 * np.pi / PERIOD_HOURS * hours)


def _burst(hours: np.ndarray) -> np.ndarray:
    """Within three hours of a whole number of periods."""
    return (hours + 3) % PERIOD_HOURS < 6

from collections import Counter
from datetime import date

import numpy as np
import pyarrow.parquet as pq
import pytest

from fancycle.core.clock import HOUR
from fancycle.core.config.ab import AbConfig
from fancycle.core.errors import InputError
from fancycle.experiments import simulator
from fancycle.experiments.assignment import assign
from fancycle.experiments.population import Population
from fancycle.experiments.simulator import Simulation, replay, simulate

OFF = dict.fromkeys(["fatigue", "cycles", "user_differences", "item_quality", "position_bias"], 0)


def simulated(folder, **settings):
    out = simulate(Simulation(**{"start": date(2024, 3, 4)} | settings), folder)
    return pq.read_table(out / "logs").to_pandas()


def test_a_short_log_is_a_prefix_of_a_long_one_and_replaces_it(tmp_path):
    long = simulated(tmp_path, users=30, days=6, churn=0.1)
    short = simulated(tmp_path, users=30, days=3, churn=0.1)
    assert len(short) < len(long)
    assert short.equals(long[: len(short)])
    assert not short.equals(simulated(tmp_path, users=30, days=3, churn=0.1, seed=1))


def test_slates_are_whole_and_clicks_follow_the_true_probability(tmp_path, monkeypatch):
    monkeypatch.setattr(simulator, "BLOCK_IMPRESSIONS", 3000)
    rows = simulated(tmp_path, churn=0.05)
    assert 90_000 < len(rows) < 110_000
    assert (rows.groupby("request_id").item_id.nunique() == 12).all()
    bins = rows.groupby(rows.true_probability // 0.2)
    assert np.allclose(bins.clicked.mean(), bins.true_probability.mean(), atol=0.02)
    items = pq.read_table(tmp_path / "items.parquet").to_pandas().set_index("item_id")
    assert 500 < len(items) < 660
    assert (items.category_id[rows.item_id].to_numpy() == rows.category_id).all()


def test_without_effects_of_users_only_item_and_position_matter(tmp_path):
    rows = simulated(tmp_path, users=50, fatigue=0, cycles=0, user_differences=0)
    assert (rows.groupby(["item_id", "position"]).true_probability.nunique() == 1).all()
    assert rows.groupby("position").true_probability.mean().diff().sum() < -0.1
    assert simulated(tmp_path, users=50, **OFF).true_probability.nunique() == 1


class Always:
    """A source of randomness that makes every item clicked (0) or skipped (1)."""

    def __init__(self, draw):
        self.random = lambda shape: np.full(shape, draw)


@pytest.mark.parametrize("form", ["smooth", "threshold"])
def test_skips_tire_one_category_and_a_click_resets_it(form):
    people = Population(Simulation(**OFF | {"fatigue": 1, "form": form}))
    request = np.array([0]), np.array([people.origin])
    tired, both = np.array([[0]]), np.array([[0, 1]])
    fresh = people.probability(*request, both)
    for _ in range(10):
        people.browse(*request, tired, Always(1))
    after = people.probability(*request, both)
    assert after[0, 0] < fresh[0, 0] / 4
    assert after[0, 1] == fresh[0, 1]
    people.browse(*request, tired, Always(0))
    assert (people.probability(*request, both) == fresh).all()


@pytest.mark.parametrize("form", ["smooth", "threshold"])
def test_a_click_makes_its_category_attractive_a_day_later(form):
    people = Population(Simulation(**OFF | {"cycles": 1, "form": form}))
    user, slot = np.array([0]), np.array([[0]])

    def curve():
        times = people.origin + HOUR * np.array([12, 24])
        return np.array([people.probability(user, time[None], slot).item() for time in times])

    before = curve()
    people.browse(user, np.array([people.origin]), slot, Always(0))
    half_day, day = curve() - before
    assert half_day <= 0 < 0.05 < day


def test_replay_ends_where_the_log_does(tmp_path):
    rows = simulated(tmp_path, users=20, days=3)
    people = replay(Simulation.read(tmp_path / "simulation.json"))
    last = rows.groupby("user_id").timestamp.max()[[f"user-{n}" for n in range(20)]]
    assert np.allclose(people.last_visit, (last - people.origin) / HOUR)


def test_real_logs_are_never_written_over(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "2024-03-04.parquet").write_text("mine")
    with pytest.raises(InputError, match="not from a simulation"):
        simulated(tmp_path)
    assert (tmp_path / "logs" / "2024-03-04.parquet").read_text() == "mine"


def test_assignment_follows_weights_and_salt_but_not_the_order_of_arms():
    arms = {"b": {"weight": 3}, "off": {"weight": 0}, "a": {"weight": 1}}

    def split(**ab):
        config = AbConfig(**ab)
        return [assign(f"user-{n}", config) for n in range(10_000)]

    first = split(arms=arms)
    assert Counter(first) == pytest.approx({"a": 2500, "b": 7500}, abs=150)
    assert split(arms=dict(reversed(arms.items()))) == first
    both = Counter(zip(first, split(arms=arms, salt="next"), strict=True))
    assert both["a", "a"] == pytest.approx(625, abs=80)
    assert assign("user-0", AbConfig()) == ""

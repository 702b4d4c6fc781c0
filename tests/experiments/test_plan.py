import numpy as np
import pytest

from fancycle.core.config.ab import AbConfig
from fancycle.core.errors import InputError
from fancycle.experiments.plan import describe, plan
from fancycle.ingest.ingest import ingest
from tests.experiments.support import arm_rows, by_user, configured, user_counts


def with_ab(config, **ab):
    return config.model_copy(update={"ab": AbConfig(**ab)})


@pytest.mark.parametrize(
    ("weights", "z", "cost"),
    [
        ({}, 1.96, 4),
        ({"control": 9, "b": 1}, 1.96, 1 / 0.9 + 1 / 0.1),
        ({"control": 2, "b": 1, "c": 1}, 2.2414, 2 + 4),
    ],
)
def test_users_needed_follow_the_textbook(experiment, weights, z, cost):
    config, log, rows, *_ = experiment
    everyone = by_user([row._replace(arm="all") for row in rows])
    clicks = np.array([user_counts(own)["IPV"] for own in everyone.values()])
    arms = {name: {"weight": weight} for name, weight in weights.items()}
    week = plan(with_ab(config, primary="IPV", arms=arms), log, lift=0.05).lengths[-1]
    expected = cost * ((z + 0.8416) * clicks.std(ddof=1) / (0.05 * clicks.mean())) ** 2
    assert (week.days, week.users) == (7, len(clicks))
    assert week.users_needed == pytest.approx(expected, rel=0.01)


def test_days_are_measured_then_extrapolated_then_given_up(experiment):
    config, log, *_ = experiment
    table = plan(config, log, lift=0.1).lengths
    assert table[2].users_needed_with_cuped < table[2].users_needed
    near = plan(config, log, lift=table[2].detectable * 1.001)
    assert (near.days, near.extrapolated) == (3, False)
    far = plan(config, log, lift=table[-1].detectable * 0.9)
    assert far.days > 7
    assert "extrapolated" in describe(far)
    assert plan(config, log, lift=table[2].detectable * 1.001, traffic=0.5).days > 3
    assert "within a year" in describe(plan(config, log, lift=0.001))


def test_a_log_without_clicks_cannot_be_planned_from(tmp_path):
    config = configured(tmp_path, arm_rows("control", rate=0))
    with pytest.raises(InputError, match="PCTR does not vary"):
        plan(config, ingest(config), lift=0.05)

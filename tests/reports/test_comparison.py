import math

import numpy as np
import pytest
from scipy.special import expit

from fancycle.models import metrics
from fancycle.models.comparison import Rows, gain, standings
from tests.reports.oracles import looped_gauc, pairwise_auc


def world(random, users=60, each=20):
    """Rows whose users differ in click rate, and the logits behind them."""
    owner = np.arange(users).repeat(each)
    logits = random.normal(size=users)[owner] + random.normal(size=len(owner)) - 1
    clicked = random.random(len(owner)) < expit(logits)
    return Rows(clicked, owner * 7 + 3, np.arange(len(owner)) // 5), logits


def noisy(random, rows, logits, noises):
    """A model for each noise, whose errors are partly the user's."""
    shared = random.normal(size=rows.user_codes.max() + 1)[rows.user_codes]
    return np.array(
        [expit(logits + n * (shared + random.normal(size=len(logits)))) for n in noises]
    )


def test_figures_are_means_over_seeds_of_plain_loops():
    random = np.random.default_rng(0)
    rows, logits = world(random)
    scores = {
        "a": noisy(random, rows, logits, [0.2, 0.3, 0.5]),
        "b": noisy(random, rows, logits, [1] * 3),
    }
    found = standings(rows, scores, {"a": 1, "b": 2}, "b")
    aucs = {name: [pairwise_auc(rows.clicked, s) for s in scores[name]] for name in scores}
    a, b = found["a"], found["b"]
    assert (a.auc, a.spread.auc) == pytest.approx((np.mean(aucs["a"]), np.std(aucs["a"], ddof=1)))
    for value, groups in ((a.gauc, rows.users), (a.request_auc, rows.requests)):
        assert value == pytest.approx(
            np.mean([looped_gauc(rows.clicked, s, groups) for s in scores["a"]])
        )
    likelihood = np.where(rows.clicked, scores["a"], 1 - scores["a"])
    assert a.log_loss == pytest.approx(-np.log(likelihood).mean())
    assert a.rela_impr == pytest.approx((a.auc - 0.5) / (np.mean(aucs["b"]) - 0.5) - 1)
    assert a.gauc_gain.estimate == pytest.approx(a.gauc - b.gauc)
    assert 0 < a.auc_gain.low < a.auc - b.auc < a.auc_gain.high
    assert b.auc_gain is None and b.rela_impr is None


def test_one_seed_gives_the_gates_interval():
    random = np.random.default_rng(1)
    rows, logits = world(random)
    a, b = noisy(random, rows, logits, [0.3, 0.6])
    found = gain(rows, a, b)
    expected = metrics.paired_difference(rows.clicked, a, b, rows.users)
    assert (found.estimate, found.low, found.high) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("metric", ["auc", "gauc"])
@pytest.mark.parametrize("luck", [0, 0.3])
def test_equally_good_models_seldom_differ(metric, luck):
    """With `luck`, seeds differ by far more than users explain, which a naive interval misses."""
    random, alarms, trials = np.random.default_rng(2), 0, 150
    for _ in range(trials):
        rows, logits = world(random, users=80, each=12)
        a, b = (noisy(random, rows, logits, random.normal(0.7, luck, 3)) for _ in range(2))
        found = gain(rows, a, b, metric)
        alarms += not found.low <= 0 <= found.high
    assert 1 <= alarms <= 0.09 * trials


def test_what_is_undefined_is_nan():
    clicked = np.array([True, False, True, False])
    rows = Rows(clicked, np.arange(4), np.arange(4))
    scores = {"a": np.array([[0.9, 0.1, 0.8, 0.2]]), "chance": np.full((1, 4), 0.5)}
    a = standings(rows, scores, {"a": 0, "chance": 0}, "chance")["a"]
    assert (a.auc, a.auc_gain.estimate) == (1, 0.5)
    assert all(map(math.isnan, (a.gauc, a.request_auc, a.spread.auc, a.rela_impr, a.gauc_gain.low)))
    assert str(a.gauc_gain) == "-"

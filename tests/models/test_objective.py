import numpy as np
import pytest
from numpy.testing import assert_allclose

from fancycle.core.config.training import TrainingConfig
from fancycle.models.model import Outputs
from fancycle.models.objective import Dense, beta, losses, update_dense, update_rows

random = np.random.default_rng(0)


def log_loss(logit, label):
    p = 1 / (1 + np.exp(-logit))
    return -(label * np.log(p) + (1 - label) * np.log(1 - p))


@pytest.mark.parametrize("labelled", [0.0, 0.5])
def test_the_loss_is_equation_9(labelled):
    click, fatigue = random.normal(size=(2, 4, 3)).astype(np.float32)
    clicked, tired, known = (random.random((3, 4, 3)) < [[[0.5]], [[0.5]], [[labelled]]]).astype(
        np.float32
    )
    batch = {
        "clicked": clicked,
        "weight": 1 / 12,
        "fatigue_label": tired,
        "fatigue_weight": known / 12,
    }
    total, main = losses(Outputs(click, fatigue), batch, np.float32(500))
    assert_allclose(main, log_loss(click, clicked).mean(), rtol=1e-5)
    assert_allclose(total, main + 0.255 * (log_loss(fatigue, tired) * known).mean(), rtol=1e-5)


def test_beta_rises_and_stays():
    assert_allclose(beta(np.float32([0, 1000, 10**6])), [0.01, 0.5, 0.5], rtol=1e-6)


@pytest.mark.parametrize("optimizer", ["adam", "adagrad"])
def test_dense_updates_follow_the_optimisers_formulas(optimizer):
    settings = TrainingConfig(optimizer=optimizer, learning_rate=0.1)
    weights, m, v = np.zeros((3, 5))
    state = Dense(*np.zeros((4, 5), np.float32))
    for step, scale in enumerate((1, 100, 0.1), 1):
        gradient = random.normal(size=5) * scale
        state = update_dense(state, gradient.astype(np.float32), np.float32(step), settings)
        gradient *= min(1, 5 / np.linalg.norm(gradient))
        if optimizer == "adam":
            m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
            weights = weights - 0.1 * m / (1 - 0.9**step) / np.sqrt(v / (1 - 0.999**step))
        else:
            v = v + gradient**2
            weights = weights - 0.1 * gradient / np.sqrt(v)
        assert_allclose(state.weights, weights, atol=1e-4)


def test_a_row_without_gradient_stays_as_it_is():
    rows, gradient = np.ones((2, 2), np.float32), np.float32([[0, 0], [3, 4]])
    settings = TrainingConfig(embedding_learning_rate=0.5)
    new, squares = update_rows(rows, np.float32([[1], [3.5]]), gradient, settings)
    assert_allclose(squares, [[1], [16]])
    assert_allclose(new, [[1, 1], [1 - 0.5 * 3 / 4, 1 - 0.5 * 4 / 4]], rtol=1e-5)

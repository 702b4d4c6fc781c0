import numpy as np
import pytest

from fancycle.core.config.gate import GateConfig
from fancycle.models.gate import judge
from fancycle.models.verdict import Verdict

GATE = GateConfig()


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def day(rows=20_000, seed=0):
    """Labels, users, the true logits, and a source of noise."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(-1.5, 1, rows)
    return rng.random(rows) < sigmoid(logits), rng.integers(rows // 10, size=rows), logits, rng


def test_a_true_model_passes_and_its_verdict_survives_json():
    labels, users, logits, _ = day()
    verdict = judge(GATE, labels, users, sigmoid(logits), sigmoid(logits))
    assert verdict.refusals == ()
    assert verdict.difference == (0, 0, 0)
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_noise_does_not_pass_even_on_small_days():
    verdicts = []
    for seed in range(300):
        labels, users, _, rng = day(300, seed)
        verdicts.append(judge(GATE, labels, users, 0.2 + rng.random(300) / 100))
    assert sum(verdict.quality.auc > GATE.min_auc for verdict in verdicts) > 15
    assert sum(not verdict.refusals for verdict in verdicts) <= 1


def test_a_refusal_gives_the_value_and_the_threshold():
    labels, users, logits, _ = day()
    verdict = judge(GateConfig(min_auc=0.9), labels, users, sigmoid(logits))
    [reason] = verdict.refusals
    assert f"{verdict.quality.auc:.4f}" in reason
    assert "gate.min_auc is 0.9" in reason


def test_a_worse_challenger_is_refused_although_it_clears_the_floor():
    labels, users, logits, rng = day()
    worse = sigmoid(logits + rng.normal(0, 0.4, len(logits)))
    assert judge(GATE, labels, users, worse).refusals == ()
    [reason] = judge(GATE, labels, users, worse, sigmoid(logits)).refusals
    assert "below the champion's" in reason


def test_a_day_too_small_to_rule_out_a_loss_refuses():
    labels, users, logits, rng = day(400, seed=2)
    a, b = (sigmoid(logits + rng.normal(0, 0.7, 400)) for _ in range(2))
    [reason] = judge(GateConfig(max_loss=1), labels, users, a, b).refusals
    assert "gate.margin" in reason


def test_small_losses_do_not_add_up():
    labels, users, logits, rng = day(200_000)
    noise = rng.normal(size=len(logits))
    best = champion = sigmoid(logits)
    deficit, passes = 0.0, []
    for week in range(1, 7):
        challenger = sigmoid(logits + np.sqrt(0.02 * week) * noise)
        verdict = judge(GATE, labels, users, challenger, champion, deficit)
        passes.append(not verdict.refusals)
        if passes[-1]:
            champion, deficit = challenger, verdict.deficit
        elif passes[-2]:
            assert -verdict.difference[0] < GATE.max_loss  # Alone, it would be tolerated.
            assert "earlier models' losses" in verdict.refusals[0]
    assert passes[0] and not passes[-1]
    assert -judge(GATE, labels, users, champion, best).difference[0] <= GATE.max_loss
    assert judge(GATE, labels, users, best, champion, deficit).deficit == pytest.approx(0)


def test_calibration_is_judged_unless_skips_are_sampled_or_the_champion_is_further_off():
    labels, users, logits, _ = day()
    high, higher = sigmoid(logits + 1), sigmoid(logits + 2)
    assert "times the clicks" in judge(GATE, labels, users, high).refusals[0]
    assert "times the clicks" in judge(GATE, labels, users, sigmoid(logits - 1)).refusals[0]
    assert judge(GATE, labels, users, high, sigmoid(logits)).refusals
    assert not judge(GATE, labels, users, high, calibrated=False).refusals
    assert not judge(GATE, labels, users, high, higher).refusals


@pytest.mark.parametrize(
    ("clicks", "score", "reason"),
    [(0, 0.5, "gate.min_clicks"), (100, 0.5, "positives_only"), (60, np.nan, "not finite")],
)
def test_a_day_or_scores_that_cannot_be_judged_refuse(clicks, score, reason):
    verdict = judge(GATE, np.arange(100) < clicks, np.arange(100), np.full(100, score))
    assert reason in verdict.refusals[0]
    assert "auc" not in verdict.figures

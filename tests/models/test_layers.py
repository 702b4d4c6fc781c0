"""Each module of both papers against a NumPy reading of its equations, one candidate at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fancycle.models.layers.attention import TargetAttention
from fancycle.models.layers.cycle import GatedFilterUnit, TimeCycleModule
from fancycle.models.layers.fatigue import FatigueRepresentationModule
from fancycle.models.layers.interest import UserInterestModule
from fancycle.models.layers.time import AbsoluteTimeEncoding, RelativeTimeEncoding, TimeEncodingUnit

B, N, L, D = 3, 4, 5, 6
LENGTHS = (5, 2, 0)
VALID = (np.arange(L) < np.array(LENGTHS)[:, None]).astype(np.float32)
random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def with_random_weights(layer, *inputs):
    layer(*inputs)
    for weight in layer.weights:
        weight.assign(normal(*weight.shape) * 0.3)
    return layer(*inputs)


def linear(layer, *parts):
    result = np.concatenate(parts, -1) @ layer.kernel.numpy()
    return result if layer.bias is None else result + layer.bias.numpy()


def mlp(layer, *parts, activate_last=False):
    x = np.concatenate(parts, -1)
    for number, step in enumerate(layer.steps, 1):
        x = linear(step, x)
        if activate_last or number < len(layer.steps):
            x = np.where(x > 0, x, 0.2 * x)
    return x


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


def attend(layer, query, memory):
    q, k, v = query @ layer.query.numpy(), memory @ layer.key.numpy(), memory @ layer.value.numpy()
    heads = [
        softmax(k[:, head] @ q[head] / np.sqrt(len(head))) @ v[:, head]
        for head in np.split(np.arange(layer.size), layer.heads)
    ]
    return np.concatenate(heads) @ layer.out.numpy()


def each_candidate():
    return [(b, n, LENGTHS[b]) for b in range(B) for n in range(N)]


def test_user_interest_module():
    layer = UserInterestModule(size=8, heads=2, hidden=(16, 4))
    user, context, item, clicks = normal(B, 3), normal(B, 2), normal(B, N, 7), normal(B, L, D)
    main, bias = with_random_weights(layer, user, context, item, clicks, VALID)
    for b, n, length in each_candidate():
        past = clicks[b, :length]
        encoded = np.reshape([attend(layer.self_attention, click, past) for click in past], (-1, 8))
        a_u = attend(layer.user_attention, user[b], encoded)
        a_i = attend(layer.target_attention, item[b, n], encoded)
        parts = (user[b], context[b], a_u, item[b, n], a_i)
        assert_allclose(main[b, n], mlp(layer.main_net, *parts, activate_last=True), atol=1e-4)
        assert_allclose(
            bias[b], mlp(layer.bias_net, user[b], context[b], activate_last=True), atol=1e-4
        )


@pytest.mark.parametrize("without", [None, "tftn", "cmn", "ucn"])
def test_fatigue_representation_module(without):
    layer = FatigueRepresentationModule(**({without: False} if without else {}))
    signal = [normal(B, N, 32)] if without == "tftn" else [normal(B, N, 17), normal(B, N, 17)]
    category, activeness = normal(B, N, 5), normal(B, 4)
    found = with_random_weights(layer, signal, category, activeness)
    for b, n, _ in each_candidate():
        f = signal[0][b, n]
        if without != "tftn":
            f = mlp(layer.tftn.of_amplitude, f / 8) * mlp(layer.tftn.of_phase, signal[1][b, n] / 8)
        if without != "cmn":
            f = (
                mlp(layer.cmn.upper_bound, category[b, n])
                - mlp(layer.cmn.patience, category[b, n]) * f
            )
        if without != "ucn":
            f = mlp(layer.ucn.confidence, activeness[b]) * f
        assert_allclose(found[b, n], f, rtol=1e-4, atol=1e-4)


def test_target_attention():
    layer, targets, clicks = TargetAttention(), normal(B, N, D), normal(B, L, D)
    found = with_random_weights(layer, targets, clicks, VALID)
    kernel = np.vstack([layer.of_target.kernel, layer.of_click.kernel, layer.of_product.numpy().T])
    for b, n, length in each_candidate():
        q, past = targets[b, n], clicks[b, :length]
        hidden = [
            np.concatenate([q, k, q * k]) @ kernel + layer.of_target.bias.numpy() for k in past
        ]
        scores = np.array([np.maximum(h, 0) @ layer.out.numpy()[:, 0] for h in hidden])
        assert_allclose(found[b, n], softmax(scores) @ past, atol=1e-5)


def absolute(layer, slot):
    total, first = 0, 0
    for period, index in zip((12, 7, 24), np.unravel_index(slot, (12, 7, 24)), strict=True):
        for j in (1, 2):
            rows = [first + (index + step) % period for step in range(-j, j + 1)]
            window = np.pad(layer.embeddings.numpy()[rows], ((1, 1), (0, 0)))
            convolved = [
                (window[i : i + 3] * layer.kernel.numpy()).sum(0) for i in range(2 * j + 1)
            ]
            total += np.maximum(convolved, 0).max(0)
        first += period
    return total


def relative(layer, hours):
    angles = np.asarray(layer.frequencies(), np.float64) * hours
    return np.sqrt(1 / (D / 2)) * np.concatenate([np.cos(angles), np.sin(angles)])


def test_absolute_time_wraps_around_the_year_the_week_and_the_day():
    layer, slots = AbsoluteTimeEncoding(D), np.array([0, 23, 700, 12 * 7 * 24 - 1])
    [found] = with_random_weights(layer, slots)
    assert_allclose(found, [absolute(layer, slot) for slot in slots], atol=1e-5)


def test_relative_time_starts_with_periods_of_a_day_and_a_week():
    periods = 2 * np.pi / np.asarray(RelativeTimeEncoding(16).frequencies())
    assert_allclose(periods[:2], [24, 168], rtol=1e-6)


def test_time_encoding_unit():
    layer, ages = TimeEncodingUnit(D), np.abs(normal(B, L)) * 30
    slot, click_slot = random.integers(2016, size=B), random.integers(2016, size=(B, L))
    now, then = with_random_weights(layer, slot, click_slot, ages)
    for b in range(B):
        assert_allclose(
            now[b], relative(layer.relative, 0) + absolute(layer.absolute, slot[b]), atol=1e-4
        )
        for k in range(L):
            q_k = relative(layer.relative, ages[b, k]) + absolute(layer.absolute, click_slot[b, k])
            assert_allclose(then[b, k], q_k, atol=1e-4)


def test_gated_filter_and_time_cycle_module():
    targets, clicks, now, then = normal(B, N, D), normal(B, L, D), normal(B, D), normal(B, L, D)
    layer, gates = TimeCycleModule(D), GatedFilterUnit(0.5)(targets, clicks)
    found = with_random_weights(layer, now, then, gates, VALID)
    assert 0.2 < np.mean(np.asarray(gates) == 0) < 0.8
    for b, n, length in each_candidate():
        e_a, past = targets[b, n], clicks[b, :length]
        similarity = (1 + past @ e_a / np.linalg.norm(past, axis=1) / np.linalg.norm(e_a)) / 2
        denoised = np.where(similarity >= 0.5, similarity, 0)[:, None] * then[b, :length]
        w_q, w_k, w_v = (weight.numpy() for weight in (layer.query, layer.key, layer.value))
        alpha = softmax(denoised @ w_k @ (now[b] @ w_q) / np.sqrt(D))
        assert_allclose(found[b, n], alpha @ (denoised @ w_v), atol=1e-5)

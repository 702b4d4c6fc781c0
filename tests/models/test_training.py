import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fancycle.core.errors import InputError
from fancycle.core.workspace import Workspace
from fancycle.features.build import build_features
from fancycle.features.records import Lists, Requests
from fancycle.ingest.ingest import ingest
from fancycle.models import fitting
from fancycle.models.batches import Batcher, assemble
from fancycle.models.feed import Source
from fancycle.models.learning import prepare
from fancycle.models.manifest import cold_reason
from fancycle.models.state import load_state
from fancycle.models.training import train
from tests.models import steps_elsewhere
from tests.support import tiny_config


def changed(settings, **values):
    return settings.model_copy(update=values)


@given(st.lists(st.tuples(st.integers(1, 90), st.integers(0, 50)), min_size=1), st.integers(1, 200))
def test_batches_hold_every_impression_once_beside_its_own_clicks(sizes, impressions):
    slates, lengths = np.array(sizes).T
    owners = np.arange(len(sizes))
    candidates = {"row": np.arange(slates.sum()), "owner": owners.repeat(slates)}
    clicks = Lists(lengths, {"click_owner": owners.repeat(lengths)})
    data = Requests({"user": owners}, {"candidates": Lists(slates, candidates), "clicks": clicks})
    seen = []
    for plan in Batcher(impressions, history=50).plans(data, np.random.default_rng(0)):
        batch = assemble(data, plan)
        for request, place in np.argwhere(batch["candidates_valid"]):
            user = batch["user"][request]
            seen.append(batch["row"][request, place])
            assert batch["owner"][request, place] == user
            past = batch["click_owner"][request][batch["clicks_valid"][request] > 0]
            assert past.tolist() == [user] * lengths[user]
    assert sorted(seen) == list(range(slates.sum()))


@pytest.mark.parametrize(
    ("backend", "models"),
    [("jax", ["fancycle", "fan", "dicycle", "sasrec", "gru4rec"]), ("tensorflow", ["fancycle"])],
)
def test_either_backend_on_two_devices_matches_tensorflow_on_one(
    exported, tmp_path, backend, models
):
    config, _, trained, _ = exported
    manifest, out = config.workspace / trained.path / "trained.json", tmp_path / "out.npz"
    command = [sys.executable, steps_elsewhere.__file__, backend, config.workspace, manifest, out]
    subprocess.run([*command, *models], check=True)
    for model in models:
        settings = changed(trained.settings, model=model, batch_size=240)
        here, _ = steps_elsewhere.few_steps(
            Workspace.open(config.workspace), trained.features, settings
        )
        assert here[3] < here[0]
        there = np.load(out)[model]
        assert_allclose(there[:4], here[:4], atol=1e-6, err_msg=model)
        # Adam makes a whole step of a gradient that is all round-off. The trained batch's loss
        # cannot feel such a weight, but another batch's logits can.
        assert_allclose(there[4:], here[4:], atol=2e-3, err_msg=model)


def test_a_step_moves_only_the_rows_that_its_batch_touches(exported):
    config, _, trained, _ = exported
    settings = changed(trained.settings, model="din", batch_size=24)
    _, feed, learner = prepare(Workspace.open(config.workspace), trained.features, settings)
    batch = next(feed.training([Source(trained.features.parts["train"][0])], [0]))
    before = learner.get().tables["user"]
    learner.step(batch)
    moved = np.flatnonzero((learner.get().tables["user"] != before).any(axis=1))
    assert 1 <= len(moved) <= 2
    assert set(moved) <= set(batch.rows["user"])


def test_batches_made_on_several_threads_are_those_made_on_one(exported, monkeypatch):
    config, _, trained, _ = exported
    settings = changed(trained.settings, model="fan", batch_size=96)
    _, feed, _ = prepare(Workspace.open(config.workspace), trained.features, settings)
    sources, passes = [Source(shard) for shard in trained.features.parts["train"]], []
    for workers in (0, 3):
        monkeypatch.setattr("fancycle.models.feed._WORKERS", workers)
        passes.append([tuple(batch) for batch in feed.training(sources, [0], skip=2)])
    assert len(passes[0]) > 20
    np.testing.assert_equal(*passes)


def test_training_that_is_cut_off_resumes_and_ends_the_same(exported, monkeypatch):
    config, _, trained, _ = exported
    workspace = Workspace.open(config.workspace)
    settings = changed(trained.settings, model="lr", max_epochs=2, batch_size=2048)
    whole = train(workspace, trained.features, settings)
    expected = load_state(workspace / whole.weights)
    (workspace / whole.path).rename(workspace / "tmp/whole")

    passes = []

    def preempt(label, done, total):
        passes.append(label)
        if label.endswith("pass 2") and 0.5 < done / total < 1 and "cut" not in passes:
            passes.append("cut")
            raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitting, "advance", preempt)
    with pytest.raises(KeyboardInterrupt):
        train(workspace, trained.features, settings)
    resumed = train(workspace, trained.features, settings)
    assert "Training, pass 1" not in passes[passes.index("cut") :]
    assert resumed.rows_trained == whole.rows_trained
    found = load_state(workspace / resumed.weights)
    assert_allclose(found.dense.average, expected.dense.average, atol=1e-6)
    assert_allclose(found.tables["item"], expected.tables["item"], atol=1e-6)


def test_a_warm_start_adds_new_ids_and_trains_on_new_days_and_matured_labels(tmp_path):
    config = tiny_config(tmp_path, users=40, churn=0.2)
    settings = changed(config.training, max_epochs=1)
    log, workspace = ingest(config), Workspace.open(config.workspace)
    day = log.days[-1].day
    parent = train(workspace, build_features(config, log, day - timedelta(1)), settings)
    features = build_features(config, log, day, parent.features)
    rows = {name: sum(shard.impressions for shard in part) for name, part in features.parts.items()}
    # The cold start kept its labels clear of its validation day, so two days have matured since.
    assert rows == {"train": log.days[-2].rows, "revisit": log.days[-6].rows + log.days[-5].rows}

    old, new = (
        (workspace / f.vocabularies / "item.txt").read_text() for f in (parent.features, features)
    )
    assert new.startswith(old)
    assert len(new) > len(old)
    before = load_state(workspace / parent.weights).tables["item"]
    _, feed, learner = prepare(workspace, features, settings, parent)
    assert_array_equal(learner.get().tables["item"][: len(before)], before)
    revisited = list(
        feed.training([Source(s, revisit=True) for s in features.parts["revisit"]], [0])
    )
    assert not any(batch.columns["weight"].any() for batch in revisited)
    assert any(batch.columns["fatigue_weight"].any() for batch in revisited)

    child = train(workspace, features, settings, parent)
    assert child.rows_trained == sum(rows.values())
    assert child.steps > parent.steps

    assert "item_size" in cold_reason(parent, changed(settings, item_size=8))
    assert cold_reason(parent, changed(settings, learning_rate=0.5)) is None
    shorter = changed(config, features=changed(config.features, history=9))
    assert "history" in build_features(shorter, log, day, parent.features).cold_reason


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"gpus": 64}, "asks for 64 GPUs"),
        ({"model": "dicylce"}, "Did you mean 'dicycle'"),
        ({"network": "no_such_module:Net"}, "no such module"),
        ({"network": "pathlib:Path"}, "not a subclass"),
    ],
)
def test_what_cannot_be_trained_is_explained(exported, values, message):
    config, _, trained, _ = exported
    with pytest.raises(InputError, match=message):
        train(
            Workspace.open(config.workspace), trained.features, changed(trained.settings, **values)
        )

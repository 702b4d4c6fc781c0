import shutil
from contextlib import closing

import numpy as np
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from fancycle.core.workspace import Workspace
from fancycle.features.build import build_features
from fancycle.features.schema import raw_inputs
from fancycle.ingest.ingest import ingest
from fancycle.models.catalogue import MODELS
from fancycle.models.prediction import predict_part
from fancycle.models.training import train
from fancycle.serving.export import export, warmup_requests
from fancycle.serving.model_info import ModelInfo
from fancycle.serving.runtime import Runtime
from fancycle.serving.scoring import raw_requests, score_part
from tests.support import tiny_config


def arrays(request):
    return {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}


@pytest.fixture(scope="module")
def requests(exported):
    config, log, trained, _ = exported
    _, padded = next(raw_requests(config, log, trained.features.split.test))
    return {name: padded[name][:6] for name in raw_inputs(config.features)}


@pytest.mark.parametrize("model", MODELS)
def test_every_model_exports_as_plain_ops_and_ignores_padding(exported, requests, model):
    config, _, parent, _ = exported
    workspace, groups = Workspace.open(config.workspace), raw_inputs(config.features)
    settings = config.training.model_copy(update={"model": model, "max_epochs": 1})
    parts = dict.fromkeys(("train", "valid"), parent.features.parts["valid"])
    folder = export(
        workspace, train(workspace, parent.features.model_copy(update={"parts": parts}), settings)
    )
    graph = (folder / "saved_model.pb").read_bytes()
    assert not any(op in graph for op in (b"XlaCallModule", b"_XlaMustCompile", b"PyFunc"))

    def each(change, *wanted):
        return {n: change(v) if groups[n].group in wanted else v for n, v in requests.items()}

    def pad(values):
        return np.pad(values, ((0, 0), (3, 2)), constant_values="" if values.dtype == object else 0)

    with closing(Runtime(folder)) as runtime:
        for request, known in zip(
            warmup_requests(folder), ModelInfo.of(folder).known_scores, strict=True
        ):
            assert_allclose(runtime.run(arrays(request))["scores"].ravel(), known, atol=1e-5)
        scores = runtime.run(requests)["scores"]
        assert scores.std() > 0
        padded = runtime.run(each(pad, "clicks", "exposures", "candidates"))["scores"]
        assert_allclose(padded, pad(scores), atol=1e-6)
        alone = runtime.run(each(lambda values: values[:, 4:5], "candidates"))["scores"]
        assert_allclose(alone, scores[:, 4:5], atol=1e-6)
        first = runtime.run({name: values[:1] for name, values in requests.items()})["scores"]
        assert_allclose(first, scores[:1], atol=1e-6)

        strangers = each(lambda values: values[:, :0], "clicks", "exposures")
        for name in ("user_id", "item_id", "category_id"):
            strangers[name] = np.full_like(strangers[name], "never seen")
        strangers["item_clicks"] = np.full_like(strangers["item_clicks"], np.nan)
        for values in runtime.run(strangers).values():
            assert ((values > 0) & (values < 1)).all()


def test_lists_of_unequal_width_are_refused(exported, requests):
    with closing(Runtime(exported[3])) as runtime, pytest.raises(tf.errors.InvalidArgumentError):
        runtime.run(requests | {"click_time": np.pad(requests["click_time"], ((0, 0), (0, 1)))})


def test_the_export_moved_elsewhere_scores_as_the_trained_network(exported, tmp_path):
    config, log, trained, folder = exported
    moved = shutil.copytree(folder, tmp_path / "moved")
    features = build_features(config, log, trained.features.day, with_test=True)
    expected = predict_part(Workspace.open(config.workspace), trained, features.parts["test"])
    score_part(moved, config, log, features.split.test, tmp_path / "scores.parquet")
    found = pq.read_table(tmp_path / "scores.parquet")["score"].to_numpy()
    assert len(found) == log.days[-1].rows
    assert_allclose(np.sort(found), np.sort(expected), atol=1e-3)  # Shards hold half precision.


def test_skips_are_counted_since_the_last_click_on_the_category(exported, tmp_path):
    config, log, trained, folder = exported
    whole = trained.features.split.train.model_copy(update={"end": trained.trained_until})
    score_part(folder, config, log, whole, tmp_path / "scores.parquet")
    rows = pq.read_table(tmp_path / "scores.parquet").to_pandas().query("user_id == 'user-3'")
    skips = {}
    for _, slate in rows.groupby("timestamp"):
        assert slate.skips.tolist() == [skips.get(category, 0) for category in slate.category_id]
        for category, shown in slate.groupby("category_id"):
            skips[category] = 0 if shown.clicked.any() else skips.get(category, 0) + len(shown)
    assert rows.skips.max() > 3


def test_warm_up_requests_hold_no_real_user(exported):
    users = {arrays(request)["user_id"][0] for request in warmup_requests(exported[3])}
    assert users == {b"warm-up"}


def test_an_input_that_training_never_had_changes_no_score(tmp_path):
    config = tiny_config(tmp_path, model="fancycle", users=60, days=1)
    config = config.model_copy(update={"split": config.split.model_copy(update={"by": "time"})})
    log, workspace = ingest(config), Workspace.open(config.workspace)
    features = build_features(config, log, log.days[-1].day)
    folder = export(workspace, train(workspace, features, config.training))
    _, padded = next(raw_requests(config, log, features.split.test))
    # These counts stay within one bucket, so only their untrained weights could tell them apart.
    few, more = (
        {"item_impressions": padded["item_impressions"] + count} for count in (9000, 11000)
    )
    with closing(Runtime(folder)) as runtime:
        assert_allclose(
            runtime.run(padded | few)["scores"], runtime.run(padded | more)["scores"], atol=1e-6
        )

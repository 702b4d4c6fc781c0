"""Settings, alerts, the record and retention: what the steps share."""

import logging
import math
import os
import time
from pathlib import Path

import pytest

from fancycle.components.alerts import alert
from fancycle.components.gate import choose_champion
from fancycle.components.record import Failure, RunRecord
from fancycle.components.retention import tidy
from fancycle.components.settings import pack, unpack
from fancycle.components.step import Run, step
from fancycle.core.clock import start_of
from fancycle.core.config import Config, load_config
from fancycle.core.config.alerts import AlertsConfig
from fancycle.core.errors import InputError
from fancycle.features.split import Part
from fancycle.models.verdict import Verdict
from fancycle.serving.registry import Registry
from tests.pipelines.support import webhook
from tests.registry.support import QUALITY, changed, march, publish

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path):
    return Run.open(Config(workspace=tmp_path), "this")


@pytest.mark.parametrize("file", [*ROOT.glob("examples/*.toml"), ROOT / "deploy/fancycle.toml"])
def test_a_config_reaches_the_steps_unchanged(file):
    config = load_config(file, {"training.preset": "fan"})
    assert unpack(pack(config).text) == config


@pytest.mark.parametrize(
    "secret",
    ["s3://key:hunter2@bucket/x", "https://a.example/x?sig=hunter2", "--s3_secret=hunter2"],
)
def test_credentials_inside_values_are_left_out(secret):
    config = Config.model_validate({"beam": {"options": ["--direct_num_workers=2", secret]}})
    text, secrets = pack(config, with_defaults=True)
    assert "hunter2" not in text and "direct_num_workers" in text
    assert secrets == {"FANCYCLE_BEAM_OPTIONS_1": secret}


def test_a_redis_url_is_a_secret_if_it_has_a_password():
    config = Config.model_validate({"serving": {"redis": "redis://:hunter2@store:6379/0"}})
    assert "hunter2" not in pack(config).text
    assert [*pack(config).secrets] == ["FANCYCLE_SERVING_REDIS"]


def test_a_retry_wipes_out_the_failure_of_the_attempt_before(run):
    settings = pack(run.config).text
    with pytest.raises(InputError), step("ingest", settings, "this"):
        raise InputError("not there yet")
    failure = RunRecord.read(run.workspace, "this").failure
    assert failure == Failure(step="ingest", message="not there yet", exit_code=2)
    with step("ingest", settings, "this"):
        pass
    assert RunRecord.read(run.workspace, "this").failure is None


def test_a_failure_quotes_no_password():
    error = InputError("Cannot read https://me:hunter2@a.example/x?sig=hunter2 today. Is it there?")
    assert Failure.of("ingest", error).message == (
        "Cannot read https://***a.example/x?*** today. Is it there?"
    )


def test_a_record_with_an_undefined_metric_can_be_read_again(run):
    run.record.verdict = Verdict(
        quality=QUALITY.model_copy(update={"gauc": math.nan}), difference=(0, math.nan, math.nan)
    )
    run.save()
    assert math.isnan(RunRecord.read(run.workspace, "this").verdict.quality.gauc)


def test_a_broken_webhook_only_warns_and_chat_markup_stays_text(run, caplog):
    run.record.message = "saw the category <!channel>"
    with webhook(500) as (url, posts), caplog.at_level(logging.INFO, "fancycle"):
        alert(AlertsConfig(webhook=url), run.record)
    assert "&lt;!channel&gt;" in posts[0]["text"]
    assert "not delivered (HTTP Error 500" in caplog.text and "hunter2" not in caplog.text


def test_no_model_is_champion_on_a_day_that_it_trained_on(run):
    def champion(day):
        model = Registry.read(run.workspace).model("fancycle")
        found = choose_champion(model, Part(start=start_of(march(day), "UTC"), end=2**62))
        return found and found.version

    versions = [publish(run.config, None, march(day)) for day in (2, 4)]
    assert [champion(day) for day in (1, 2, 3, 4, 5)] == [None, 1, 1, 2, 2]
    (versions[1].path / "saved_model.pb").write_text("torn")
    assert champion(5) == 1


def test_retention_removes_only_what_is_old_and_that_nothing_needs(run):
    spared = [
        "features/live/vocabularies",
        "models/live",
        "features/busy/shards",
        "log/days/unknown",
        "features/fresh/shards",
        "tmp/fresh",
        "features/.staging-fresh",
    ]
    doomed = [
        "features/live/shards",
        "features/retired",
        "models/retired",
        "checkpoints/lost",
        "exports/old",
        "tmp/killed",
        "log/days/.staging-killed",
    ]
    config, root = changed(run.config, registry={"keep": 1}), run.workspace.root
    for day, name in enumerate(("retired", "target", "live"), 1):
        publish(config, None, march(day), needs=(f"features/{name}", f"models/{name}"))
    for folder in (*spared, *doomed):
        (root / folder).mkdir(parents=True)
        (root / folder / "file").touch()
    for path in root.rglob("*"):
        if not (path.name == "file" and "fresh" in str(path.relative_to(root))):
            os.utime(path, (time.time() - 4 * 24 * 3600,) * 2)
    other = Run.open(config, "other")
    other.record.needs = ("features/busy",)
    other.save()

    tidy(Run.open(config, "this"))
    assert [folder for folder in (*spared, *doomed) if (root / folder / "file").exists()] == spared
    assert sorted(path.name for path in (root / "serving/fancycle").iterdir()) == ["2", "3"]

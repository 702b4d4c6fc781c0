"""`fancycle run` and the commands around it, as a user meets them."""

import json
from pathlib import Path

import pyarrow.compute as pc
import pytest

from fancycle.serving.registry_lineage import Lineage
from tests.pipelines.support import shuffle_clicks, webhook
from tests.registry.support import served


def test_a_run_pushes_a_model_and_prints_json_alone(first_run):
    project, result = first_run
    record, live = json.loads(result.stdout), project.status()["live"]
    assert (record["outcome"], record["version"]) == ("live", 1)
    assert record["rows_ingested"] > record["rows_transformed"] > 0
    assert all(
        (project.workspace / record["reports"][k]).is_file() for k in ("validation", "model")
    )
    assert (live["version"], live["date"]) == (1, "2024-03-10")
    assert live["path"] == str(project.workspace / "serving/din/1")
    lineage = Lineage.of(Path(live["path"]))
    assert sum(day.rows for day in lineage.data) == record["rows_ingested"]
    assert lineage.verdict.quality.auc == record["verdict"]["quality"]["auc"] > 0.65
    assert (lineage.seed, lineage.config["training"]["max_epochs"]) == (0, 4)


def test_a_run_is_quiet_stays_on_loopback_and_imports_tensorflow_once(first_run):
    project, result = first_run
    assert "Training afresh: no earlier day has a good model." in result.stderr
    assert len(result.stderr.splitlines()) < 15
    assert not any(noise in result.stderr for noise in ("WARNING", "KFP", "tensorflow", "\x1b"))
    addresses = project.notes("connect")
    assert addresses  # The fork server's socket shows that the probe sees connections.
    assert all(a.startswith("/") or a in ("localhost", "127.0.0.1", "::1") for a in addresses)
    assert len(set(project.notes("tensorflow"))) == 1
    assert not any((project.workspace / "tmp").iterdir())


def test_a_day_with_shuffled_labels_is_refused_and_reported(project):
    project.rewrite("2024-03-11", shuffle_clicks)
    with webhook() as (url, posts):
        (project.folder / "fancycle.toml").open("a").write(f'[alerts]\nwebhook = "{url}"\n')
        result = project.call("run")
    assert (result.returncode, result.stdout) == (3, "")
    assert "The gate refused din on 2024-03-11" in result.stderr
    assert "gate.min_auc is 0.55" in result.stderr
    [post] = posts
    assert (post["outcome"], post["step"], post["date"]) == ("refused", "gate", "2024-03-11")
    assert "gate.min_auc" in post["text"]
    status = project.status()
    assert (status["live"]["version"], status["runs"][0]["outcome"]) == (1, "refused")
    assert all(
        (project.workspace / path).is_file() for path in status["runs"][0]["reports"].values()
    )
    assert "2024-03-11" in (project.workspace / "catalogue/latest.json").read_text()
    files = (path for path in project.workspace.rglob("*") if path.is_file())
    assert not any(b"hunter2" in file.read_bytes() for file in files)


def test_a_half_delivered_day_stops_the_run_before_training(project):
    project.rewrite(
        "2024-03-11",
        lambda t: t.filter(pc.less(t["timestamp"], pc.approximate_median(t["timestamp"]))),
    )
    with webhook() as (url, posts):
        result = project.call("run", "--json", FANCYCLE_ALERTS_WEBHOOK=url)
    record = json.loads(result.stdout)
    assert (result.returncode, record["outcome"]) == (2, "failed")
    assert "failed validation" in result.stderr
    assert "on 2024-03-11; expected" in result.stderr
    assert [*record["seconds"]] == ["ingest", "validate"]
    assert [post["step"] for post in posts] == ["validate"]
    assert "2024-03-10" in (project.workspace / "catalogue/latest.json").read_text()


def test_a_backfill_pushes_nothing_twice_and_promotes_nothing_older(project):
    result = project.call("backfill", "--from", "2024-03-09", "--to", "2024-03-10", "--json")
    assert result.returncode == 0, result.stderr
    older, rerun = json.loads(result.stdout)
    assert (older["outcome"], older["version"], older["parent"]) == ("older", 2, None)
    assert older["verdict"]["champion"] is None  # The live model trained on that day.
    assert (rerun["outcome"], rerun["version"]) == ("unchanged", 1)
    assert str(Lineage.of(project.workspace / "serving/din/2").data[-1].day) == "2024-03-09"
    assert "train" not in rerun["seconds"]
    assert served(project.config, "din") == (1, 1, [1])

    assert "version 2 (2024-03-09) is live" in project.call("promote", "--version", 2).stdout
    assert "version 1 (2024-03-10) is live" in project.call("rollback", "--reason", "oops").stdout
    text = project.call("status").stdout
    assert all(words in text for words in ("din version 1 is live", "oops", "Held", "days old"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--workspace", "fancycle.toml/inside"], "Choose a writable folder"),
        (["run", "--model", "fann"], "Did you mean 'fan'"),
        (["run", "--logs", "nowhere.csv"], "nowhere.csv"),
        (["run", "--date", "2024-03-12"], "2024-03-12"),
        (["backfill", "--from", "2024-03-10", "--to", "2024-03-09"], "Swap"),
        (["rollback"], "nothing to roll back to"),
        (["promote", "--version", "9"], "Choose --version from: 1"),
        (["erase", "user-1", "--workspace", "typo"], "not a workspace"),
    ],
)
def test_bad_input_exits_2_with_the_remedy(project, arguments, message):
    result = project.call(*arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert served(project.config, "din") == (1, 1, [1])


def test_a_workspace_that_takes_no_run_exits_2(project):
    (project.workspace / "runs").rename(project.folder / "runs")
    (project.workspace / "runs").touch()  # Permissions would not stop root.
    with webhook() as (url, posts):
        result = project.call("run", FANCYCLE_ALERTS_WEBHOOK=url)
    assert result.returncode == 2
    assert "Cannot write to the workspace" in result.stderr
    assert [post["outcome"] for post in posts] == ["failed"]


def test_status_of_nothing_is_null_and_writes_nothing(project):
    result = project.call("status", "--json", "--workspace", "new")
    assert json.loads(result.stdout)["live"] is None
    assert not (project.folder / "new").exists()

import socket
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import pytest
import yaml
from kfp import dsl

from fancycle.components.ingest import requested_day
from fancycle.components.record import recent_runs
from fancycle.components.settings import pack, unpack
from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.workspace import Workspace
from fancycle.pipelines.cluster import compile_pipeline, schedule_pipeline
from fancycle.pipelines.cron import to_kubeflow
from tests.pipelines.kubeflow_stub import KubeflowStub
from tests.pipelines.support import http_server
from tests.registry.support import changed
from tests.support import tiny_config

CONFIG = Config.model_validate(
    {
        "data": {"logs": ["https://me:hunter2@example.com/log.csv", "s3://bucket/logs"]},
        "training": {"gpus": 2},
        "alerts": {"webhook": "https://example.com/hunter2"},
        "kubeflow": {"image": "cpu:1", "gpu_image": "gpu:1"},
    }
)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """(text, pipeline spec, tasks by name, containers by name, Kubernetes settings by name)"""
    out = tmp_path_factory.mktemp("compiled") / "pipeline.yaml"
    compile_pipeline(CONFIG, out)
    spec, platform = yaml.safe_load_all(out.read_text())
    dags = [c["dag"] for c in (spec["root"], *spec["components"].values()) if "dag" in c]
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    containers = {
        name[5:]: e["container"] for name, e in spec["deploymentSpec"]["executors"].items()
    }
    tasks = {
        name: task for dag in dags for name, task in dag["tasks"].items() if name in containers
    }
    return out.read_text(), spec, tasks, containers, {name[5:]: pod for name, pod in pods.items()}


def test_every_task_has_resources_the_volume_and_no_cache(compiled):
    _, _, tasks, containers, pods = compiled
    assert {"ingest", "validate", "transform", "train", "gate", "push", "finish"} <= tasks.keys()
    for name, task in tasks.items():
        assert not task.get("cachingOptions", {}).get("enableCache")
        assert {"resourceCpuRequest", "resourceMemoryLimit"} <= containers[name]["resources"].keys()
        assert "pip install" not in " ".join(containers[name]["command"])
        [mount] = pods[name]["pvcMount"]
        assert (mount["constant"], mount["mountPath"]) == ("fancycle-workspace", "/workspace")
        retried = not name.startswith("stop-if") and name != "finish"
        assert ("ALWAYS" in str(task.get("retryPolicy")).upper()) == retried


def test_only_training_asks_for_gpus(compiled):
    containers = compiled[3]
    assert [name for name, c in containers.items() if "accelerator" in c["resources"]] == ["train"]
    gpus = containers["train"]["resources"]["accelerator"]
    assert (gpus["resourceType"], gpus["resourceCount"]) == ("nvidia.com/gpu", "2")
    assert (containers["train"]["image"], containers["gate"]["image"]) == ("gpu:1", "cpu:1")


def test_reports_and_metrics_come_from_tasks_that_succeed_on_a_refusal(compiled):
    _, spec, tasks, *_ = compiled

    def artifacts(name):
        outputs = spec["components"][f"comp-{name}"]["outputDefinitions"]["artifacts"]
        return {artifact["artifactType"]["schemaTitle"] for artifact in outputs.values()}

    assert "system.HTML" in artifacts("validate")
    assert {"system.Metrics", "system.HTML"} <= artifacts("gate")
    assert "stop-if-refused" in tasks["push"]["dependentTasks"]
    assert tasks["finish"]["triggerPolicy"]["strategy"] == "ALL_UPSTREAM_TASKS_COMPLETED"


def test_secrets_reach_pods_through_the_secret_alone(compiled, monkeypatch):
    text, spec, _, _, pods = compiled
    assert "hunter2" not in text
    settings = spec["root"]["inputDefinitions"]["parameters"]["settings"]["defaultValue"]
    with pytest.raises(InputError, match="FANCYCLE_DATA_LOGS_0 is not set"):
        unpack(settings)
    for entry in pods["ingest"]["secretAsEnv"][0]["keyToEnv"]:
        if secret := pack(CONFIG).secrets.get(entry["secretKey"]):
            monkeypatch.setenv(entry["envVar"], secret)
    in_the_pod = unpack(settings)
    assert (in_the_pod.data, in_the_pod.alerts) == (CONFIG.data, CONFIG.alerts)
    assert str(in_the_pod.workspace) == "/workspace"


def test_the_date_follows_the_schedule(compiled):
    given = compiled[2]["ingest"]["inputs"]["parameters"]["scheduled_time"]["runtimeValue"]
    assert given == {"constant": dsl.PIPELINE_JOB_SCHEDULE_TIME_UTC_PLACEHOLDER}
    due = "2024-03-10T19:00:00Z"
    assert requested_day("scheduled", due, "UTC") == date(2024, 3, 9)
    assert requested_day("scheduled", due, "Asia/Shanghai") == date(2024, 3, 10)
    assert requested_day("2024-01-02", due, "UTC") == date(2024, 1, 2)
    assert requested_day("", due, "UTC") is None
    for unfilled in ("", given["constant"]):
        yesterday = datetime.now(UTC).date() - timedelta(1)
        assert requested_day("scheduled", unfilled, "UTC") == yesterday
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        requested_day("yesterday", due, "UTC")


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 3 * * *", "0 0 3 * * *"),
        (" */15  1-5,23 1 JAN-jun Mon ", "0 */15 1-5,23 1 jan-jun mon"),
        ("0 3 * * 5-7", "0 0 3 * * 0,5,6"),
    ],
)
def test_cron_gains_a_field_for_seconds(cron, expected):
    assert to_kubeflow(cron) == expected


@pytest.mark.parametrize(
    "cron", ["0 0 3 * * *", "@daily", "0 24 * * *", "0 3 0 * *", "*/0 3 * * *", "0 5-1 * * *"]
)
def test_bad_cron_is_refused(cron):
    with pytest.raises(InputError, match="The schedule"):
        to_kubeflow(cron)


@pytest.fixture
def kubeflow(monkeypatch, tmp_path):
    monkeypatch.setattr("kfp.Client._LOCAL_KFP_CONTEXT", str(tmp_path / "context.json"))
    monkeypatch.setenv("FANCYCLE_KUBEFLOW_TOKEN", "test-token")
    stub = KubeflowStub()
    with http_server(stub) as url:
        yield changed(CONFIG, kubeflow={"host": url}), stub


def test_scheduling_twice_leaves_one_recurring_run(kubeflow, capsys):
    config, stub = kubeflow
    schedule_pipeline(config)
    versions = len(stub.held["pipeline_versions"])
    schedule_pipeline(config)
    assert len(stub.held["pipeline_versions"]) == versions
    schedule_pipeline(changed(config, kubeflow={"cron": "30 4 * * *", "image": "cpu:2"}))

    [run], newest = stub.held["recurringRuns"], stub.held["pipeline_versions"][-1]
    assert run["trigger"] == {"cron_schedule": {"cron": "0 30 4 * * *"}}
    assert (run["mode"], int(run["max_concurrency"])) == ("ENABLE", 1)
    assert run["runtime_config"]["parameters"] == {"date": "scheduled"}
    assert run["pipeline_version_reference"]["pipeline_version_id"] == newest["pipeline_version_id"]
    assert "cpu:2" in newest["yaml"] and "hunter2" not in str(stub.held)
    assert stub.tokens == {"Bearer test-token"}
    assert capsys.readouterr().out == ""


def test_each_model_and_the_ab_report_have_a_recurring_run_of_their_own(kubeflow):
    config, stub = kubeflow
    schedule_pipeline(config)
    schedule_pipeline(changed(config, training={"model": "din"}))
    schedule_pipeline(config, ab=True)
    names = [run["display_name"] for run in stub.held["recurringRuns"]]
    assert names == ["fancycle-daily-fancycle", "fancycle-daily-din", "fancycle-ab-report"]


def test_a_failed_schedule_keeps_the_old_one(kubeflow):
    config, stub = kubeflow
    schedule_pipeline(config)
    before, stub.refuses_runs = [*stub.held["recurringRuns"]], True
    with pytest.raises(InputError, match="403"):
        schedule_pipeline(config)
    assert stub.held["recurringRuns"] == before


def test_schedule_needs_a_host_that_answers(kubeflow):
    with pytest.raises(InputError, match="--host"):
        schedule_pipeline(CONFIG)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = changed(CONFIG, kubeflow={"host": f"http://127.0.0.1:{deaf.getsockname()[1]}"})
        with pytest.raises(InputError, match="No Kubeflow Pipelines API answers"):
            schedule_pipeline(config)


def test_the_ab_pipeline_runs_by_the_commands_that_a_pod_gets(tmp_path):
    """Stock kfp.local runs each container's own shell command, in a fresh interpreter."""
    config = tiny_config(tmp_path, experiment_after=4)
    script = """
import sys
from kfp import local
from fancycle.components.settings import unpack
from fancycle.pipelines.graphs import ab_pipeline
from fancycle.pipelines.tasks import Tasks
graph = ab_pipeline(Tasks(unpack(sys.argv[1]), "report"))
local.init(local.SubprocessRunner(use_venv=False))
graph(date="2024-03-10")
"""
    subprocess.run([sys.executable, "-c", script, pack(config).text], cwd=tmp_path, check=True)
    [record] = recent_runs(Workspace(config.workspace))
    assert (record.model, record.date, record.outcome) == (None, date(2024, 3, 10), "reported")
    assert record.finished
    [artifact] = tmp_path.glob("local_outputs/*/ab-report/report")
    assert artifact.read_text() == (config.workspace / record.reports["ab"]).read_text()

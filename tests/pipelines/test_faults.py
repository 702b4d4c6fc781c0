"""Kills, Ctrl-C and races. A push that fills the disk is in tests/registry/test_faults.py."""

import json
import signal
import subprocess
import time

import pytest

from fancycle.core.files import STAGING_PREFIX
from tests.pipelines.support import webhook
from tests.registry.support import assert_sound, served

STEPS = ("ingest", "validate", "publish_state", "plan", "transform", "train", "gate", "push")


def await_the_end_of(project):
    """Fails if a process of the run that was struck last lives on."""
    group, deadline = project.notes("group")[-1], time.monotonic() + 30
    while time.monotonic() < deadline:
        listing = subprocess.check_output(["ps", "-eo", "pgid=,stat="], text=True).splitlines()
        if not any(g == group and "Z" not in state for g, state in map(str.split, listing)):
            return
        time.sleep(0.05)
    pytest.fail("a process outlived its run")


def test_sigkill_inside_every_step_leaves_the_live_model_and_the_next_run_finishes(project):
    for step in STEPS:
        assert project.strike(step, "all").returncode == -signal.SIGKILL
        await_the_end_of(project)
        run = project.status()["runs"][0]
        assert run["outcome"] == "interrupted"
        assert [*run["seconds"].items()][-1] == (step.replace("_", "-"), None)
        assert assert_sound(project.config, "din") == 1

    record = json.loads(project.call("run", "--json").stdout)
    assert (record["outcome"], record["date"], record["parent"]) == ("live", "2024-03-11", 1)
    assert record["verdict"]["champion"]["auc"] > 0.65
    assert assert_sound(project.config, "din") == 2


def test_two_runs_at_once_push_one_version(project):
    runs = [project.start("run", "--json") for _ in range(2)]
    records = [json.loads(run.communicate()[0]) for run in runs]
    assert sorted(record["outcome"] for record in records) == ["live", "unchanged"], records
    assert served(project.config, "din") == (2, 2, [1, 2])
    assert assert_sound(project.config, "din") == 2


def test_a_step_that_is_killed_alone_exits_1_and_raises_the_alarm(project):
    with webhook() as (url, posts):
        result = project.strike("ingest", "step", FANCYCLE_ALERTS_WEBHOOK=url)
    assert result.returncode == 1
    assert "stopped in the ingest step" in result.stderr
    assert [(post["outcome"], post["step"]) for post in posts] == [("failed", "ingest")]


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -signal.SIGKILL)])
def test_stopping_the_command_stops_its_steps(project, name, code):
    assert project.strike("ingest", "command", name).returncode == code
    await_the_end_of(project)
    assert project.status()["runs"][0]["outcome"] == "interrupted"
    if name == "SIGINT":
        assert not [
            *project.workspace.rglob(f"{STAGING_PREFIX}*"),
            *project.workspace.glob("tmp/*"),
        ]

"""One day after another, through the steps' plain functions."""

import shutil
from datetime import UTC, date, datetime, timedelta

import duckdb
import pytest

from fancycle.components.ingest import ingest_log
from fancycle.components.plan import plan_run
from fancycle.components.step import Run
from fancycle.components.validate import validate_days
from fancycle.core.clock import start_of
from fancycle.core.errors import InputError, RefusedError
from fancycle.jobs.erase import erase_users
from fancycle.serving.registry_labels import rollback
from tests.pipelines.support import run_steps, shuffle_clicks
from tests.registry.support import changed, march, publish, served
from tests.support import tiny_config


def plan_for(config, day=None):
    run = Run.open(config, "test")
    return plan_run(run, ingest_log(run, day)), run.record


def test_coin_flip_clicks_are_refused(project):
    shutil.rmtree(project.workspace)
    for day in range(4, 12):
        project.rewrite(march(day), shuffle_clicks)
    with pytest.raises(RefusedError, match=r"Its AUC is 0\.(4[6-9]|5[0-4])"):
        run_steps(project.config)
    assert project.status()["live"] is None


def test_a_worse_challenger_is_refused_although_it_clears_the_floor(project):
    crippled = {"model": "lr", "max_epochs": 1}
    config = changed(project.config, training=crippled, registry={"name": "din"})
    with pytest.raises(RefusedError, match="below the champion's") as refused:
        run_steps(config)
    assert "gate.min_auc" not in str(refused.value)
    assert served(config, "din") == (1, 1, [1])


def test_the_parent_is_the_last_good_model_of_an_earlier_day(project):
    config, first = project.config, project.status()["runs"][0]
    [weights] = [path for path in first["needs"] if path.startswith("models/")]
    plan, record = plan_for(config)
    assert (plan.day, plan.parent.path, record.parent) == (march(11), weights, 1)
    assert (
        "no earlier day"
        in plan_for(changed(config, training={"seed": 1}), march(10))[1].cold_reason
    )

    publish(config, None, march(10), trained="models/lost")
    assert "version 2 are gone" in plan_for(config)[1].cold_reason
    rollback(config)
    assert plan_for(config)[1].parent == 1


@pytest.mark.parametrize(
    ("training", "reason"),
    [({"item_size": 8}, "changed [training] item_size"), ({"warm_start": False}, "warm_start")],
)
def test_a_cold_start_says_why(project, training, reason):
    plan, record = plan_for(changed(project.config, training=training))
    assert plan.parent is None
    assert reason in record.cold_reason


def test_an_override_is_recorded_and_its_day_is_not_judged_again(project):
    def problem(run_id, day, override=None):
        run = Run.open(project.config, run_id)
        found = validate_days(run, ingest_log(run, day), override)
        run.save()
        return found

    logs = project.folder / "simulated/logs"
    duckdb.sql(f"""COPY (SELECT * REPLACE (timestamp + 86400000 AS timestamp)
        FROM '{logs}/2024-03-11.parquet') TO '{logs}/2024-03-12.parquet'""")
    project.rewrite(march(11), lambda table: table.take(list(range(0, len(table), 3))))
    assert "2024-03-11" in problem("next day", march(12))
    assert problem("excused", march(11), "a holiday") == ""
    assert problem("rerun", march(11)) == ""
    assert Run.open(project.config, "rerun").record.override == "a holiday"
    assert problem("next day again", march(12)) == ""


def test_the_default_day_is_the_newest_that_has_ended(tmp_path):
    today = datetime.now(UTC).date()
    config = tiny_config(tmp_path, days=3, users=20, start=today - timedelta(2))
    assert ingest_log(Run.open(config, "a"), None).day == today - timedelta(1)
    assert ingest_log(Run.open(changed(config, split={"by": "time"}), "b"), None).day == today
    assert ingest_log(Run.open(config, "c"), date(2100, 1, 1)).day == date(2100, 1, 1)


def test_an_erased_user_stays_out_and_warm_starts_go_on(project):
    def rows_of(user):
        files = project.workspace.rglob("*.parquet")
        tables = [duckdb.read_parquet(str(file)) for file in files]
        held = (t.filter(f"user_id = '{user}'") for t in tables if "user_id" in t.columns)
        return sum(map(len, held))

    config = project.config
    logged = duckdb.read_parquet(f"{config.data.logs[0]}/*").filter("user_id = 'user-7'")
    stored = logged.filter(f"timestamp < {start_of(march(11), 'UTC')}")
    Run.open(config, "busy").save()
    with pytest.raises(InputError, match="Run busy is in progress"):
        erase_users(config, ["user-7"])
    (project.workspace / "runs/busy/run.log").touch()  # As a killed run leaves it: unlocked.

    assert rows_of("user-7") and list(project.workspace.glob("features/*/shards/*"))
    assert erase_users(config, ["user-7"]) == len(stored) < len(logged)
    assert not rows_of("user-7") and not list(project.workspace.glob("features/*/shards"))
    record = run_steps(config)
    assert (record.outcome, record.parent) == ("live", 1)
    assert rows_of("user-8") and not rows_of("user-7")
    before, after = (
        (project.workspace / f"serving/din/{number}/assets/user.txt").read_text().splitlines()
        for number in (1, 2)
    )
    assert [old for old, new in zip(before, after, strict=False) if old != new] == ["user-7"]
    assert "user-7" not in after

"""The Python in docs/python.md, run on a config that names examples/own_model.py."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from fancycle import api
from fancycle.cli import app
from fancycle.experiments.simulator import Simulation, simulate
from tests.support import TINY

ROOT = Path(__file__).parents[2]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """The names that the page's code defines, with its folder as the current one."""
    folder, names = tmp_path_factory.mktemp("notebook"), {}
    simulate(Simulation(**TINY | {"days": 5, "experiment_after": 2}), folder / "simulated")
    tables = '[data]\nlogs = ["simulated/logs"]\n[beam]\nshard_rows = 8000\n'
    (folder / "fancycle.toml").write_text(tables + blocks("toml")[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(ROOT / "examples")
        exec("".join(blocks("python")), names)
        yield names


def test_ones_own_model_is_trained_exported_and_scored(notebook):
    run, scored = notebook["run"], notebook["scored"]
    assert (run.outcome, run.model, scored.model) == ("live", "skip-aware", "skip-aware")
    assert scored.auc == pytest.approx(run.quality.auc) and scored.auc > 0.65
    page = run.reports["model"].read_text()
    assert "clock advances" in page and "fatigue representation" not in page


def test_a_comparison_scores_each_row_as_the_export_does(notebook):
    comparison = api.compare(notebook["config"], models="skip-aware", seeds=1, out="own")
    assert len(comparison.features.parts["test"]) > 1
    rows = comparison.impressions().to_pandas().assign(ours=comparison.scores["skip-aware"][0])
    assert (rows.clicked == comparison.rows.clicked).all()
    for keys, numbers in (
        (["user_id"], comparison.rows.users),
        (["user_id", "request_id"], comparison.rows.requests),
    ):
        assert (rows.groupby(keys, sort=False).ngroup() == pd.factorize(numbers)[0]).all()
    both = rows.merge(pd.read_parquet(notebook["scored"].path), validate="1:1")
    assert len(both) == len(rows) == notebook["scored"].impressions
    assert both.ours.to_numpy() == pytest.approx(both.score.to_numpy(), abs=5e-3)


def test_a_comparison_leaves_the_registry_alone_and_no_weights(notebook):
    workspace, comparison = notebook["config"].workspace, notebook["comparison"]
    assert len(list(workspace.rglob("state.npz"))) == 1 and not list(workspace.glob("tmp/*"))
    assert [path.name for path in workspace.glob("serving/*/*")] == ["1"]
    first, second = comparison.scores["dnn"]
    assert comparison.baseline == "dnn" and (first != second).any()


def test_its_page_table_and_json_agree(notebook, visit):
    comparison = notebook["comparison"]
    written, page = (
        json.loads(comparison.page.with_suffix(".json").read_text()),
        visit(comparison.page),
    )
    assert written["lr"]["auc_gain"] == dict(comparison.gain("lr", over="dnn"))
    for text in (page.inner_text("body"), str(comparison)):
        assert f"{written['lr']['auc']:.4f} ± {written['lr']['spread']['auc']:.4f}" in text
        assert f"{written['lr']['auc_gain']['low']:+.4f}" in text and "simulated users" in text


def test_the_command_takes_a_class_and_prints_json_alone(notebook):
    Path("quick.toml").write_text("[beam]\nshard_rows = 8000\n[training]\nmax_epochs = 1")
    flags = "--config quick.toml --models own_model:SkipAware --seeds 1 --out json --json"
    result = CliRunner().invoke(app, ["compare", *flags.split()], catch_exceptions=False)
    found = json.loads(result.stdout)["own_model:SkipAware"]
    assert found["auc"] > 0.55 and found["gauc"] > 0.55 and found["spread"]["auc"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": "fan,dicylce"}, "Did you mean 'dicycle'"),
        ({"models": " , "}, "names no model"),
        ({"models": "din,missing:Net"}, "Cannot load the network"),
        ({"models": "din,own_model:Missing"}, "Cannot load the network"),
        ({"models": "fan", "baseline": "din"}, "Add it to --models"),
        ({"models": "fan", "seeds": 0}, "from 1 to 100"),
        ({"models": "fan", "date": "2024-03-05"}, "two earlier days"),
        ({"models": "fan", "out": "fancycle.toml"}, "Check the path"),
    ],
)
def test_a_wrong_comparison_is_refused(notebook, arguments, message):
    with pytest.raises(api.InputError, match=message):
        api.compare(**arguments)


def test_the_ab_report(notebook):
    report = api.report(out="ab")
    assert set(report.arms) == {"control", "treatment"} and Path("ab/report.html").exists()


def test_importing_it_loads_nothing_heavy():
    code = "import sys; from fancycle import api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "tensorflow", "keras", "kfp", "duckdb", "pyarrow"} & set(loaded)

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from fancycle.cli import app
from fancycle.core.errors import InputError


def invoke(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_simulate_report_and_plan_need_no_config_and_no_tensorflow(tmp_path):
    invoke("simulate --users 150 --days 4 --experiment-after 1 --start 2024-03-04 --form threshold")
    flags = "--logs simulated/logs --control treatment --out out --horizon 2 --primary lcen --json"
    command = [sys.executable, "-X", "importtime", "-m", "fancycle", "ab", "report", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "tea_tasting" in done.stderr
    assert "tensorflow" not in done.stderr

    report = json.loads(done.stdout)
    assert report == json.loads((tmp_path / "out" / "report.json").read_text())
    assert report["arms"]["control"].keys() >= {"users", "PCTR", "IPV", "LCEN", "LCCN"}
    assert report["comparisons"][0].keys() >= {
        "arm",
        "metric",
        "lift",
        "ci_low",
        "ci_high",
        "p_value",
    }
    assert {found["arm"] for found in report["comparisons"]} == {"control"}
    assert (report["design"]["last_day"], report["design"]["primary"]) == ("2024-03-06", "LCEN")
    assert report["simulated"]
    assert report["srm"]["passed"]

    assert "Verdict: invalid" in invoke("ab report --weight control=9 --weight treatment=1")
    assert json.loads(invoke("ab plan --lift 5% --json"))["lift"] == 0.05


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate --requests-per-day 0", "--requests-per-day"),
        ("simulate --items 5", "twice the slate"),
        ("ab plan --lift 2", "such as 2% or 0.02"),
        ("ab plan --lift some", "such as 2% or 0.02"),
        ("ab report --weight control", "ARM=N"),
        ("ab report --primary sales", "PCTR"),
    ],
)
def test_bad_flags_get_a_message(command, message):
    with pytest.raises(InputError, match=message):
        invoke(command)

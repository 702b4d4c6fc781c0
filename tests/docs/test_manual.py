"""The demo, and then the manual's commands in the folder that it leaves."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.config_page import page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROBE = ROOT / "tests/pipelines/probe"


def shell(script, folder, **more):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": path} | more,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    probe = {"PYTHONPATH": str(PROBE), "PROBE_NOTES": str(folder / "notes")}
    return folder / "demo", shell("fancycle demo", folder, **probe)


def test_the_demo_ends_with_a_ranking_and_its_reports(demo):
    folder, result = demo
    scores = [float(score) for score in re.findall(r"^  item-\d+ +([\d.]+)", result.stdout, re.M)]
    assert len(scores) == 8
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > scores[-1]
    reports = re.findall(r"(\S+\.html)$", result.stdout, re.M)
    assert len(reports) == 3
    assert all((folder.parent / report).is_file() for report in reports)
    assert not re.search("WARNING|Warning|Traceback|[IWE]0000", result.stderr)


def test_the_demo_connects_to_nothing_beyond_this_machine(demo):
    notes = [line.split(" ", 1) for line in (demo[0].parent / "notes").read_text().splitlines()]
    addresses = {address for kind, address in notes if kind == "connect"}
    assert addresses
    assert all(a.startswith("/") or a in ("127.0.0.1", "::1", "localhost") for a in addresses)


@pytest.mark.parametrize(
    "path", [p for p in PAGES if "```sh" in p.read_text()], ids=lambda p: p.name
)
def test_the_commands_of_a_page_run(demo, path):
    shell("\n".join(re.findall(r"```sh\n(.*?)```", path.read_text(), re.S)), demo[0])


def test_the_config_page_is_current():
    assert (ROOT / "docs/config.md").read_text() == page()


@pytest.mark.parametrize("path", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(path):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text()):
        assert (path.parent / target).exists(), target

"""The whole product on a simulated log: two pipeline runs, an A/B test and a ranking over gRPC."""

import os
from dataclasses import dataclass
from pathlib import Path

from fancycle.core.config import Config, load_config
from fancycle.core.errors import InputError
from fancycle.core.files import write_text
from fancycle.core.progress import say
from fancycle.core.quiet import load_tensorflow
from fancycle.experiments.report import Report
from fancycle.experiments.simulator import Simulation, simulate
from fancycle.pipelines.local import run_pipeline
from fancycle.serving.client import RankerClient, Ranking

USER = "user-7"
_ITEMS = [f"item-{number}" for number in range(8)]
_MODELS = ("din", "fancycle")
_CONFIG = """\
# Written by `fancycle demo`. The log is simulated.
workspace = "{workspace}"

[data]
logs = ["simulated/logs"]
items = "simulated/items.parquet"
"""


@dataclass(frozen=True)
class Demo:
    experiment: Report
    ranking: Ranking
    reports: dict[str, Path]


def run_demo(folder: Path, workspace: Path) -> Demo:
    """Everything goes into `folder`, which is or holds `workspace`. A second call reuses it."""
    settings = _simulated(folder)
    config_file = folder / "fancycle.toml"
    if not config_file.exists():
        write_text(config_file, _CONFIG.format(workspace=os.path.relpath(workspace, folder)))
    for model in _MODELS:
        say(f"\nRunning the pipeline for {model}")
        config = load_config(config_file, {"training.model": model})
        record = run_pipeline(config)
        say(record.message)

    say("\nSimulated users now browse through the Ranker, half with each model")
    load_tensorflow()
    from fancycle.jobs.closed_loop import closed_loop

    experiment = closed_loop(config, settings, folder / "ab-report", models=_MODELS)
    reports = {name: workspace / path for name, path in record.reports.items()}
    return Demo(experiment, _ranking(config), reports | {"A/B": folder / "ab-report/report.html"})


def _simulated(folder: Path) -> Simulation:
    earlier = folder / "simulated/simulation.json"
    if earlier.exists():
        return Simulation.read(earlier)
    if folder.exists() and any(path.name != "simulated" for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files. Give the demo an empty --workspace.")
    settings = Simulation(users=300, items=600, categories=30)
    say(f"Simulating {settings.days} days of {settings.users} users, with fatigue and habits")
    simulate(settings, earlier.parent)
    return settings


def _ranking(config: Config) -> Ranking:
    from fancycle.serving.service import running

    with running(config) as service, RankerClient(service.address, timeout=60) as ranker:
        return ranker.rank(USER, _ITEMS)

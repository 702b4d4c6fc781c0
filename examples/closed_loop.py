"""Simulate a log, train DIN and the default model on it, and A/B test them through the Ranker.

Usage: python examples/closed_loop.py [--out closed-loop] [--users 1000] [--days 7]
"""

import argparse
from datetime import date
from pathlib import Path

from fancycle.core.config import Config
from fancycle.experiments.simulator import Simulation, simulate
from fancycle.experiments.summary import summary
from fancycle.jobs.closed_loop import closed_loop
from fancycle.pipelines.local import run_pipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("closed-loop"))
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--days", type=int, default=7, help="the length of the A/B test")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    settings = Simulation(
        users=options.users,
        items=1200,
        categories=40,
        days=10,
        requests_per_day=2,
        start=date(2025, 3, 3),
        seed=options.seed,
    )
    folder = options.out / f"users-{settings.users}-seed-{settings.seed}"
    logs = simulate(settings, folder / "simulated") / "logs"
    for model in ("din", "fancycle"):
        config = Config(
            workspace=folder / "workspace", data={"logs": [str(logs)]}, training={"model": model}
        )
        print(run_pipeline(config).message)

    report = closed_loop(config, settings, folder / "report", options.days)
    print(f"{summary(report)}\n\nReport: {folder / 'report' / 'report.html'}")


if __name__ == "__main__":
    main()

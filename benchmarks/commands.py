"""Each command's time on a small and a large simulated log, and each step's fixed cost."""

import argparse
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.processes import FANCYCLE, fancycle, print_table, ratios, simulate, spread

Times = dict[str, list[float]]


def time_commands(impressions: int, model: str, commands: Times, steps: Times) -> None:
    """Go through the commands as a user would, in a new folder, and add to both tables."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def timed(label: str, *arguments: object) -> None:
            commands[label].append(fancycle(folder, *(arguments or label.split())).seconds)

        timed("--help")
        commands["simulate"].append(simulate(folder, impressions, "--experiment-after", 5).seconds)
        timed("init", "init", "--logs", "simulated/logs")
        timed("ingest", "ingest", "--workspace", "ingest-only")
        cold = fancycle(folder, "run", "--model", model, "--date", "2024-03-09", "--json")
        commands["run, cold start"].append(cold.seconds)
        by_step = cold.record["seconds"]
        for step, seconds in by_step.items():
            steps[step].append(seconds)
        steps["start-up, waiting for TensorFlow, finish"].append(
            cold.seconds - sum(by_step.values())
        )
        timed("run, next day", "run", "--model", model)
        timed("run, nothing new", "run", "--model", model)
        for command in ("status", "score", "rollback", "promote", "compile", "ab report"):
            timed(command)
        timed("ab plan", "ab", "plan", "--lift", "2%")
        timed("compare, one model and seed", "compare", "--models", model, "--seeds", 1)
        time_serving(folder, commands)
        timed("erase", "erase", "user-1")


def time_serving(folder: Path, commands: Times) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [*FANCYCLE, "serve", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) as server:
        try:
            while not _listens(port):
                if server.poll() is not None:
                    raise SystemExit(f"fancycle serve exited with {server.returncode}.")
                time.sleep(0.05)
            rank = ("rank", "user-1", "item-1", "item-2", "--port", port)
            fancycle(folder, *rank)  # The port opens before the model has loaded.
            commands["serve, until its first ranking"].append(time.perf_counter() - start)
            commands["rank"].append(fancycle(folder, *rank).seconds)
        finally:
            server.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _row(name: str, small: list[float], large: list[float]) -> list[str]:
    ratio = ratios(large, small) if min(small) >= 0.05 else ""  # Steps are timed to 10 ms.
    return [name, spread(small, 2), spread(large, 2), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=40_000, help="impressions")
    parser.add_argument("--large", type=int, default=1_000_000, help="impressions")
    parser.add_argument("--model", default="fancycle")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    sizes = (options.small, options.large)
    commands: list[Times] = [defaultdict(list) for _ in sizes]
    steps: list[Times] = [defaultdict(list) for _ in sizes]
    for _ in range(options.repeats):
        for measured in zip(sizes, commands, steps, strict=True):
            time_commands(measured[0], options.model, *measured[1:])
    for title, (small, large) in {"Command": commands, "Step of a cold run": steps}.items():
        print_table(
            [title, *(f"Seconds, {size:,} impressions" for size in sizes), "Ratio"],
            (_row(name, small[name], large[name]) for name in small),
        )
    print(
        f"Simulated logs and the model {options.model}; the median of {options.repeats}, with its "
        "range. On the small log a step's time is nearly all fixed cost. On a cluster, transform, "
        "train and gate each import TensorFlow as well."
    )


if __name__ == "__main__":
    main()

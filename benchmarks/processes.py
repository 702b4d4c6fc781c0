"""Running `fancycle` as a user does, and measuring every process that it starts."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

FANCYCLE = (sys.executable, "-m", "fancycle")
DAYS = 10
_IMPRESSIONS_PER_USER = DAYS * 3 * 12  # The simulator's three requests a day, of twelve items.


class Measured(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    @property
    def record(self) -> dict[str, Any]:
        return json.loads(self.output)


def fancycle(folder: Path, *arguments: object, watch_memory: bool = False) -> Measured:
    """Memory is the peak of the tree's summed PSS, which counts a shared page once."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        command = [*FANCYCLE, *map(str, arguments)]
        with subprocess.Popen(command, cwd=folder, stdout=out, stderr=errors) as process:
            while watch_memory and process.poll() is None:
                peak = max(peak, _tree_memory(process.pid))
                time.sleep(0.25)
        seconds = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command[2:])} exited with {process.returncode}:\n{errors.read()}")
        return Measured(seconds, peak / 1e9, out.read())


def simulate(folder: Path, impressions: int, *more: object) -> Measured:
    """Write `folder`/simulated. Users and items grow with the log, as they do in real ones."""
    users = max(impressions // _IMPRESSIONS_PER_USER, 1)
    sizes = ("--users", users, "--items", max(users, 200), "--days", DAYS, "--start", "2024-03-01")
    return fancycle(folder, "simulate", "--out", "simulated", *sizes, *more)


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, with the range if there were repeats."""
    middle, low, high = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def ratios(above: Sequence[float], below: Sequence[float]) -> str:
    return spread([a / b for a, b in zip(above, below, strict=True)])


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def _tree_memory(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total

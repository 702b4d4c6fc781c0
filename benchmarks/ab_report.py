"""`fancycle ab report` against the bare DuckDB per-user aggregation, on a simulated log."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

from fancycle.core.config import load_config
from fancycle.core.workspace import Workspace
from fancycle.experiments.aggregation import MEMORY
from fancycle.experiments.simulator import Simulation, simulate
from fancycle.ingest.ingest import ingest

DAYS, EARLIER_DAYS, SLATE, REQUESTS_PER_DAY = 14, 4, 12, 0.3

# Each job runs in a fresh process, and its last line is its own peak memory in kB.
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
START_UP = "import fancycle.cli, fancycle.experiments.report, fancycle.ingest.ingest"
REPORT = "from fancycle.cli import app; app(sys.argv[1:], standalone_mode=False)"
BARE = '''
import duckdb
duckdb.connect(config={"memory_limit": sys.argv[1], "temp_directory": sys.argv[2]}).execute("""
    CREATE TABLE users AS
    SELECT user_id, arm, count(*), count_if(clicked), count(DISTINCT category_id),
        count(DISTINCT category_id) FILTER (clicked)
    FROM read_parquet(?) GROUP BY user_id, arm""", [sys.argv[3:]])
'''


def run(code: str, *arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes."""
    command = [sys.executable, "-c", f"import sys\n{code}\n{PEAK}", *map(str, arguments)]
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - start, int(output.split()[-1]) * 1024 / 1e9


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def measure(folder: Path, impressions: int, repeats: int) -> None:
    settings = Simulation(
        users=round(impressions / (DAYS * SLATE * REQUESTS_PER_DAY)),
        items=20_000,
        categories=20,
        days=DAYS,
        requests_per_day=REQUESTS_PER_DAY,
        experiment_after=EARLIER_DAYS,
        start=date(2024, 1, 1),
    )
    logs = simulate(settings, folder / "simulated") / "logs"
    config = load_config(None, {"workspace": folder / "workspace", "data.logs": [str(logs)]})
    log, workspace = ingest(config), Workspace.open(config.workspace)
    files = [workspace / day.path for day in log.days]
    flags = ("--workspace", workspace.root, "--out", folder / "report")
    jobs = {
        "Bare DuckDB aggregation": (BARE, MEMORY, folder / "spill", *files),
        "Start-up (imports)": (START_UP,),
        "`fancycle ab report`": (REPORT, "ab", "report", *flags),
    }
    rounds = [[run(*job) for job in jobs.values()] for _ in range(repeats)]

    rows = sum(day.rows for day in log.days)
    print(f"{rows:,} simulated impressions, {settings.users:,} users, {repeats} repeats.\n")
    print("| | Seconds: median (range) | Peak GB |\n|---|---|---|")
    for name, results in zip(jobs, zip(*rounds, strict=True), strict=True):
        seconds, peaks = zip(*results, strict=True)
        print(f"| {name} | {spread(list(seconds))} | {max(peaks):.2f} |")
    ratios = [(report[0] - start_up[0]) / bare[0] for bare, start_up, report in rounds]
    print(f"| Report less start-up, over bare | {spread(ratios)} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impressions", type=int, default=50_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), options.impressions, options.repeats)


if __name__ == "__main__":
    main()

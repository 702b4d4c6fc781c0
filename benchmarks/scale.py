"""How a whole run's time and memory grow with the log, and what a skewed log does to them."""

import argparse
import shutil
import tempfile
from pathlib import Path

import duckdb

from benchmarks.processes import DAYS, Measured, fancycle, print_table, ratios, simulate, spread
from fancycle.core.clock import DAY
from fancycle.core.sql import literal

_START = 1_709_251_200_000  # 2024-03-01, the simulated log's first day.


def add_rows(folder: Path, user: str, count: int, item: str, timestamp: str) -> None:
    """Add `count` impressions of one user. `item` and `timestamp` are SQL over the row number n."""
    duckdb.execute(f"""
        COPY (
            SELECT '{user}' AS user_id, 'item-' || ({item}) AS item_id,
                'category-' || ({item}) % 16 AS category_id, {timestamp} AS timestamp,
                hash(n) % 5 = 0 AS clicked, 'request-' || ({timestamp}) AS request_id
            FROM range({count}) AS rows(n)
        ) TO {literal(folder / "simulated/logs/extra.parquet")}""")


def add_heavy_user(folder: Path, events: int) -> None:
    """Each event is a request of its own, which is the most that one user can cost."""
    add_rows(folder, "heavy", events, "hash(n, 1) % 200", f"{_START} + n * {DAYS * DAY // events}")


def add_wide_requests(folder: Path, candidates: int) -> None:
    """One a day, so that training, validation and the gate each meet one."""
    noon = f"{_START + DAY // 2} + n // {candidates} * {DAY}"
    add_rows(folder, "wide", candidates * DAYS, f"n % {candidates}", noon)


def cold_run(folder: Path, model: str) -> Measured:
    shutil.rmtree(folder / "workspace", ignore_errors=True)
    arguments = ("--logs", "simulated/logs", "--model", model, "--json")
    return fancycle(folder, "run", *arguments, watch_memory=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=1_000_000, help="impressions")
    parser.add_argument("--large", type=int, default=10_000_000, help="impressions")
    parser.add_argument("--events", type=int, default=100_000, help="of the heavy user")
    parser.add_argument("--candidates", type=int, default=1000, help="of the wide request")
    parser.add_argument("--model", default="fancycle")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()

    cases = {
        f"{options.small:,} impressions": options.small,
        f"{options.large:,} impressions": options.large,
        f"The first, plus one user with {options.events:,} events": options.small,
        f"The first, plus a request of {options.candidates:,} candidates each day": options.small,
    }
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(number)) for number in range(len(cases))]
        for folder, impressions in zip(folders, cases.values(), strict=True):
            folder.mkdir()
            simulate(folder, impressions)
        add_heavy_user(folders[2], options.events)
        add_wide_requests(folders[3], options.candidates)
        rounds = [[cold_run(f, options.model) for f in folders] for _ in range(options.repeats)]

    runs = list(zip(*rounds, strict=True))
    print_table(
        [
            "Simulated log",
            "Seconds",
            "Ratio",
            "Peak GB",
            "Ratio",
            "Rows trained",
            "AUC",
            "By step, s",
        ],
        (_row(case, repeats, runs[0]) for case, repeats in zip(cases, runs, strict=True)),
    )
    print(
        f"`fancycle run --model {options.model}` from raw log to pushed model, in an empty "
        "workspace. Ratios are to the first row. Memory is the summed proportional set size of "
        "all the run's processes, sampled four times a second."
    )


def _row(case: str, runs: tuple[Measured, ...], base: tuple[Measured, ...]) -> list[str]:
    seconds, memory, record = [r.seconds for r in runs], [r.gigabytes for r in runs], runs[0].record
    return [
        case,
        spread(seconds),
        ratios(seconds, [run.seconds for run in base]),
        spread(memory, 2),
        ratios(memory, [run.gigabytes for run in base]),
        f"{record['rows_trained']:,}",
        f"{record['verdict']['quality']['auc']:.4f}",
        ", ".join(f"{step} {took:.0f}" for step, took in record["seconds"].items() if took >= 1),
    ]


if __name__ == "__main__":
    main()

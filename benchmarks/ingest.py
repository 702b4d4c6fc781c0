"""Ingest against the same job in pandas: time and peak memory, on a simulated CSV log."""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from fancycle.core.config import Config
from fancycle.core.config.data import DataConfig
from fancycle.core.sql import literal
from fancycle.ingest.ingest import ingest

START = 1_704_067_200_000  # 2024-01-01


def write_day(logs: Path, day: int, rows: int) -> None:
    """Slates of 10, with one row in 50 delivered twice."""
    duckdb.execute(f"""
        COPY (
            SELECT 'user-' || hash(request) % {max(rows // 20, 1)} AS user_id,
                'item-' || item AS item_id, 'category-' || item % 50 AS category_id,
                {START} + {day} * 86400000 + (hash(request, 1) % 86400000)::BIGINT AS timestamp,
                (hash(n, {day}) % 10 = 0)::INT AS clicked, 'request-' || request AS request_id,
                n % 10 AS position
            FROM (
                SELECT n, n // 10 + {day * rows} AS request, hash(hash(n), {day}) % 100000 AS item
                FROM (FROM range({rows}) UNION ALL FROM range(0, {rows}, 50)) AS t(n))
        ) TO {literal(logs / f"{day:03}.csv")}""")


def with_fancycle(logs: Path, out: Path) -> int:
    log = ingest(Config(workspace=out, data=DataConfig(logs=(str(logs),))))
    return sum(day.rows for day in log.days)


def with_pandas(logs: Path, out: Path) -> int:
    """Read, merge copies and write a file a day. It checks no value, and rereads every file."""
    import pandas as pd

    rows = pd.concat(pd.read_csv(file, engine="pyarrow") for file in sorted(logs.iterdir()))
    key = ["user_id", "request_id", "timestamp", "item_id"]
    rows = rows.sort_values("clicked").drop_duplicates(key, keep="last")
    for day, part in rows.groupby(rows["timestamp"] // 86_400_000):
        part.to_parquet(out / f"{day}.parquet", index=False)
    return len(rows)


def _timed(job: Callable[[Path, Path], int], logs: Path, out: Path) -> tuple[float, float, int]:
    start = time.perf_counter()
    rows = job(logs, out)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return time.perf_counter() - start, peak, rows


def measure(job: Callable[[Path, Path], int], logs: Path, out: Path) -> tuple[float, float, int]:
    """Seconds, peak GB and impressions, in a fresh process."""
    out.mkdir(exist_ok=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, job, logs, out).result()


def _spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    jobs = {"pandas": with_pandas, "fancycle": with_fancycle}
    results: dict[tuple[str, str], list[tuple[float, float, int]]] = {}
    for _ in range(flags.repeats):
        with tempfile.TemporaryDirectory() as folder:
            (logs := Path(folder) / "logs").mkdir()
            cases = {"First ingest": range(flags.days), "One more day": [flags.days]}
            for case, days in cases.items():
                for day in days:
                    write_day(logs, day, flags.rows // flags.days)
                found = {
                    name: measure(job, logs, Path(folder) / name) for name, job in jobs.items()
                }
                if found["pandas"][2] != found["fancycle"][2]:
                    raise SystemExit(f"The two disagree on the number of impressions: {found}")
                for name, result in found.items():
                    results.setdefault((case, name), []).append(result)
    print(f"{flags.rows:,} simulated rows over {flags.days} days; median (range)\n")
    print("| Case | Tool | Seconds | Peak GB | pandas' time over this |\n|---|---|---|---|---|")
    for (case, name), runs in results.items():
        seconds, peaks, _ = map(list, zip(*runs, strict=True))
        ratios = [peer[0] / run[0] for peer, run in zip(results[case, "pandas"], runs, strict=True)]
        print(f"| {case} | {name} | {_spread(seconds)} | {_spread(peaks)} | {_spread(ratios)} |")


if __name__ == "__main__":
    main()

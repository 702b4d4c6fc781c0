"""Latency and throughput of FAN at the paper's sizes, for a user with a full history.

The server is `fancycle serve`, in a process of its own on loopback. The log is simulated.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np

from fancycle.core.clock import start_of
from fancycle.core.config import Config
from fancycle.core.quiet import load_tensorflow
from fancycle.core.workspace import Workspace
from fancycle.experiments.simulator import Simulation, simulate
from fancycle.features.catalogue import latest_catalogue
from fancycle.features.records import Columns
from fancycle.pipelines.local import run_pipeline
from fancycle.serving.client import RankerClient
from fancycle.serving.ranker.lookup import Lookup
from fancycle.serving.ranker.scorer import Query
from fancycle.serving.registry import live
from fancycle.serving.store.histories import Histories

Call = Callable[[], object]
MODEL, MODEL_EACH = "Bare model call", "Bare model call, per impression"
PREDICT, PREDICT_EACH, RANK = "Predict", "Predict, per impression", "Rank"
_USERS = 60


class Timing(NamedTuple):
    latencies: list[float]
    rate: float


def prepare(folder: Path) -> Config:
    """A workspace with a live FAN. It is trained just enough to be pushed."""
    log = Simulation(users=_USERS, items=2000, categories=32, days=8, requests_per_day=8)
    config = Config.model_validate(
        {
            "workspace": folder / "workspace",
            "data": {"logs": [str(folder / "simulated/logs")]},
            "training": {
                "model": "fan",
                "preset": "fan",
                "max_epochs": 3,
                "optimizer": "adam",
                "learning_rate": 1e-3,
            },
        }
    )
    if not live(Workspace.open(config.workspace), "fan"):
        simulate(log, folder / "simulated")
        run_pipeline(config, quiet=True)
    return config


@contextmanager
def server(config: Config) -> Iterator[str]:
    command = [sys.executable, "-m", "fancycle", "serve", "--port", "0", "--workspace"]
    with subprocess.Popen(
        [*command, config.workspace], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            ready = next(line for line in process.stderr or () if line.startswith("Serving on"))
            yield ready.split()[2].rstrip(".")
        finally:
            process.terminate()


def query_for(config: Config, candidates: int) -> Query:
    """A request on the morning after the log, from the user with the most clicks."""
    workspace = Workspace.open(config.workspace)
    catalogue = latest_catalogue(workspace)
    assert catalogue
    with closing(Histories(workspace)) as histories:
        users = {f"user-{n}": histories.read(f"user-{n}") for n in range(_USERS)}
    user = max(users, key=lambda name: len(users[name].clicks.time))
    items = Lookup(workspace / catalogue.path).candidates(
        [f"item-{n}" for n in range(candidates)], {}
    )
    return Query(user, start_of(catalogue.day + timedelta(1), "UTC"), {}, {}, users[user], items)


def calls(
    config: Config, query: Query, model: Callable[[Columns], object], address: str
) -> dict[str, Call]:
    from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

    from fancycle.serving.predict.tensors import fill

    groups, items = query.inputs(config.features), query.candidates["item_id"].tolist()
    assert len(groups["clicks"]["click_time"]) == config.features.history
    assert len(groups["exposures"]["exposure_time"]) == config.features.exposures
    once = {n: v if g == "request" else v[None] for g in groups for n, v in groups[g].items()}
    each = {
        name: values.T if name in groups["candidates"] else values.repeat(len(items), axis=0)
        for name, values in once.items()
    }
    np.testing.assert_allclose(model(each), np.transpose(model(once)), atol=1e-5)
    predict = grpc.insecure_channel(address).unary_unary(
        "/tensorflow.serving.PredictionService/Predict", None, PredictResponse.FromString
    )

    def predicting(inputs: Columns) -> Call:
        """The message is built once, so that only the server's work is timed."""
        request = PredictRequest(model_spec={"name": "fan", "version_label": "stable"})
        fill(request.inputs, inputs)
        message = request.SerializeToString()
        return lambda: predict(message)

    client = RankerClient(address, timeout=60)
    assert not client.rank(query.user_id, items, timestamp=query.timestamp).fallback
    return {
        MODEL: lambda: model(once),
        PREDICT: predicting(once),
        RANK: lambda: client.rank(query.user_id, items, timestamp=query.timestamp),
        MODEL_EACH: lambda: model(each),
        PREDICT_EACH: predicting(each),
    }


def measure(call: Call, seconds: float, callers: int) -> Timing:
    """Latency with one caller, then throughput with several."""

    def loop(_: int) -> list[float]:
        times = [time.perf_counter()]
        while times[-1] < times[0] + seconds:
            call()
            times.append(time.perf_counter())
        return np.diff(times).tolist()

    call()
    latencies = loop(0)
    with ThreadPoolExecutor(callers) as pool:
        start = time.perf_counter()
        done = sum(map(len, pool.map(loop, range(callers))))
        return Timing(latencies, done / (time.perf_counter() - start))


def report(results: dict[int, dict[str, list[Timing]]], callers: int) -> None:
    print(f"| Candidates | Call | p50 ms | p99 ms | Calls/s, {callers} callers |")
    print("|---|---|---|---|---|")
    for size, timings in results.items():
        for name, repeats in timings.items():
            p50, p99 = np.percentile([s for t in repeats for s in t.latencies], [50, 99]) * 1000
            rate = statistics.median(timing.rate for timing in repeats)
            print(f"| {size:,} | {name} | {p50:.1f} | {p99:.1f} | {rate:,.1f} |")
    print(
        "\n| Candidates | Predict's throughput / per impression | The same, for the bare call "
        "| Rank's p50 / the bare call's |\n|---|---|---|---|"
    )
    for size, timings in results.items():
        rate = {name: np.array([t.rate for t in each]) for name, each in timings.items()}
        p50 = {
            name: np.array([np.median(t.latencies) for t in each]) for name, each in timings.items()
        }
        ratios = (
            rate[PREDICT] / rate[PREDICT_EACH],
            rate[MODEL] / rate[MODEL_EACH],
            p50[RANK] / p50[MODEL],
        )
        cells = (f"{np.median(r):.2f}x ({r.min():.2f} to {r.max():.2f})" for r in ratios)
        print(f"| {size:,} | {' | '.join(cells)} |")
    print(f"\nRatios are medians over repeats, with their range. {os.cpu_count()} cores.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, nargs="+", default=[20, 200, 1000])
    parser.add_argument("--seconds", type=float, default=1.5, help="for each measurement")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--callers", type=int, default=4)
    parser.add_argument("--folder", type=Path, help="keep the trained model here between runs")
    flags = parser.parse_args()
    results: dict[int, dict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        config = prepare(flags.folder or Path(scratch))
        version = live(Workspace.open(config.workspace), "fan")
        assert version
        load_tensorflow()
        from fancycle.serving.runtime import Runtime

        with server(config) as address, closing(Runtime(version.path)) as runtime:
            for size in flags.candidates:
                query = query_for(config, size)
                timed = calls(config, query, lambda inputs: runtime.run(inputs)["scores"], address)
                for _ in range(flags.repeats):
                    for name, call in timed.items():
                        results[size][name].append(measure(call, flags.seconds, flags.callers))
    report(results, flags.callers)


if __name__ == "__main__":
    main()

"""The row that times the default model to the best AUC of the peers, on KuaiRand."""

import json
import math
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.bench import Bench
from benchmarks.speed.contest import DIN_LIBRARIES, Entrant, Peers, start_ours
from benchmarks.speed.remote import ROOT
from benchmarks.speed.shards import PARTS, Dataset, flat_columns
from benchmarks.speed.table import Line, Result, Side
from benchmarks.speed.training import DIN
from fancycle.core.config.training import TrainingConfig

_CHECKS_PER_PASS = 5
_COUNT_COLUMNS = ("statistics", "buckets")


class Point(NamedTuple):
    auc: float
    seconds: float


def race(bench: Bench) -> Result:
    """Train the default model to the peers' best AUC."""
    dataset, passes = bench.kuairand, bench.size.race_passes
    template = start_ours(bench.process(bench.backends[0]), dataset, DIN)
    probes = Peers(bench, template).tuned(DIN_LIBRARIES)
    firsts = {probe: max(_curve(probe.entrant, 0, passes)) for probe in probes}
    peer = max(firsts, key=firsts.__getitem__)
    ours = {b: start_ours(bench.process(b), dataset, TrainingConfig()) for b in bench.backends}
    goals, reached = [], {backend: list[Point]() for backend in ours}
    for seed in range(bench.size.repeats):
        goals.append(max(_curve(peer.entrant, seed, passes)) if seed else firsts[peer])
        for backend, entrant in ours.items():
            reached[backend].append(_reach(_curve(entrant, seed, passes), goals[-1].auc))
    for entrant in (template, *ours.values(), *(probe.entrant for probe in probes)):
        entrant.trainer.free()

    other = _side(peer.entrant, goals)
    lines = [Line(b, _side(ours[b], points), other, "s") for b, points in reached.items()]
    bests = (f"{p.name} {x.auc:.4f} in {x.seconds:.1f} s" for p, x in firsts.items())
    trees = _trees(bench, dataset)
    note = (
        f"AUC on 2022-05-05, checked {_CHECKS_PER_PASS} times a pass; checks are not timed. "
        "Repeats differ in the order of batches. Each library's DIN at its best: "
        f"{', '.join(bests)}. The peer ran with {peer.tuning}. "
        f"LightGBM on our running counts: {trees.auc:.4f} in {trees.seconds:.1f} s."
    )
    work = "Train the default model to the peers' best AUC, on KuaiRand"
    return Result(work, f"{peer.name}'s DIN", "2x", lines, note)


def _curve(entrant: Entrant, seed: int, passes: int) -> Iterator[Point]:
    """Ends early when a whole pass has brought no gain."""
    entrant.trainer.call("restart", seed)
    stride = entrant.dataset.impressions() // _CHECKS_PER_PASS
    seconds, aucs = 0.0, list[float]()
    for _ in range(_CHECKS_PER_PASS * passes):
        seconds += entrant.trainer.call("train", stride).seconds
        aucs.append(entrant.auc())
        yield Point(aucs[-1], seconds)
        if max(aucs) > max(aucs[-_CHECKS_PER_PASS:]):
            return


def _reach(curve: Iterator[Point], goal: float) -> Point:
    best = 0.0
    for point in curve:
        if point.auc >= goal:
            return point
        best = max(best, point.auc)
    return Point(best, math.inf)


def _side(entrant: Entrant, points: list[Point]) -> Side:
    mean_auc = sum(point.auc for point in points) / len(points)
    return Side(entrant.start_up, [point.seconds for point in points], mean_auc)


def _trees(bench: Bench, dataset: Dataset) -> Point:
    """On the statistics and buckets of our shards, with the category and context as categories."""
    layout, files = dataset.features.layout, [bench.folder / f"{p}.parquet" for p in PARTS]
    categorical = ["category", *layout.text_attributes("context"), *layout.text_attributes("user")]
    for part, file in zip(PARTS, files, strict=True):
        columns = flat_columns(dataset, part)
        table = {name: columns[name] for name in ("clicked", *categorical)}
        for name in (name for name in columns if name.endswith(_COUNT_COLUMNS)):
            table |= {f"{name}_{i}": x.astype("f4") for i, x in enumerate(columns[name].T)}
        pq.write_table(pa.table(table), file)
    command = [bench.peers_python, "-m", "benchmarks.peers.trees", *files, files[-1]]
    command += [bench.folder / "trees.npy", "--categorical", *categorical]
    found = json.loads(subprocess.check_output(list(map(str, command)), cwd=ROOT))
    return Point(found["valid_auc"], found["seconds"])

"""The row that times the scoring of one request."""

from benchmarks.peers.blueprint import Tuning
from benchmarks.speed.bench import CORES, Bench
from benchmarks.speed.contest import DIN_LIBRARIES, Entrant, Peers, start_ours
from benchmarks.speed.remote import Remote
from benchmarks.speed.table import Line, Result, Side
from benchmarks.speed.training import DIN

_REQUESTS, _CANDIDATES, _ROUNDS = 10, 200, 30


def score(bench: Bench) -> Result:
    """Score 200 candidates with DIN, beside ONNX Runtime."""
    dataset, process = bench.slates, bench.process("tensorflow")
    folder, auc = process.call("benchmarks.speed.served:export_two_passes", dataset, DIN).value
    served = process.create("benchmarks.speed.served:Served", folder)
    served.call("prepare", dataset, _REQUESTS, _CANDIDATES)
    ours = Side(served.seconds + served.call("score", 1).seconds, auc=auc)

    template = start_ours(process, dataset, DIN)
    peers = Peers(bench, template)
    arguments = (peers.blueprint, peers.folder, Tuning(peers.blueprint.batch_size), "cpu")
    trainer = peers.process.create(
        "benchmarks.peers.scoring:ServedTrainer", DIN_LIBRARIES["torch-rechub"], *arguments
    )
    trainer.call("restart", 0)
    trainer.call("train", 2 * dataset.impressions())
    trainer.call("export", _REQUESTS, _CANDIDATES)
    other = Side(trainer.call("load").seconds, auc=Entrant(trainer, dataset, 0.0).auc())
    threads = min({1, CORES}, key=lambda threads: _cost(trainer, threads))

    for _ in range(2 * bench.size.repeats):
        ours.costs.append(_cost(served))
        other.costs.append(_cost(trainer, threads))
    for remote in (served, template.trainer, trainer):
        remote.free()
    note = (
        "One request at a time, in process, with history 50, after two passes over slates. "
        "Ours starts from raw ids and times, and runs the whole transform. The peer gets its id "
        f"look-up and its buckets for free, and its faster thread count, {threads}."
    )
    return Result(
        f"Score {_CANDIDATES} candidates with DIN",
        "torch-rechub's DIN on ONNX Runtime",
        "2x",
        [Line("tensorflow", ours, other, "ms")],
        note,
    )


def _cost(scorer: Remote, *arguments: int) -> float:
    requests, seconds = scorer.call("score", _ROUNDS, *arguments)
    return seconds / requests

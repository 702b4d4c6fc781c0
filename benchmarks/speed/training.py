"""The rows that compare rates of training."""

from collections.abc import Mapping
from functools import cache

from benchmarks.peers.blueprint import Tuning
from benchmarks.speed.bench import Bench, Unmeasured
from benchmarks.speed.contest import DIN_LIBRARIES, Entrant, Peers, start_ours, take_turns
from benchmarks.speed.shards import Dataset, full_histories, per_impression
from benchmarks.speed.synthetic import synthetic
from benchmarks.speed.table import Line, Result
from fancycle.core.config.training import TrainingConfig

DIN = TrainingConfig(model="din")
_FAN = TrainingConfig(model="fan", preset="fan")
# The paper's batch of 128 would hold only 11 requests, so both sides start from FAN's.
_DICYCLE = TrainingConfig(model="dicycle", preset="dicycle", batch_size=1024, learning_rate=1e-3)
_FEW_ITEMS, _GPU_BATCH = 20_000, 8192
_PYTORCH = "The same network per impression in PyTorch"


@cache
def peak_multiply_adds(bench: Bench) -> float:
    """The most that the machine was seen to do in a second."""
    product = bench.process("jax").create("benchmarks.speed.arithmetic:Product")
    return max(count / seconds for count, seconds in map(product.call, ["blas"] * 6 + ["xla"] * 6))


def din(bench: Bench) -> Result:
    """Train DIN on slates, beside the fastest library."""
    dataset = full_histories(bench.slates, bench.size.light)
    name, lines, note = _beside_peers(bench, dataset, DIN, DIN_LIBRARIES, padded=False)
    return Result("Train DIN on simulated slates", f"{name}'s DIN", "4x", lines, note)


def kuairand(bench: Bench) -> Result:
    """Train DIN on KuaiRand, beside the fastest library."""
    name, lines, note = _beside_peers(bench, bench.kuairand, DIN, DIN_LIBRARIES, padded=True)
    note += " The libraries pad every history to its cap; we batch by length."
    return Result("Train DIN on KuaiRand", f"{name}'s DIN", "2x", lines, note)


def fan(bench: Bench) -> Result:
    """Train FAN at the paper's sizes, beside PyTorch per impression."""
    return _paper(bench, "FAN", _FAN)


def dicycle(bench: Bench) -> Result:
    """Train DiCycle at the paper's sizes, beside PyTorch per impression."""
    return _paper(bench, "DiCycle", _DICYCLE)


def request(bench: Bench) -> Result:
    """Train FAN per request, beside our own FAN fed one impression at a time."""
    dataset = full_histories(bench.slates, bench.size.heavy)
    apart = dataset.reshaped("apart", lambda data, _: per_impression(data))
    lines = _beside_ourselves(bench, _FAN, dataset, apart)
    work, note = "Train FAN per request", f"At the paper's sizes. {_extent(bench, dataset)}"
    return Result(work, "Ours, fed per impression", "6x", lines, note)


def items(bench: Bench) -> Result:
    """Train with millions of items, beside ourselves with 20,000."""
    many, few = (
        synthetic(bench.folder / f"items-{count}", count, bench.size.light)
        for count in (bench.size.items, _FEW_ITEMS)
    )
    return Result(
        f"A training step with {bench.size.items:,} items",
        f"Ours with {_FEW_ITEMS:,}",
        "at most 1.5x the time",
        _beside_ourselves(bench, DIN, many, few),
        f"DIN, on made-up ids drawn evenly from the whole table. {_extent(bench, many)}",
        slowdown=True,
    )


def gpu(bench: Bench) -> Result:
    """Train FAN on one GPU with millions of items, beside PyTorch. Needs no TensorFlow."""
    real = bench.gpu_device == "cuda"
    process = bench.process("jax", gpu=real)
    device = process.call("benchmarks.speed.arithmetic:gpu_name").value
    if real and not device:
        raise Unmeasured("JAX sees no GPU")
    dataset = synthetic(bench.folder / "gpu", bench.size.items, bench.size.gpu)
    settings = _FAN.model_copy(update={"gpus": 1, "batch_size": _GPU_BATCH} if real else {})
    ours = start_ours(process, dataset, settings)
    peers = Peers(bench, ours, bench.gpu_device)
    first = Tuning(peers.blueprint.batch_size, sparse=True, bfloat16=True)
    peer = peers.fastest({"PyTorch": "benchmarks.peers.papers:FAN"}, first)
    side, other = take_turns([ours, peer.entrant], bench.size.repeats)
    work = f"Train FAN on {device or 'the CPU, as a check'}, with {bench.size.items:,} items"
    note = f"Made-up ids. {_extent(bench, dataset)} {_settings(peers, peer.tuning)}"
    return Result(work, _PYTORCH, "8x on a GPU", [Line("jax", side, other)], note)


def _paper(bench: Bench, name: str, settings: TrainingConfig) -> Result:
    dataset = full_histories(bench.slates, bench.size.heavy)
    network = {"PyTorch": f"benchmarks.peers.papers:{name}"}
    _, lines, note = _beside_peers(bench, dataset, settings, network, padded=False)
    return Result(f"Train {name} on simulated slates", _PYTORCH, "10x; goal 15x", lines, note)


def _beside_peers(
    bench: Bench,
    dataset: Dataset,
    settings: TrainingConfig,
    networks: Mapping[str, str],
    *,
    padded: bool,
) -> tuple[str, list[Line], str]:
    """The fastest peer's name, the lines and their note. Padding is not counted as arithmetic."""
    ours = {name: start_ours(bench.process(name), dataset, settings) for name in bench.backends}
    peers = Peers(bench, ours[bench.backends[0]])
    peer = peers.fastest(networks)
    weights = peer.entrant.trainer.call("dense_weights").value
    note = (
        f"{_extent(bench, dataset)} {_settings(peers, peer.tuning)} "
        f"Dense weights: ours {peers.blueprint.dense_weights:,}, the peer's {weights:,}."
    )
    work = None if padded else _multiply_adds(ours)
    if work:
        note += f" We do {work:,.0f} multiply-adds an impression, forward and backward."
    *sides, other = take_turns([*ours.values(), peer.entrant], bench.size.repeats)
    lines = [
        Line(backend, side, other, share=work and work / side.cost / peak_multiply_adds(bench))
        for backend, side in zip(ours, sides, strict=True)
    ]
    return peer.name, lines, note


def _beside_ourselves(bench: Bench, settings: TrainingConfig, *datasets: Dataset) -> list[Line]:
    lines = []
    for backend in bench.backends:
        entrants = [start_ours(bench.process(backend), data, settings) for data in datasets]
        ours, other = take_turns(entrants, bench.size.repeats)
        lines.append(Line(backend, ours, other))
    return lines


def _multiply_adds(ours: Mapping[str, Entrant]) -> float | None:
    return ours["jax"].trainer.call("multiply_adds").value if "jax" in ours else None


def _extent(bench: Bench, dataset: Dataset) -> str:
    return f"{bench.size.repeats} passes over {dataset.impressions():,} impressions."


def _settings(peers: Peers, tuning: Tuning) -> str:
    trials = f" In short trials: {'; '.join(map(str, peers.tried))}." if peers.tried else ""
    return f"Our batch is {peers.blueprint.batch_size}; the peer ran with {tuning}.{trials}"

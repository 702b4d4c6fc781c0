"""The row that times a raw log to training tensors."""

from statistics import median

from benchmarks.speed.bench import Bench
from benchmarks.speed.shards import PARTS, Dataset
from benchmarks.speed.table import Line, Result, Side

_TINY_USERS, _START_UP_REPEATS = 2, 3


def transform(bench: Bench) -> Result:
    """Turn a raw log into training tensors, beside one tf.Example an impression."""
    few, tiny_totals = _both_ways(bench, "tiny", _TINY_USERS, _START_UP_REPEATS)
    impressions, totals = _both_ways(bench, "log", bench.size.transform_users, bench.size.repeats)
    fixed = map(median, tiny_totals)
    ours, other = [
        Side(start_up, [(total - start_up) / (impressions - few) for total in seconds])
        for start_up, seconds in zip(fixed, totals, strict=True)
    ]
    our_total, other_total = map(median, totals)
    note = (
        f"{impressions:,} simulated impressions through the same `preprocessing_fn` on Beam's "
        f"local runner. Start-up is the time for {few:,} impressions, and the rates leave it "
        f"out; with it, we take {our_total:.1f} s and the other way {other_total:.1f} s "
        f"({other_total / our_total:.1f}x). That way uses our ingest and histories, gets the "
        "vocabularies for free and computes no fatigue labels."
    )
    beside = "One `tf.Example` an impression through TF Transform"
    line = Line("tensorflow", ours, other)
    return Result("Raw log to training tensors", beside, "5x", [line], note)


def _both_ways(bench: Bench, name: str, users: int, repeats: int) -> tuple[int, list[list[float]]]:
    """The log's impressions, and the seconds of each repeat: ours, then the other way's."""
    process, (config, day) = bench.process("tensorflow"), bench.simulated(name, users)
    ours, other = [], []
    for _ in range(repeats):
        features, seconds = process.call("benchmarks.speed.transforming:per_request", config, day)
        dataset = Dataset(config, features)
        ours.append(seconds)
        other.append(process.call("benchmarks.speed.transforming:per_example", dataset).seconds)
    return sum(map(dataset.impressions, PARTS)), [ours, other]

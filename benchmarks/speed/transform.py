"""The row that times a raw log to training tensors."""

from datetime import date
from statistics import median

from benchmarks.speed.bench import Bench
from benchmarks.speed.shards import PARTS, Dataset
from benchmarks.speed.table import Line, Result, Side
from fancycle.core.config import Config

_TINY_USERS = 2


def transform(bench: Bench) -> Result:
    """Turn a raw log into training tensors, beside one tf.Example an impression."""
    tiny = bench.simulated("tiny", _TINY_USERS)
    log = bench.simulated("transform", bench.size.transform_users)
    _both_ways(bench, *tiny)  # Libraries load parts of themselves on first use.
    few, *fixed = _both_ways(bench, *tiny)
    runs = [_both_ways(bench, *log) for _ in range(bench.size.repeats)]
    (impressions, *_), *totals = zip(*runs, strict=True)
    sides = [
        Side(start_up, [(total - start_up) / (impressions - few) for total in seconds])
        for start_up, seconds in zip(fixed, totals, strict=True)
    ]
    ours, other = map(median, totals)
    note = (
        f"{impressions:,.0f} simulated impressions through the same `preprocessing_fn` on Beam's "
        f"local runner. Start-up is the time for {few:,.0f} impressions, and the rates leave it "
        f"out; with it, we take {ours:.1f} s and the other way {other:.1f} s "
        f"({other / ours:.1f}x). That way uses our ingest and histories, gets the vocabularies "
        "for free and computes no fatigue labels."
    )
    beside = "One `tf.Example` an impression through TF Transform"
    return Result("Raw log to training tensors", beside, "5x", [Line("tensorflow", *sides)], note)


def _both_ways(bench: Bench, config: Config, day: date) -> tuple[float, float, float]:
    """The impressions, our seconds and the other way's."""
    process = bench.process("tensorflow")
    features, ours = process.call("benchmarks.speed.transforming:per_request", config, day)
    dataset = Dataset(config, features)
    other = process.call("benchmarks.speed.transforming:per_example", dataset).seconds
    return sum(map(dataset.impressions, PARTS)), ours, other

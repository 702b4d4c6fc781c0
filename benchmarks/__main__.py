"""Time fancycle beside its peers, and print one Markdown table."""

import argparse
import platform
import re
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import race, scoring, training, transform
from benchmarks.speed.bench import CORES, FULL, QUICK, Bench, Unmeasured
from benchmarks.speed.remote import ROOT
from benchmarks.speed.table import BACKEND_NAMES, markdown

ROWS = {
    row.__name__: row
    for row in (
        training.din,
        training.kuairand,
        training.fan,
        training.dicycle,
        race.race,
        training.items,
        transform.transform,
        scoring.score,
        training.gpu,
        training.request,
    )
}
_METHOD = (
    "Sides take turns on the same impressions and cores. A ratio is the median over the repeats, "
    "with its range. Rows are real impressions, never padding. Our times include reading shards "
    "and batching; peers get their tensors ready in memory. Start-up is building the network and "
    "tracing or compiling it, without imports and with any compiler cache from earlier runs; rates "
    "leave it out on both sides. AUC is on the validation day, at each side's best pass. "
    "Slates have 12 candidates and a history of 50. "
    "FuxiCTR's DIN is composed from its own layers."
)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:<10} {row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="all of them, if none is named")
    add("--quick", action="store_true", help="small sizes and no torch.compile: a check only")
    add("--backend", choices=BACKEND_NAMES, help="train on this one only")
    add("--cpu-time", action="store_true", help="time CPU seconds: a rough guide on a busy machine")
    add("--gpu-on-cpu", action="store_true", help="check the GPU row's code without a GPU")
    add("--peers", type=Path, default=ROOT / ".venv-peers/bin/python", help="the peers' Python")
    add("--kuairand", type=Path, default=ROOT.parent / "shared/data/kuairand", help="its folder")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    return options


def _hardware(bench: Bench, shares: bool) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    text = f"{model[1] if model else platform.machine()}, cores: {CORES}."
    if shares:
        rate = 2 * training.peak_multiply_adds(bench) / 1e9
        text += f" Its measured float32 matrix-multiply rate is {rate:.0f} GFLOP/s."
    if bench.size == QUICK:
        text += " These are the quick sizes, which only check the benchmark."
    return text + (" Times are CPU seconds." if bench.clock == "process_time" else "")


def main() -> int:
    options = _options()
    results, missing, failed = [], [], False
    with ExitStack() as cleanup:
        bench = Bench(
            folder=Path(cleanup.enter_context(tempfile.TemporaryDirectory())),
            size=QUICK if options.quick else FULL,
            backends=(options.backend,) if options.backend else tuple(BACKEND_NAMES),
            peers_python=options.peers.absolute(),
            kuairand_folder=options.kuairand.absolute(),
            gpu_device="cpu" if options.gpu_on_cpu else "cuda",
            clock="process_time" if options.cpu_time else "perf_counter",
            cleanup=cleanup,
        )
        for name in options.rows or ROWS:
            start = time.monotonic()
            try:
                results.append(ROWS[name](bench))
            except Unmeasured as reason:
                missing.append(f"- **The row `{name}` is unmeasured:** {reason}.")
            except Exception:  # The other rows are still worth their minutes.
                traceback.print_exc()
                missing.append(f"- **The row `{name}` failed.**")
                failed = True
            print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
        shares = any(line.share for result in results for line in result.lines)
        print(_hardware(bench, shares), _METHOD, end="\n\n")
    print(markdown(results), *missing, sep="\n")
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

"""The real training loop on a GPU beside the CPU, on JAX, from the same weights and batches.

Only `--prepare` needs TensorFlow, so its folder can be copied to a GPU machine that has none.
"""

import argparse
import sys
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy import logs
from benchmarks.processes import print_table
from benchmarks.speed.remote import ROOT, Process
from fancycle.core.config.training import TrainingConfig
from fancycle.core.workspace import Workspace
from fancycle.features.manifest import Features
from fancycle.models import metrics

_FEATURES = "features.json"
_KUAIRAND_VALIDATION_DAY = date(2022, 5, 5)


class Outcome(NamedTuple):
    losses: dict[int, float]
    steps: int
    auc: float
    seconds: float


def prepare(folder: Path, data: Path) -> None:
    from fancycle.features.build import build_features
    from fancycle.ingest.ingest import ingest

    config = logs.kuairand(data, folder).model_copy(update={"workspace": folder})
    features = build_features(config, ingest(config), _KUAIRAND_VALIDATION_DAY, with_test=True)
    features.write(folder / _FEATURES)


def fit(folder: Path, model: str, gpus: int) -> Outcome:
    from fancycle.jobs.compare_result import read_rows
    from fancycle.models.prediction import predict_part
    from fancycle.models.training import train

    workspace, features = Workspace.open(folder), Features.read(folder / _FEATURES)
    trained = train(workspace, features, TrainingConfig(model=model, backend="jax", gpus=gpus))
    scores = predict_part(workspace, trained, features.parts["test"])
    auc = metrics.auc(read_rows(workspace, features).clicked, scores)
    return Outcome({p.step: p.loss for p in trained.curve}, trained.steps, auc, trained.seconds)


def _row(model: str, cpu: Outcome, gpu: Outcome) -> list[str]:
    gaps = [abs(loss - gpu.losses[step]) for step, loss in cpu.losses.items() if step in gpu.losses]
    return [
        model,
        f"{cpu.steps:,} / {gpu.steps:,}",
        f"{max(gaps):.5f} at {len(gaps)} points",
        f"{cpu.auc:.4f} / {gpu.auc:.4f}",
        f"{cpu.seconds:.0f} / {gpu.seconds:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prepare", action="store_true", help="write KuaiRand's features there")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--models", nargs="+", default=["fancycle", "fan", "dicycle", "din"])
    options = parser.parse_args()
    folder = options.folder.absolute()
    if options.prepare:
        return prepare(folder, options.data)

    python, keras = Path(sys.executable), {"KERAS_BACKEND": "jax"}
    with (
        closing(Process(python, keras | {"JAX_PLATFORMS": "cpu"}, "perf_counter")) as cpu,
        closing(Process(python, keras, "perf_counter")) as gpu,
    ):
        rows = [
            _row(
                model,
                cpu.call("benchmarks.devices:fit", folder, model, 0).value,
                gpu.call("benchmarks.devices:fit", folder, model, 1).value,
            )
            for model in options.models
        ]
    header = ["Model", "Steps", "Largest gap in the loss curve", "AUC", "Seconds"]
    print_table(header, rows)
    print("Pairs are CPU / GPU. Seconds include compiling.")


if __name__ == "__main__":
    main()

"""What the rows of one run share: sizes, processes and logs, each made when first needed."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers.blueprint import Tuning
from benchmarks.speed.remote import ROOT, Process
from benchmarks.speed.shards import Dataset
from fancycle.core.config import Config
from fancycle.core.config.loading import load_config
from fancycle.experiments.simulator import Simulation, simulate

CORES = len(os.sched_getaffinity(0))
_KUAIRAND_TEST_DAY = date(2022, 5, 6)  # So training ends on 05-04, and 05-05 validates.


class Unmeasured(Exception):
    """A row cannot run here, for the reason given."""


class Size(NamedTuple):
    """`light`, `heavy` and `gpu` are the requests in a pass: of DIN, FAN or DiCycle, and a GPU."""

    users: int = 500
    light: int = 14_000
    heavy: int = 2_500
    gpu: int = 60_000
    items: int = 7_000_000
    transform_users: int = 120
    race_passes: int = 6
    repeats: int = 3
    probe_seconds: float = 0.4
    compile: bool = True


FULL = Size()
QUICK = Size(
    users=60,
    light=1_500,
    heavy=340,
    gpu=340,
    items=500_000,
    transform_users=20,
    race_passes=1,
    repeats=2,
    probe_seconds=0.1,
    compile=False,
)


@dataclass(eq=False)
class Bench:
    folder: Path
    size: Size
    backends: tuple[str, ...]
    peers_python: Path
    kuairand_folder: Path
    gpu_device: str
    clock: str
    cleanup: ExitStack
    tunings: dict[tuple[str, Path], Tuning] = field(default_factory=dict)
    _processes: dict[tuple[str, bool], Process] = field(default_factory=dict)

    def process(self, name: str, *, gpu: bool = False) -> Process:
        """That of a Keras backend, or of the "peers". Each may use every core."""
        if (name, gpu) not in self._processes:
            python = self.peers_python if name == "peers" else Path(sys.executable)
            if not python.exists():
                raise Unmeasured(f"there is no {python}; run `make .venv-peers/installed`")
            environment = {"KERAS_BACKEND": name, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
            if not gpu:
                environment |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
            self._processes[name, gpu] = Process(python, environment, self.clock)
            self.cleanup.callback(self._processes[name, gpu].close)
            if name == "tensorflow":
                self._processes[name, gpu].call("fancycle.core.quiet:load_tensorflow")
        return self._processes[name, gpu]

    def simulated(self, name: str, users: int) -> tuple[Config, date]:
        """A log of slates of 12 whose users soon have 50 clicks, and its last day."""
        settings = Simulation(
            users=users,
            items=5000,
            categories=30,
            days=14,
            requests_per_day=5,
            start=date(2024, 3, 4),
        )
        logs = simulate(settings, self.folder / name / "simulated") / "logs"
        config = {"workspace": self.folder / name / "workspace", "data": {"logs": [str(logs)]}}
        return Config.model_validate(config), settings.start + timedelta(settings.days - 1)

    @cached_property
    def slates(self) -> Dataset:
        return self._built(*self.simulated("slates", self.size.users))

    @cached_property
    def kuairand(self) -> Dataset:
        folder = self.kuairand_folder
        if not folder.exists():
            raise Unmeasured("KuaiRand is not here; name its folder with --kuairand")
        places = {
            "workspace": self.folder / "kuairand",
            "data.logs": [str(folder / "log_standard.csv.gz")],
            "data.items": str(folder / "video_features_basic.csv.gz"),
            "data.users": str(folder / "user_features.csv.gz"),
        }
        return self._built(load_config(ROOT / "examples/kuairand.toml", places), _KUAIRAND_TEST_DAY)

    def _built(self, config: Config, day: date) -> Dataset:
        build = "benchmarks.speed.transforming:per_request"
        return Dataset(config, self.process("tensorflow").call(build, config, day).value)

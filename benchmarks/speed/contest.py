"""Trainers that take turns, and the search for a peer's fastest setting."""

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from benchmarks.peers.blueprint import Blueprint, Tuning
from benchmarks.speed.bench import Bench
from benchmarks.speed.remote import Process, Remote
from benchmarks.speed.shards import Dataset, write_flat
from benchmarks.speed.table import Side
from fancycle.core.config.training import TrainingConfig
from fancycle.models.metrics import auc

DIN_LIBRARIES = {
    "FuxiCTR": "benchmarks.peers.din:FuxiCTR",
    "torch-rechub": "benchmarks.peers.din:TorchRechub",
    "DeepCTR-Torch": "benchmarks.peers.din:DeepCTRTorch",
}


@dataclass(eq=False)
class Entrant:
    """A trainer that is past its start-up: building the network, and tracing or compiling it."""

    trainer: Remote
    dataset: Dataset
    start_up: float

    @classmethod
    def start(cls, trainer: Remote, dataset: Dataset) -> Self:
        return cls(trainer, dataset, trainer.seconds + trainer.call("warm_up").seconds)

    def cost(self, impressions: int) -> float:
        """Train on about that many, and give the seconds that each took."""
        done, seconds = self.trainer.call("train", impressions)
        return seconds / done

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.dataset.labels()

    def auc(self) -> float:
        return auc(self._labels, np.asarray(self.trainer.call("scores").value))


def start_ours(process: Process, dataset: Dataset, settings: TrainingConfig) -> Entrant:
    return Entrant.start(
        process.create("benchmarks.speed.ours:Trainer", dataset, settings), dataset
    )


def take_turns(entrants: Iterable[Entrant], passes: int) -> list[Side]:
    """Each makes a pass in turn, and is given its best validation AUC. They are then freed."""
    sides = {entrant: Side(entrant.start_up) for entrant in entrants}
    for entrant in sides:
        entrant.trainer.call("restart", 0)
    for _ in range(passes):
        for entrant, side in sides.items():
            side.costs.append(entrant.cost(entrant.dataset.impressions()))
            side.auc = max(side.auc or 0.0, entrant.auc())
    for entrant in sides:
        entrant.trainer.free()
    return list(sides.values())


class Probe(NamedTuple):
    """A peer in one setting, with its seconds for each impression in a short trial."""

    cost: float
    name: str
    tuning: Tuning
    entrant: Entrant

    def __str__(self) -> str:
        return f"{self.name} ({self.tuning}) {1 / self.cost:,.0f} rows/s"


class Peers:
    """Networks in PyTorch with the inputs, sizes and impressions of `ours`."""

    def __init__(self, bench: Bench, ours: Entrant, device: str = "cpu") -> None:
        self._bench, self._device, self._dataset = bench, device, ours.dataset
        self.process = bench.process("peers", gpu=device != "cpu")
        self.blueprint: Blueprint = ours.trainer.call("blueprint").value
        names = {*self.blueprint.columns, "clicked", "position", "fatigue_label"}
        self.folder = write_flat(ours.dataset, names, Path(tempfile.mkdtemp(dir=bench.folder)))
        self.tried: list[Probe] = []

    def tuned(self, networks: Mapping[str, str], first: Tuning | None = None) -> list[Probe]:
        """Each in its fastest setting, fastest first. A run searches once for each dataset."""
        first, best = first or Tuning(self.blueprint.batch_size), []
        for name, network in networks.items():
            key = (network, self._dataset.workspace / self._dataset.features.parts["train"][0].path)
            known = self._bench.tunings.get(key)
            probe = (
                self._probe(name, network, known) if known else self._search(name, network, first)
            )
            self._bench.tunings[key] = probe.tuning
            best.append(probe)
        return sorted(best, key=lambda probe: probe.cost)

    def fastest(self, networks: Mapping[str, str], first: Tuning | None = None) -> Probe:
        fastest, *others = self.tuned(networks, first)
        for probe in others:
            probe.entrant.trainer.free()
        return fastest

    def _search(self, name: str, network: str, first: Tuning) -> Probe:
        """Changes one choice at a time, and keeps each change that helps."""
        best = self._probe(name, network, first)
        changes: tuple[dict[str, Any], ...] = (
            {"bfloat16": not first.bfloat16},
            {"sparse": not first.sparse},
            *({"batch_size": int(first.batch_size * times)} for times in (0.25, 0.5, 2)),
        )
        for change in changes:
            best = _faster(best, self._probe(name, network, best.tuning._replace(**change)))
        self.tried.append(best)
        if self._bench.size.compile:
            self.tried.append(self._probe(name, network, best.tuning._replace(compiled=True)))
            return _faster(best, self.tried[-1])
        return best

    def _probe(self, name: str, network: str, tuning: Tuning) -> Probe:
        arguments = (network, self.blueprint, self.folder, tuning, self._device)
        self.process.load(network)  # Imports are no part of start-up.
        trainer = self.process.create("benchmarks.peers.training:Trainer", *arguments)
        entrant = Entrant.start(trainer, self._dataset)
        cost = entrant.cost(tuning.batch_size)
        cost = min(cost, entrant.cost(1 + int(self._bench.size.probe_seconds / cost)))
        return Probe(cost, name, tuning, entrant)


def _faster(*probes: Probe) -> Probe:
    faster, slower = sorted(probes, key=lambda probe: probe.cost)
    slower.entrant.trainer.free()
    return faster

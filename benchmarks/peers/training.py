"""A bare training loop for any peer network, over tensors that are already on the device."""

import copy
import os
import pkgutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.peers.blueprint import Blueprint, Tuning
from benchmarks.peers.network import Batch, Network

CORES = len(os.sched_getaffinity(0))
torch.set_num_threads(CORES)
torch.sparse.check_sparse_tensor_invariants.disable()  # The default, which warns unless chosen.


def _load(path: Path, device: str) -> Batch:
    kinds = {"i": torch.int64, "f": torch.float32, "b": torch.bool}
    with np.load(path) as file:
        return {n: torch.from_numpy(x).to(device, kinds[x.dtype.kind]) for n, x in file.items()}


def _optimizer(
    name: str, rate: float, weights: list[Tensor], sparse: bool = False
) -> torch.optim.Optimizer:
    if name == "adagrad":
        return torch.optim.Adagrad(weights, rate, fused=(weights[0].is_cpu and not sparse) or None)
    if sparse:
        return torch.optim.SparseAdam(weights, rate)
    return torch.optim.Adam(weights, rate, fused=True)


def take(columns: Batch, rows: Tensor) -> Batch:
    return {name: column.index_select(0, rows) for name, column in columns.items()}


class Trainer:
    """`network` is written `module:Class`, and `folder` has `train.npz` and `valid.npz`."""

    def __init__(
        self, network: str, blueprint: Blueprint, folder: Path, tuning: Tuning, device: str
    ) -> None:
        self._tuning, self._device = tuning, device
        train, valid = (_load(folder / f"{part}.npz", device) for part in ("train", "valid"))
        example = {name: column[:2] for name, column in train.items()}
        torch.manual_seed(0)
        with torch.device(device):
            self.network: Network = pkgutil.resolve_name(network)(blueprint, example)
        self._train, self.valid = self.network.arrange(train), self.network.arrange(valid)
        with torch.no_grad():
            self.network.eval()(self.network.arrange(example))  # Gives lazy layers their sizes.
        self._first = copy.deepcopy(self.network.state_dict())

        tables = [module for module in self.network.modules() if isinstance(module, nn.Embedding)]
        self._embeddings = [table.weight for table in tables]
        self._dense = [w for w in self.network.parameters() if w not in set(self._embeddings)]
        if tuning.sparse:
            for table in tables:
                # The compiler cannot make sparse gradients, so it gets the rest of the network.
                table.sparse, table.forward = True, torch.compiler.disable(table.forward)
        self._loss = torch.compile(self.network.loss, dynamic=False, disable=not tuning.compiled)

    def warm_up(self) -> None:
        self.restart(0)
        self.train(2 * self._tuning.batch_size)

    def restart(self, seed: int) -> None:
        """From the first weights, with the batches in another order."""
        self.network.load_state_dict(self._first)
        dense, embeddings = self.network.optimizers()
        self._optimizers = (
            _optimizer(*dense, self._dense),
            _optimizer(*embeddings, self._embeddings, self._tuning.sparse),
        )
        self._batches = self._shuffled(seed)

    def train(self, impressions: int) -> int:
        """Whole batches, until that many impressions are done. Returns how many were."""
        self.network.train()
        steps = -(-impressions // self._tuning.batch_size)
        for _ in range(steps):
            with self._precision():
                loss = self._loss(next(self._batches))
            loss.backward()
            self.network.clip_gradients()
            for optimizer in self._optimizers:
                optimizer.step()
                optimizer.zero_grad()
        loss.item()  # A device may still be working.
        return steps * self._tuning.batch_size

    def scores(self) -> list[float]:
        self.network.eval()
        rows = torch.arange(len(self.valid["clicked"]), device=self._device)
        with torch.no_grad():
            return torch.cat([self.network(take(self.valid, r)) for r in rows.split(512)]).tolist()

    def dense_weights(self) -> int:
        return sum(weight.numel() for weight in self._dense)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device, torch.bfloat16, enabled=self._tuning.bfloat16)

    def _shuffled(self, seed: int) -> Iterator[Batch]:
        """Passes run on into each other, so that every batch has the one compiled shape."""
        random, size = torch.Generator(self._device).manual_seed(seed), self._tuning.batch_size
        rows = torch.empty(0, dtype=torch.int64, device=self._device)
        while True:
            while len(rows) < size:
                count = len(self._train["clicked"])
                rows = torch.cat(
                    [rows, torch.randperm(count, generator=random, device=rows.device)]
                )
            yield take(self._train, rows[:size])
            rows = rows[size:]

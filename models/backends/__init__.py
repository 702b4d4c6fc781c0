"""One small adapter for each backend: the compiled step, the sparse update and distribution."""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from fancycle.models.feed import Batch
    from fancycle.models.state import State


class Learner(Protocol):
    """Holds a `State` on its devices."""

    def step(self, batch: "Batch") -> Any:
        """Train on a batch. Returns its click loss, which need not be ready yet."""

    def predict(self, batch: "Batch") -> np.ndarray:
        """Click logits `[B, N]` under the averaged weights."""

    def get(self) -> "State": ...

    def put(self, state: "State") -> None: ...

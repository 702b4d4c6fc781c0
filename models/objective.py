"""The loss (FAN's equations 7 and 9), and the optimisers' arithmetic, once for every backend."""

from typing import NamedTuple

from keras import ops

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.dense import Tensor
from fancycle.models.model import Outputs, Tensors

_BETA_RANGE = (0.01, 0.5)
_BETA_RAMP_STEPS = 1000
_CLIP_NORM = 5.0
_MOMENTUM, _SQUARE_DECAY = 0.9, 0.999
_AVERAGE_DECAY = 0.999
_AVERAGE_PACE = (
    3.0  # Until that decay takes over, the average leans on the last quarter of training.
)
_FIRST_ROW_SQUARES = 1e-6  # An id seen once or twice moves little, which regularises rare ids.


class Dense(NamedTuple):
    """Vectors of one length. `average` is a moving average of `weights`."""

    weights: Tensor
    average: Tensor
    momentum: Tensor
    squares: Tensor

    @property
    def served(self) -> Tensor:
        """Weights that never had a gradient are 0, so an input that training lacked does nothing.

        A log of one day, say, has no counts from earlier days, and tomorrow's requests do.
        """
        return ops.where(self.squares > 0, self.average, 0.0)


def beta(step: Tensor) -> Tensor:
    """The auxiliary task's weight. `step` counts from the cold start, so warm starts stay high."""
    low, high = _BETA_RANGE
    return low + (high - low) * ops.minimum(step / _BETA_RAMP_STEPS, 1.0)


def _log_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    return ops.sum((ops.softplus(logits) - labels * logits) * weights)


def losses(outputs: Outputs, batch: Tensors, step: Tensor) -> tuple[Tensor, Tensor]:
    """The whole loss and its click part. Weights are 0 on padding and on unlabelled rows."""
    click = _log_loss(outputs.click, batch["clicked"], batch["weight"])
    if outputs.fatigue is None:
        return click, click
    fatigue = _log_loss(outputs.fatigue, batch["fatigue_label"], batch["fatigue_weight"])
    return click + beta(step) * fatigue, click


def update_dense(state: Dense, gradient: Tensor, step: Tensor, settings: TrainingConfig) -> Dense:
    """One step, the `step`-th from 1, of Adam or Adagrad on the clipped gradient."""
    gradient *= _CLIP_NORM / ops.maximum(ops.sqrt(ops.sum(gradient * gradient)), _CLIP_NORM)
    if settings.optimizer == "adam":
        momentum = _MOMENTUM * state.momentum + (1 - _MOMENTUM) * gradient
        squares = _SQUARE_DECAY * state.squares + (1 - _SQUARE_DECAY) * gradient * gradient
        rate = settings.learning_rate * ops.sqrt(1 - _SQUARE_DECAY**step) / (1 - _MOMENTUM**step)
    else:
        momentum, squares, rate = (
            gradient,
            state.squares + gradient * gradient,
            settings.learning_rate,
        )
    weights = state.weights - rate * momentum * ops.rsqrt(squares + 1e-16)
    share = ops.maximum(_AVERAGE_PACE / (step + _AVERAGE_PACE - 1), 1 - _AVERAGE_DECAY)
    return Dense(weights, state.average + share * (weights - state.average), momentum, squares)


def update_rows(
    rows: Tensor, squares: Tensor, gradient: Tensor, settings: TrainingConfig
) -> tuple[Tensor, Tensor]:
    """Adagrad with one accumulator a row, on the rows that a batch touches."""
    squares += ops.mean(gradient * gradient, axis=1, keepdims=True)
    return rows - settings.embedding_learning_rate * gradient * ops.rsqrt(
        squares + _FIRST_ROW_SQUARES
    ), squares

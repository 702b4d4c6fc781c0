"""The papers' baselines, with the same user, item and context fields as every other network."""

import keras
import numpy as np
from keras import ops

from fancycle.core.config.training import TrainingConfig
from fancycle.models.layers.attention import MultiHeadAttention, TargetAttention
from fancycle.models.layers.dense import MLP, Linear, Tensor, glorot
from fancycle.models.networks.base import Logits, Network
from fancycle.models.networks.inputs import Inputs

_RECENCIES = 200  # Older clicks share the last position embedding.


def _mean_click(inputs: Inputs) -> Tensor:
    total = ops.sum(inputs.clicks * inputs.valid[:, :, None], axis=1)
    return total / ops.maximum(ops.sum(inputs.valid, axis=1, keepdims=True), 1.0)


def _clicks_after(valid: Tensor) -> Tensor:
    return ops.sum(valid, axis=1, keepdims=True) - ops.cumsum(valid, axis=1)


def _newest(states: Tensor, valid: Tensor) -> Tensor:
    """The state at the last click; zeros for an empty history."""
    last = valid * ops.cast(_clicks_after(valid) < 0.5, "float32")
    return ops.sum(states * last[:, :, None], axis=1)


class LogisticRegression(Network):
    """Linear in every field, with one weight an id."""

    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)
        self.head = Linear(1)

    def embedding_size(self, table: str) -> int:
        return 1

    def call(self, inputs: Inputs) -> Logits:
        return Logits(self.head([inputs.user, inputs.context, _mean_click(inputs), inputs.item]))


class _Deep(Network):
    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)
        self.head = MLP((*settings.hidden, 1))

    def interest(self, inputs: Inputs) -> list[Tensor]:
        raise NotImplementedError

    def call(self, inputs: Inputs) -> Logits:
        return Logits(self.head([inputs.user, inputs.context, inputs.item, *self.interest(inputs)]))


class DNN(_Deep):
    def interest(self, inputs: Inputs) -> list[Tensor]:
        return [_mean_click(inputs)]


class DIN(_Deep):
    """Deep Interest Network (Zhou et al., 2018)."""

    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)
        self.attention = TargetAttention()

    def interest(self, inputs: Inputs) -> list[Tensor]:
        return [self.attention(inputs.target, inputs.clicks, inputs.valid)]


class SASRec(_Deep):
    """One block of self-attention with position embeddings (Kang and McAuley, 2018).

    Only the newest click's output is used, so only its query is computed.
    """

    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)
        self.positions = self.weight(np.random.normal(0, 0.02, (_RECENCIES, self.size)))
        self.attention = MultiHeadAttention(self.size, 1)
        self.feed_forward = MLP((self.size, self.size))
        self.norms = [keras.layers.LayerNormalization() for _ in range(2)]

    def interest(self, inputs: Inputs) -> list[Tensor]:
        recency = ops.cast(ops.minimum(_clicks_after(inputs.valid), _RECENCIES - 1), "int32")
        clicks = inputs.clicks + ops.take(self.positions, recency, axis=0)
        normed = self.norms[0](clicks)
        attended = self.attention(_newest(normed, inputs.valid), normed, inputs.valid)
        state = _newest(clicks, inputs.valid) + attended
        state += self.feed_forward(self.norms[1](state))
        return [state, state[:, None] * inputs.target]


class GRU4Rec(_Deep):
    """A GRU over the clicks (Hidasi et al., 2016)."""

    def __init__(self, settings: TrainingConfig) -> None:
        super().__init__(settings)

        def initial(shape: tuple[int, ...], dtype: object = None) -> np.ndarray:
            return glorot(*shape).astype(np.float32)

        self.gru = keras.layers.GRU(
            self.size,
            kernel_initializer=initial,
            recurrent_initializer=initial,
            return_sequences=True,
            use_cudnn=False,
        )

    def interest(self, inputs: Inputs) -> list[Tensor]:
        state = _newest(self.gru(inputs.clicks), inputs.valid)
        return [state, state[:, None] * inputs.target]

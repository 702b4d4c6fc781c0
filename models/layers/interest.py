"""FAN's User Interest Module (Li et al., section 2.2)."""

from collections.abc import Sequence

from keras import ops

from fancycle.models.layers.attention import MultiHeadAttention
from fancycle.models.layers.dense import MLP, Block, Tensor


class UserInterestModule(Block):
    """Self-attention over the clicks, attended to by the user and by each candidate.

    Returns the two halves of r_ui: MainNet's `[B, N, hidden[-1]]` and BiasNet's `[B, 32]`.
    """

    def __init__(self, size: int, heads: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(size, heads, projects=False)
        self.user_attention = MultiHeadAttention(size, heads)
        self.target_attention = MultiHeadAttention(size, heads)
        self.main_net = MLP(hidden, activate_last=True)
        self.bias_net = MLP((128, 32), activate_last=True)

    def call(
        self, user: Tensor, context: Tensor, item: Tensor, clicks: Tensor, valid: Tensor
    ) -> list[Tensor]:
        encoded, pending = self.self_attention(clicks, clicks, valid), self.self_attention.out
        personal = self.user_attention(user, encoded, valid, ops.convert_to_tensor(pending))
        activated = self.target_attention(item, encoded, valid, ops.convert_to_tensor(pending))
        return [
            self.main_net([user, context, personal, item, activated]),
            self.bias_net([user, context]),
        ]

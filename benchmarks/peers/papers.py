"""FAN and DiCycle as they are usually trained: in PyTorch, with a row for each impression.

They have the same layers and weights as ours. No library has them, so they are written here.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.blueprint import Blueprint
from benchmarks.peers.network import HISTORY, Batch, Network

_POSITIONS, _FATIGUE_SIZE = 64, 32
_CALENDAR = (12, 7, 24)
_BETA = 0.05  # About where our ramp stands in so short a run.


class _Linear(nn.LazyLinear):
    """Starts from Glorot's weights, as ours does."""

    def initialize_parameters(self, input: Tensor) -> None:
        super().initialize_parameters(input)
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


def _mlp(*widths: int, activate_last: bool = False) -> nn.Sequential:
    layers = [layer for width in widths for layer in (_Linear(width), nn.LeakyReLU(0.2))]
    return nn.Sequential(*(layers if activate_last else layers[:-1]))


def _masked_softmax(scores: Tensor, valid: Tensor) -> Tensor:
    return scores.masked_fill(~valid, -1e9).softmax(-1) * valid


def _pool(weights: Tensor, values: Tensor) -> Tensor:
    return (weights[:, None] @ values).squeeze(1)


class _Paper(Network):
    def __init__(self, blueprint: Blueprint, example: Batch) -> None:
        super().__init__(blueprint, example)
        self.tables = nn.ModuleDict()
        for table in sorted(set(blueprint.tables.values())):
            self.tables[table] = nn.Embedding(blueprint.rows[table], blueprint.sizes[table])
            nn.init.normal_(self.tables[table].weight, std=0.03)
        self.by_position = nn.Parameter(torch.full([_POSITIONS], blueprint.click_rate).logit())

    def logits(self, fields: Batch, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Of a click, and of fatigue."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(_fields(self._look_up(batch)), batch)[0].float().sigmoid()

    def loss(self, batch: Batch) -> Tensor:
        click, fatigue = self.logits(_fields(self._look_up(batch)), batch)
        log_loss = functional.binary_cross_entropy_with_logits
        loss = log_loss(click + self.by_position[batch["position"]], batch["clicked"].float())
        if fatigue is None:
            return loss
        label = batch["fatigue_label"].float()
        return loss + _BETA * log_loss(fatigue.float(), label, (label >= 0).float())

    def optimizers(self) -> tuple[tuple[str, float], tuple[str, float]]:
        ours = self.blueprint
        return (ours.optimizer, ours.learning_rate), ("adagrad", ours.embedding_learning_rate)

    def clip_gradients(self) -> None:
        dense = [weight for name, weight in self.named_parameters() if "tables" not in name]
        nn.utils.clip_grad_norm_(dense, 5.0)

    def _look_up(self, batch: Batch) -> Batch:
        return {name: self.tables[t](batch[name]) for name, t in self.blueprint.tables.items()}


def _fields(embedded: Batch) -> Batch:
    def joined(*prefixes: str) -> Tensor:
        return torch.cat([x.flatten(1) for n, x in embedded.items() if n.startswith(prefixes)], -1)

    return {
        "user": joined("user"),
        "activeness": joined("user_buckets"),
        "context": joined("context"),
        "item": joined("item", "category"),
        "category": joined("category"),
        "target": torch.cat([embedded[name] for name in HISTORY.values()], -1),
        "clicks": torch.cat([embedded[name] for name in HISTORY], -1),
    }


class _Attention(nn.Module):
    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.out = _Linear(size, bias=False), _Linear(size, bias=False)
        self.key_and_value = _Linear(2 * size, bias=False)

    def forward(self, queries: Tensor, memory: Tensor, valid: Tensor) -> Tensor:
        projected = (self.query(queries), *self.key_and_value(memory).chunk(2, -1))
        q, k, v = (x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in projected)
        if q.is_cuda:
            heads = functional.scaled_dot_product_attention(q, k, v, valid[:, None, None])
        else:  # On a CPU in bf16, this is much faster than the fused kernel.
            heads = _masked_softmax(q / math.sqrt(q.shape[-1]) @ k.mT, valid[:, None, None]) @ v
        return self.out(heads.transpose(1, 2).flatten(2))


class FAN(_Paper):
    def __init__(self, blueprint: Blueprint, example: Batch) -> None:
        super().__init__(blueprint, example)
        self.self_attention, self.user_attention, self.target_attention = (
            _Attention(blueprint.attention_size, blueprint.attention_heads) for _ in range(3)
        )
        self.main_net = _mlp(*blueprint.hidden, activate_last=True)
        self.bias_net = _mlp(128, 32, activate_last=True)
        self.of_amplitude, self.of_phase, self.upper_bound, self.patience = (
            _mlp(64, _FATIGUE_SIZE) for _ in range(4)
        )
        self.confidence = _mlp(128, _FATIGUE_SIZE)
        self.click_head, self.fatigue_head = _mlp(32, 1), _mlp(32, 8, 1)

    def logits(self, fields: Batch, batch: Batch) -> tuple[Tensor, Tensor | None]:
        user, context, item, clicks = (fields[n] for n in ("user", "context", "item", "clicks"))
        valid, category = batch["clicks_valid"], fields["category"]
        encoded = self.self_attention(clicks, clicks, valid)
        personal = self.user_attention(user[:, None], encoded, valid).squeeze(1)
        activated = self.target_attention(item[:, None], encoded, valid).squeeze(1)
        main = self.main_net(torch.cat([user, context, personal, item, activated], -1))
        bias = self.bias_net(torch.cat([user, context], -1))
        # Factors start near 1, as ours do.
        fatigue = self.of_amplitude(batch["amplitude"] / 8) * (
            1 + self.of_phase(batch["phase"] / 8)
        )
        fatigue = self.upper_bound(category) - (1 + self.patience(category)) * fatigue
        fatigue = (1 + self.confidence(fields["activeness"])) * fatigue
        click = self.click_head(torch.cat([main, bias, fatigue], -1))
        return click.squeeze(1), self.fatigue_head(fatigue).squeeze(1)


class _TimeEncoding(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.slots = nn.Parameter(0.05 * torch.randn(sum(_CALENDAR), size))
        self.convolution = nn.Conv1d(size, size, 3, padding=1, groups=size, bias=False)
        spread = torch.logspace(math.log10(0.05), math.log10(20_000), size // 2 - 3)
        periods = torch.cat([torch.tensor([24.0, 168.0, 12.0]), spread])
        self.frequencies = nn.Buffer(2 * math.pi / periods)
        self.log_change = nn.Parameter(torch.zeros(size // 2))

    def absolute(self) -> Tensor:
        """A row for each (month, weekday, hour), computed once a step."""
        tables = []
        for slots in self.slots.split(_CALENDAR):
            around = torch.stack([slots.roll(-offset, 0) for offset in range(-2, 3)], -1)
            near, far = (self.convolution(x).relu().amax(-1) for x in (around[..., 1:-1], around))
            tables.append(near.float() + far.float())
        month, weekday, hour = tables
        return (month[:, None, None] + weekday[:, None] + hour).flatten(0, 2)

    def relative(self, age: Tensor) -> Tensor:
        angles = age[..., None] * (self.frequencies * (0.02 * self.log_change).exp())
        return torch.cat([angles.cos(), angles.sin()], -1) / math.sqrt(len(self.frequencies))


class DiCycle(_Paper):
    def __init__(self, blueprint: Blueprint, example: Batch) -> None:
        super().__init__(blueprint, example)
        size, units = (
            blueprint.sizes["item"] + blueprint.sizes["category"],
            blueprint.attention_units,
        )
        self.time = _TimeEncoding(size)
        self.activation = nn.Sequential(_Linear(units), nn.ReLU(), _Linear(1, bias=False))
        self.query, self.key, self.value = (_Linear(size, bias=False) for _ in range(3))
        self.head = _mlp(*blueprint.hidden, 1)

    def logits(self, fields: Batch, batch: Batch) -> tuple[Tensor, Tensor | None]:
        target, clicks, valid = fields["target"], fields["clicks"], batch["clicks_valid"]
        table, age = self.time.absolute(), batch["click_age"]
        now = functional.embedding(batch["slot"], table) + self.time.relative(age.new_zeros(1))
        then = functional.embedding(batch["click_slot"], table) + self.time.relative(age)

        keys = clicks + then
        query = (target + now)[:, None].expand_as(keys)
        scores = self.activation(torch.cat([query, keys, query * keys], -1)).squeeze(-1)
        interest = _pool(_masked_softmax(scores, valid), keys)

        unit_clicks, unit_target = (functional.normalize(x, dim=-1) for x in (clicks, target))
        similarity = (1 + (unit_clicks @ unit_target[..., None]).squeeze(-1)) / 2
        gate = similarity * (similarity >= self.blueprint.gate_threshold)
        affinity = (self.key(then) @ self.query(now)[..., None]).squeeze(-1)
        weights = _masked_softmax(gate * affinity / math.sqrt(now.shape[-1]), valid)
        cycle = self.value(_pool(weights * gate, then))

        parts = [fields["user"], fields["context"], fields["item"], interest, cycle]
        return self.head(torch.cat(parts, -1)).squeeze(1), None

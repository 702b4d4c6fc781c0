from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from fancycle.core.config.section import Section

_PRESETS: dict[str, dict[str, object]] = {
    "fan": {
        "item_size": 64,
        "category_size": 32,
        "attention_size": 128,
        "attention_heads": 8,
        "hidden": (512, 128, 64),
        "optimizer": "adagrad",
        "learning_rate": 0.01,
        "embedding_learning_rate": 0.01,
        "batch_size": 1024,
    },
    "dicycle": {
        "item_size": 48,
        "category_size": 16,
        "batch_size": 128,
        "learning_rate": 1e-4,
    },
}


class TrainingConfig(Section):
    """`[training]`: the network and how it is fitted."""

    model: str = Field("fancycle", description="One of the models, or a name for `network`.")
    network: str | None = Field(None, description="Your own network, as `module:Class`.")
    preset: Literal["fan", "dicycle"] | None = Field(
        None, description="Take that paper's sizes and optimiser for the keys that are not set."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the first weights and the batches.")
    backend: Literal["tensorflow", "jax"] = Field(
        "tensorflow", description="What trains. TensorFlow always exports."
    )
    gpus: int = Field(0, ge=0, description="GPUs to train on; fewer than this is an error.")
    warm_start: bool = Field(True, description="Continue from the last good model.")
    max_epochs: PositiveInt = Field(20, description="The most passes that a cold start makes.")
    batch_size: PositiveInt | None = Field(
        None, description="Impressions in a step. Unset, it follows the size of the log."
    )
    optimizer: Literal["adam", "adagrad"] = Field(
        "adam", description="For the dense layers. Embeddings always use Adagrad."
    )
    learning_rate: PositiveFloat = Field(2e-3, description="Of the dense layers.")
    embedding_learning_rate: PositiveFloat = Field(0.02, description="Of the embeddings.")
    item_size: PositiveInt = Field(16, description="Width of an item's embedding.")
    category_size: PositiveInt = Field(16, description="Width of a category's embedding.")
    attention_size: PositiveInt = Field(32, description="Width of multi-head attention.")
    attention_heads: PositiveInt = Field(2, description="Its heads.")
    hidden: tuple[PositiveInt, ...] = Field(
        (128, 64), min_length=1, description="Widths of the main stack of dense layers."
    )
    gate_threshold: float = Field(
        0.5, ge=0, le=1, description="DiCycle drops clicks less similar to the candidate than this."
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if isinstance(values, dict):
            return _PRESETS.get(str(values.get("preset")), {}) | values
        return values

    @model_validator(mode="after")
    def _check_sizes(self) -> "TrainingConfig":
        if self.attention_size % self.attention_heads:
            raise ValueError("attention_size must be a multiple of attention_heads")
        if (self.item_size + self.category_size) % 2:
            raise ValueError("item_size + category_size must be even: time is encoded in pairs")
        return self

"""What both environments must agree on. Needs only the standard library."""

from typing import NamedTuple


class Blueprint(NamedTuple):
    """The inputs, sizes and optimiser of one of our models, for a peer to copy.

    `tables` gives each id column's table; `rows` and `sizes` give each table's shape.
    """

    columns: list[str]
    tables: dict[str, str]
    rows: dict[str, int]
    sizes: dict[str, int]
    hidden: list[int]
    attention_units: int
    attention_size: int
    attention_heads: int
    gate_threshold: float
    optimizer: str
    learning_rate: float
    embedding_learning_rate: float
    batch_size: int
    dense_weights: int
    click_rate: float


class Tuning(NamedTuple):
    """The choices that may make a peer faster."""

    batch_size: int
    sparse: bool = False
    bfloat16: bool = False
    compiled: bool = False

    def __str__(self) -> str:
        return ", ".join(
            [
                f"batch {self.batch_size}",
                "sparse embeddings" if self.sparse else "dense embeddings",
                "bf16" if self.bfloat16 else "float32",
                "compiled" if self.compiled else "eager",
            ]
        )

"""Results, and the Markdown that reports them."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

BACKEND_NAMES = {"tensorflow": "TensorFlow", "jax": "JAX"}
_HEADER = (
    "Work", "Beside", "Backend", "Ours", "Other", "Ratio (range)", "Target",
    "AUC, ours / other", "Start-up s, ours / other", "Share of matmul rate",
)  # fmt: skip


@dataclass
class Side:
    """`costs` has, for each repeat, the seconds that one unit of the work took."""

    start_up: float
    costs: list[float] = field(default_factory=list)
    auc: float | None = None

    @property
    def cost(self) -> float:
        return statistics.median(self.costs)


class Line(NamedTuple):
    """`unit` is "rows/s", "s" or "ms". `share` is of the machine's matrix-multiply rate."""

    backend: str
    ours: Side
    other: Side
    unit: str = "rows/s"
    share: float | None = None


class Result(NamedTuple):
    """The ratio is the other's time over ours, or with `slowdown` ours over the other's."""

    work: str
    beside: str
    target: str
    lines: Sequence[Line]
    note: str
    slowdown: bool = False


def markdown(results: Iterable[Result]) -> str:
    results = list(results)
    rows = [_cells(result, line) for result in results for line in result.lines]
    table = [f"| {' | '.join(cells)} |" for cells in (_HEADER, ["---"] * len(_HEADER), *rows)]
    return "\n".join([*table, "", *(f"- **{result.work}.** {result.note}" for result in results)])


def _cells(result: Result, line: Line) -> list[str]:
    sides = (line.ours, line.other)
    below, above = reversed(sides) if result.slowdown else sides
    ratios = [a / b for a, b in zip(above.costs, below.costs, strict=True)]
    return [
        result.work,
        result.beside,
        BACKEND_NAMES[line.backend],
        *(_amount(side.cost, line.unit) for side in sides),
        f"{statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})",
        result.target,
        "" if line.ours.auc is None else " / ".join(f"{side.auc:.4f}" for side in sides),
        " / ".join(f"{side.start_up:.1f}" for side in sides),
        "" if line.share is None else f"{line.share:.0%}",
    ]


def _amount(seconds: float, unit: str) -> str:
    if seconds == float("inf"):
        return "never"
    if unit == "rows/s":
        return f"{float(f'{1 / seconds:.3g}'):,.0f} {unit}"
    return f"{seconds * (1000 if unit == 'ms' else 1):.2f} {unit}"

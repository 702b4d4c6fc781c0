"""Numbers and names as the verdict, the page and the terminal all show them."""

from collections.abc import Sequence

from fancycle.experiments.results import Design, Lift

UNDEFINED = "n/a"


def percent(lift: float | None) -> str:
    return UNDEFINED if lift is None else f"{lift:+.2%}"


def size(lift: float | None) -> str:
    return UNDEFINED if lift is None else f"{lift:.2%}"


def interval(lift: Lift) -> str:
    if lift.ci_low is None:
        return UNDEFINED
    return f"{percent(lift.ci_low)} to {percent(lift.ci_high)}"


def p_value(p: float | None) -> str:
    if p is None:
        return UNDEFINED
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def value(metric: str, number: float) -> str:
    return f"{number:.2%}" if metric == "PCTR" else f"{number:,.3f}"


def level(design: Design) -> str:
    return f"{100 * (1 - design.alpha):g}%"


def method(design: Design) -> str:
    """How the deciding lifts were computed."""
    looks = "for one look" if design.stage == "at horizon" else "valid under daily looks"
    cuped = ", adjusted by CUPED" if design.earlier_days else ""
    return f"Lifts over {design.control}{cuped}, with {level(design)} intervals {looks}."


def printable(text: str) -> str:
    """A log's names must not send commands to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a plain table."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]

"""Reading a caller's values by the rules of ingest, so that a request and its log agree."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np

from fancycle.core.clock import DAY
from fancycle.core.config.features import Attribute
from fancycle.ingest.values import EARLIEST, FUTURE_DAYS, MAX_TEXT
from fancycle.serving.guard import invalid

MAX_CANDIDATES = 5000
_BLANKS = " \t\n\u00a0"
_LARGEST = float(np.finfo(np.float32).max)

Context = dict[str, str | float | None]


def now() -> int:
    return time.time_ns() // 1_000_000


def text(value: str, what: str) -> str:
    value = value.strip(_BLANKS)
    if len(value.encode()) > MAX_TEXT:
        raise invalid(f"{what} is past the limit of {MAX_TEXT} bytes.")
    return value


def identifier(value: str, what: str) -> str:
    if not (value := text(value, what)):
        raise invalid(f"{what} is empty.")
    return value


def few(count: int, what: str) -> None:
    if count > MAX_CANDIDATES:
        raise invalid(f"{count:,} {what} are past the limit of {MAX_CANDIDATES:,}.")


def item_ids(given: Sequence[str]) -> list[str]:
    """Each id once, in the caller's order."""
    few(len(given), "candidates")
    ids = dict.fromkeys([each.strip(_BLANKS) for each in given])
    if "" in ids or max(map(len, ids), default=0) > MAX_TEXT // 4:  # UTF-8 takes at most 4 bytes.
        for each in ids:
            identifier(each, "An item id")
    return list(ids)


def categories(given: Mapping[str, str]) -> dict[str, str]:
    few(len(given), "categories")
    return {item.strip(_BLANKS): text(name, "A category") for item, name in given.items()}


def moment(value: int, what: str) -> int:
    if not EARLIEST <= value <= now() + FUTURE_DAYS * DAY:
        raise invalid(
            f"{what} is {value}, before 1990 or over a year ahead. Give epoch milliseconds."
        )
    return value


def context(given: Mapping[str, str], attributes: Mapping[str, Attribute]) -> Context:
    """An unknown name is refused: it is usually a typo, which would silently change every score."""
    values: Context = {}
    for name, value in given.items():
        if name not in attributes:
            raise invalid(f"The context may hold {sorted(attributes)}, but not {name!r}.")
        value = text(value, name)
        values[name] = _number(value, name) if attributes[name].numeric else value
    return values


def _number(value: str, name: str) -> float | None:
    try:
        number = float(value or "nan")
    except ValueError:
        raise invalid(f"{name} must be a number, not {value!r}.") from None
    if abs(number) > _LARGEST:
        raise invalid(f"{name} is too large: {value}.")
    return None if math.isnan(number) else number

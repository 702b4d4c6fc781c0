"""Ordinary five-field cron, as the six fields that Kubeflow reads."""

import re

from fancycle.core.errors import InputError

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_FIELDS = (
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, _MONTHS),
    ("weekday", 0, 7, "sun mon tue wed thu fri sat"),
)
_TERM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>[1-9]\d*))?", re.ASCII)


def to_kubeflow(cron: str) -> str:
    """Kubeflow's first field is seconds, so it would run `0 3 * * *` every hour."""
    fields = cron.lower().split()
    if len(fields) != len(_FIELDS):
        raise InputError(
            f"The schedule {cron!r} has {len(fields)} fields. Give five (minute, hour, day of the "
            "month, month, weekday), as in '0 3 * * *' for 03:00 daily."
        )
    *_, weekdays = (
        _values(cron, text, *field) for text, field in zip(fields, _FIELDS, strict=True)
    )
    if "7" in fields[-1]:  # Cron knows Sunday as 7 too, and Kubeflow only as 0.
        fields[-1] = ",".join(map(str, sorted({day % 7 for day in weekdays})))
    return " ".join(["0", *fields])


def _values(cron: str, text: str, field: str, low: int, high: int, names: str) -> set[int]:
    numbers = {name: low + index for index, name in enumerate(names.split())}

    def number(word: str) -> int:
        return int(word) if word.isdecimal() else numbers.get(word, -1)

    values: set[int] = set()
    for term in text.split(","):
        first, last, match = low, high, _TERM.fullmatch(term)
        if match and match["first"]:
            first = number(match["first"])
            last = number(match["last"]) if match["last"] else high if match["step"] else first
        if not match or not low <= first <= last <= high:
            raise InputError(
                f"The schedule {cron!r} has {term!r} as its {field}. Give *, a number from "
                f"{low} to {high}, a range such as {low}-{high}, or a list of those."
            )
        values.update(range(first, last + 1, int(match["step"] or 1)))
    return values

"""A proposal as a short, commented `fancycle.toml`."""

import json
import os
import textwrap
from pathlib import Path

from fancycle.core.config.data import Columns, DataConfig
from fancycle.ingest.proposal import Proposal

_NOTES = {
    "timezone": "Days are cut at midnight in this zone.",
    "list_separator": "Where a cell lists several categories, the first counts.",
    "numeric": "The others are read as labels.",
    "shown": "One row per request; `clicked` lists the clicked items.",
}


def starter_config(proposal: Proposal, data: DataConfig, folder: Path) -> str:
    """The text of a config that will be saved in `folder`."""
    located = {
        "logs": [_from(folder, location) for location in data.logs],
        "items": data.items and _from(folder, data.items),
        "users": data.users and _from(folder, data.users),
        "timezone": data.timezone,
        "encoding": None if data.encoding == "utf-8" else data.encoding,
    }
    lines = _comment("Proposed by `fancycle init`. Check it, then run `fancycle run`.")
    for doubt in proposal.doubts:
        lines += _comment(f"To settle: {doubt}")
    lines += _table("data", located | proposal.data)
    lines += _table("data.columns", Columns(**proposal.columns).model_dump(exclude_defaults=True))
    lines += _table("features", dict(proposal.features))
    for reason, names in proposal.left_out.items():
        listed = ", ".join(_value(name)[1:-1] for name in names)
        lines += _comment(f"Left out. {reason}: {listed}.")
    if proposal.split_by_time:
        lines += [*_table("split", {"by": "time"}), "# The log is too short to split by day."]
    return "\n".join(lines) + "\n"


def _from(folder: Path, location: str) -> str:
    if "://" in location or Path(location).expanduser().is_absolute():
        return location
    return os.path.relpath(location, folder.resolve())


def _table(name: str, settings: dict[str, object]) -> list[str]:
    return ["", f"[{name}]"] + [
        f"{key} = {_value(value)}" + (f"  # {_NOTES[key]}" if key in _NOTES else "")
        for key, value in settings.items()
        if value is not None
    ]


def _value(value: object) -> str:
    """JSON's strings and lists are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="#   ")

"""Prints config.md from the settings' own descriptions: python -m docs.config_page"""

import json
from collections.abc import Iterator
from typing import get_args

from pydantic_core import to_jsonable_python

from fancycle.core.config import Config
from fancycle.core.config.section import Section

_INTRODUCTION = """\
# Config

Commands read `./fancycle.toml`, or the file that `--config` names, and flags override it. Every key
has a default. Paths in the file are relative to its folder. `fancycle init` writes a first one.
"""


def _sections_in(annotation: object) -> list[type[Section]]:
    found = (annotation, *get_args(annotation))
    return [kind for kind in found if isinstance(kind, type) and issubclass(kind, Section)]


def _tables(section: type[Section]) -> Iterator[str]:
    rows, nested = ["| Key | Default | Meaning |", "|---|---|---|"], []
    for key, field in section.model_fields.items():
        if inner := _sections_in(field.annotation):
            nested += inner
            continue
        default = field.get_default(call_default_factory=True)
        shown = "" if default is None else f"`{json.dumps(to_jsonable_python(default))}`"
        choices = [
            f"`{choice}`" for choice in get_args(field.annotation) if isinstance(choice, str)
        ]
        meaning = (
            f"{field.description} One of {', '.join(choices)}." if choices else field.description
        )
        rows.append(
            "| " + " | ".join(c.replace("|", "\\|") for c in (f"`{key}`", shown, meaning)) + " |"
        )
    title, _, about = (section.__doc__ or "").splitlines()[0].partition(": ")
    heading = f"## {title}\n\n{about[0].upper()}{about[1:]}\n\n" if about else ""
    yield heading + "\n".join(rows) + "\n"
    for inner_section in nested:
        yield from _tables(inner_section)


def page() -> str:
    return "\n".join([_INTRODUCTION, *_tables(Config)])


if __name__ == "__main__":
    print(page(), end="")

"""Reading `fancycle.toml`, with flags laid over it."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fancycle.core.config.root import Config
from fancycle.core.errors import InputError

DEFAULT_FILE = Path("fancycle.toml")
_PATHS = {
    "": ("workspace",),
    "data": ("logs", "clicks", "items", "users"),
    "serving": ("tls_certificate", "tls_key", "tls_client_ca"),
}


def load_config(path: Path | None = None, overrides: Mapping[str, object] | None = None) -> Config:
    """`overrides` maps dotted keys such as `data.logs` to values; None means not given.

    Paths in the file are relative to its folder, and those in `overrides` to the current one.
    """
    path = path or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    values = _read(path) if path else {}
    for key, value in (overrides or {}).items():
        if value is not None:
            *sections, name = key.split(".")
            table = values
            for section in sections:
                table = table.setdefault(section, {})
                if not isinstance(table, dict):
                    raise InputError(f"In {path}, {section} must be a table: write [{section}].")
            table[name] = value
    return checked(values, f"the settings in {path} or the flags" if path else "the flags")


def checked(values: Mapping[str, object], where: str) -> Config:
    """`values` as a config, or an error that names each wrong key."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors()[:10])
        raise InputError(f"Correct {where}:\n{problems}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check --config; `fancycle init` writes one."
        ) from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(
            f"{path} is not valid TOML in UTF-8: {error}. Text needs quotes, and a Windows path "
            "'single' ones."
        ) from error

    def anchored(value: object) -> object:
        if isinstance(value, list):
            return [anchored(one) for one in value]
        if isinstance(value, str) and value and "://" not in value:
            return str(path.absolute().parent / Path(value).expanduser())
        return value

    for name, keys in _PATHS.items():
        table = values.get(name) if name else values
        if isinstance(table, dict):
            table.update({key: anchored(table[key]) for key in keys if key in table})
    return values


def _explain(problem: ErrorDetails) -> str:
    """The value is left out, since it may be a password."""
    location = [part for part in problem["loc"] if isinstance(part, str)]
    key = ".".join(location)
    if problem["type"] == "extra_forbidden":
        nearest = _nearest(location)
        hint = f"Did you mean {nearest}?" if nearest else "docs/config.md lists the settings."
        return f"{key} is not a setting. {hint}"
    message = {
        "tuple_type": 'should be a list, such as ["a", "b"]',
        "model_type": f"should be a table: write [{key}]",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, ").removeprefix("Input "))
    return f"{key}: {message}" if key else message


def _nearest(location: Sequence[str]) -> str | None:
    """A key of the same table, unless another table has one of exactly this name."""
    *table, name = location
    keys = [key for key in _keys(Config, ()) if key != tuple(location)]
    siblings = {
        key[-1]: (*table, key[-1])
        for key in keys
        if len(key) == len(location)
        and all(a in (b, "*") for a, b in zip(key, table, strict=False))
    }
    anywhere = {key[-1]: key for key in reversed(keys)}
    for known, cutoff in ((siblings, 0.8), (anywhere, 1.0), (siblings, 0.6), (anywhere, 0.7)):
        for match in difflib.get_close_matches(name.lower(), known, 1, cutoff):
            return ".".join(known[match])
    return None


def _keys(model: type[BaseModel], prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Every key; `*` stands for a name of the user's choice, such as an arm's."""
    for name, field in model.model_fields.items():
        yield (*prefix, name)
        nested = [(field.annotation, ()), *((kind, ("*",)) for kind in get_args(field.annotation))]
        for kind, wildcard in nested:
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _keys(kind, (*prefix, name, *wildcard))

"""Reading `fancycle.toml`, with flags laid over it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

from fancycle.core.config.root import Config

DEFAULT_FILE = Path("fancycle.toml")


def load_config(path: Path | None = None, overrides: Mapping[str, object] | None = None) -> Config:
    """`overrides` maps dotted keys such as `data.logs` to values; None means not given."""
    path = path or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    for key, value in (overrides or {}).items():
        if value is not None:
            *sections, name = key.split(".")
            table = values
            for section in sections:
                table = table.setdefault(section, {})
            table[name] = value
    return Config.model_validate(values)

"""Flags that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from fancycle.core.config import Config

ConfigFile = Annotated[Path | None, Option("--config", help="Default: ./fancycle.toml, if any.")]
WorkspaceFolder = Annotated[Path | None, Option("--workspace", help="Default: ./workspace.")]
Logs = Annotated[list[str] | None, Option("--logs", help="File, glob, folder or URL; repeatable.")]
Items = Annotated[str | None, Option("--items", help="The item table.")]
Users = Annotated[str | None, Option("--users", help="The user table.")]
Model = Annotated[str | None, Option("--model", help="The model's name. Default: fancycle.")]
Date = Annotated[datetime | None, Option("--date", formats=["%Y-%m-%d"], help="A day of the log.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]


def configure(
    config: Path | None,
    workspace: Path | None = None,
    logs: list[str] | None = None,
    items: str | None = None,
    users: str | None = None,
    model: str | None = None,
    more: dict[str, object] | None = None,
) -> "Config":
    """The config file with the flags laid over it; `more` maps dotted keys to other flags."""
    from fancycle.core.config import load_config

    flags = {
        "workspace": workspace,
        "data.logs": logs or None,
        "data.items": items,
        "data.users": users,
        "training.model": model,
    }
    return load_config(config, flags | (more or {}))

"""Commands that read users' files."""

from pathlib import Path
from typing import Annotated

import typer

from fancycle.cli.options import ConfigFile, Items, Json, Logs, Users, WorkspaceFolder, configure
from fancycle.core.errors import InputError

app = typer.Typer()


@app.command()
def init(
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    out: Annotated[Path, typer.Option("--config", "--out", help="The file to write.")] = Path(
        "fancycle.toml"
    ),
    timezone: Annotated[str, typer.Option(help="The log's IANA time zone.")] = "UTC",
    encoding: Annotated[str, typer.Option(help="The encoding of text files.")] = "utf-8",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Look at a log and its tables, and write a commented config for them."""
    from fancycle.core.config.loading import checked
    from fancycle.core.files import write_text
    from fancycle.ingest.proposal import propose
    from fancycle.ingest.starter import starter_config

    if not logs:
        raise InputError("Give the log to look at: fancycle init --logs PATH.")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Add --force to replace it, or choose another --config.")
    flags = {"logs": logs, "items": items, "users": users}
    data = checked({"data": flags | {"timezone": timezone, "encoding": encoding}}, "the flags").data
    text = starter_config(propose(data), data, out.parent)
    write_text(out, text)
    print(f"{text}\nWrote {out}.")


@app.command()
def ingest(
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    forget_missing: Annotated[
        bool,
        typer.Option("--forget-missing", help="Drop the rows of files that are gone or rotated."),
    ] = False,
    json: Json = False,
) -> None:
    """Read new and changed log files into the workspace, and print the log's counts."""
    from fancycle.core.workspace import Workspace
    from fancycle.ingest.ingest import ingest
    from fancycle.ingest.summary import summarise

    settings = configure(config, workspace, logs, items, users)
    log = ingest(settings, forget_missing=forget_missing)
    found = summarise(Workspace.open(settings.workspace), log)
    if json:
        print(found.model_dump_json())
        return
    print(
        f"{found.rows:,} impressions, {found.clicks:,} clicks, {found.users:,} users and "
        f"{found.requests:,} requests, on {len(found.days):,} day(s) from {found.days[0]} to "
        f"{found.days[-1]} ({log.timezone}).\n"
        f"Read {log.rows_read:,} new rows. {found.quarantined:,} rows are in quarantine."
    )

"""Commands that read users' files."""

from typing import Annotated

import typer

from fancycle.cli.options import ConfigFile, Items, Json, Logs, Users, WorkspaceFolder, configure

app = typer.Typer()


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

"""Commands that show and change what is live."""

from typing import Annotated

import typer
from typer import Argument, Option

from fancycle.cli.options import ConfigFile, Json, WorkspaceFolder, configure
from fancycle.cli.output import print_json

app = typer.Typer()

Name = Annotated[str | None, Option("--model", help="The served model, if there are several.")]
Number = Annotated[int | None, Option("--version", help="A version that `status` lists.")]
Reason = Annotated[str, Option(help="A note for the audit trail.", show_default=False)]


@app.command()
def status(
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    model: Name = None,
    json: Json = False,
) -> None:
    """Show what is live, why, from which data and how old, and the recent runs."""
    from fancycle.core.workspace import Workspace
    from fancycle.jobs.status import read_status, status_text

    found = read_status(Workspace.open(configure(config, workspace).workspace, create=False), model)
    if json:
        print_json(found)
    else:
        print(status_text(found))


@app.command()
def rollback(
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    model: Name = None,
    version: Number = None,
    reason: Reason = "",
) -> None:
    """Return to the version that was live before, and hold it until `promote`."""
    from fancycle.serving import registry_labels

    live = registry_labels.rollback(configure(config, workspace), model, version, reason)
    print(
        f"{live.model} version {live.version} ({live.date}) is live. "
        "Runs will not replace it until `fancycle promote`."
    )


@app.command()
def promote(
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    model: Name = None,
    version: Number = None,
    reason: Reason = "",
) -> None:
    """Make the newest version, or --version, stable, and lift a rollback's hold."""
    from fancycle.serving import registry_labels

    live = registry_labels.promote(configure(config, workspace), model, version, reason)
    print(f"{live.model} version {live.version} ({live.date}) is live.")


@app.command()
def erase(
    user_ids: Annotated[list[str], Argument(metavar="USER...", help="Ids as the log has them.")],
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
) -> None:
    """Erase users' stored rows and history, and keep them out of later ingests."""
    from fancycle.jobs.erase import erase_users

    rows = erase_users(configure(config, workspace), user_ids)
    print(f"Erased {rows:,} impressions. Your own source files are untouched.")

"""Commands that score and compare models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fancycle.cli.options import (
    ConfigFile,
    Date,
    Items,
    Json,
    Logs,
    Users,
    WorkspaceFolder,
    configure,
)
from fancycle.cli.output import print_json

app = typer.Typer()


@app.command()
def score(
    out: Annotated[Path, Option(help="The Parquet file to write.")] = Path("scores.parquet"),
    date: Date = None,
    model: Annotated[str | None, Option(help="The served model, if there are several.")] = None,
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    json: Json = False,
) -> None:
    """Score the impressions of --date, by default the log's last day, with the live model."""
    from fancycle.jobs.score import score_day

    settings = configure(config, workspace, logs, items, users)
    scored = score_day(settings, date.date() if date else None, out, model)
    if json:
        print_json(scored)
    else:
        print(scored)


@app.command()
def compare(
    models: Annotated[
        str, Option(help="Names or module:Class, with commas between; `all` is every built-in.")
    ] = "fancycle,fan,dicycle,din",
    seeds: Annotated[int, Option(help="How many times each model is trained.")] = 3,
    baseline: Annotated[
        str | None, Option(help="Default: din if it is among the models, else the first.")
    ] = None,
    date: Date = None,
    out: Annotated[
        Path | None, Option(help="For the page and the JSON. Default: <workspace>/comparison.")
    ] = None,
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    json: Json = False,
) -> None:
    """Train several models on the days before --date, and judge them all on it.

    The date is by default the log's newest day that has ended. Nothing is pushed.
    """
    from fancycle.jobs.compare import compare_models

    settings = configure(config, workspace, logs, items, users)
    comparison = compare_models(
        settings, models.split(","), seeds, date.date() if date else None, baseline, out
    )
    if json:
        print_json(comparison.models)
    else:
        print(f"{comparison}\nPage: {comparison.page}")

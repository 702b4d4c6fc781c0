"""Commands that run or schedule the pipeline."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fancycle.cli.options import (
    ConfigFile,
    Date,
    Items,
    Json,
    Logs,
    Model,
    Users,
    WorkspaceFolder,
    configure,
)
from fancycle.cli.output import print_json

if TYPE_CHECKING:
    from fancycle.components.record import RunRecord
    from fancycle.core.config import Config

app = typer.Typer()

Override = Annotated[
    str | None,
    Option(metavar="REASON", help="Why the day's drift is expected, as on a sale day. Recorded."),
]
Ab = Annotated[bool, Option("--ab", help="The A/B report's pipeline, not the daily one.")]
Image = Annotated[str | None, Option(help="The steps' image. Default: kubeflow.image.")]
_DAY = ["%Y-%m-%d"]


@app.command()
def run(
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    model: Model = None,
    date: Date = None,
    override: Override = None,
    json: Json = False,
) -> None:
    """Train on the days before --date, gate on it and push.

    The date is by default the log's newest day that has ended. Exits with 2 for bad input or
    failed validation, and with 3 if the gate refuses the model.
    """
    from fancycle.pipelines.local import attempt_run

    settings = configure(config, workspace, logs, items, users, model)
    record = attempt_run(settings, date.date() if date else None, override=override)
    if json:
        print_json(record)
    if record.failure:
        raise record.failure.error
    if not json:
        _print_outcome(settings, record)


@app.command()
def backfill(
    first: Annotated[datetime, Option("--from", formats=_DAY, help="The first day to gate on.")],
    last: Annotated[datetime, Option("--to", formats=_DAY, help="The last day to gate on.")],
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    model: Model = None,
    json: Json = False,
) -> None:
    """Run each day of a range in turn. A model older than the live one never replaces it."""
    from fancycle.jobs.backfill import backfill as run_days

    settings = configure(config, workspace, logs, items, users, model)
    records = []
    for record in run_days(settings, first.date(), last.date()):
        records.append(record)
        message = record.failure.message if record.failure else record.message
        typer.echo(f"{record.date}: {message}", err=json or record.failure is not None)
    if json:
        print_json(records)
    if failures := [record.failure for record in records if record.failure]:
        raise typer.Exit(failures[-1].exit_code)


@app.command("compile")
def compile_(
    out: Annotated[Path, Option(help="The file to write.")] = Path("pipeline.yaml"),
    config: ConfigFile = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    model: Model = None,
    image: Image = None,
    ab: Ab = False,
) -> None:
    """Write the pipeline as a file for Kubeflow."""
    from fancycle.pipelines.cluster import compile_pipeline

    settings = configure(config, None, logs, items, users, model, {"kubeflow.image": image})
    compile_pipeline(settings, out, ab=ab)
    print(f"Wrote {out}.")


@app.command()
def schedule(
    host: Annotated[str | None, Option(help="Kubeflow's API. Default: kubeflow.host.")] = None,
    cron: Annotated[str | None, Option(help="Five fields. Default: kubeflow.cron.")] = None,
    config: ConfigFile = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    model: Model = None,
    image: Image = None,
    ab: Ab = False,
) -> None:
    """Upload the pipeline to Kubeflow, and create or replace its recurring run."""
    from fancycle.pipelines.cluster import schedule_pipeline

    flags: dict[str, object] = {
        "kubeflow.host": host,
        "kubeflow.cron": cron,
        "kubeflow.image": image,
    }
    settings = configure(config, None, logs, items, users, model, flags)
    name = schedule_pipeline(settings, ab=ab)
    cluster = settings.kubeflow
    print(f"{name} runs at '{cluster.cron}', in the experiment {cluster.experiment}.")


def _print_outcome(config: "Config", record: "RunRecord") -> None:
    print(record.message)
    for name, path in record.reports.items():
        print(f"{name.capitalize()} report: {config.workspace.resolve() / path}")

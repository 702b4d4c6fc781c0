"""Commands for A/B tests and simulated logs."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fancycle.cli.options import (
    ConfigFile,
    Items,
    Json,
    Logs,
    Users,
    WorkspaceFolder,
    configure,
)
from fancycle.core.errors import InputError

app = typer.Typer()
ab = typer.Typer(help="Plan and report A/B tests.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(ab, name="ab")

_DAY = ["%Y-%m-%d"]
Primary = Annotated[str | None, Option(help="PCTR (the default), IPV, LCEN or LCCN.")]
Weights = Annotated[
    list[str] | None,
    Option("--weight", metavar="ARM=N", help="An arm's planned share; repeat for every arm."),
]


def _strength(effect: str) -> typer.models.OptionInfo:
    return Option(help=f"The strength of {effect}: 1 by default, 0 for none.")


@app.command()
def simulate(
    context: typer.Context,
    out: Annotated[Path, Option(help="The folder for logs/ and items.parquet.")] = Path(
        "simulated"
    ),
    users: Annotated[int | None, Option(help="Default: 280.")] = None,
    items: Annotated[int | None, Option(help="Default: 400.")] = None,
    categories: Annotated[int | None, Option(help="Default: 16.")] = None,
    days: Annotated[int | None, Option(help="Default: 10.")] = None,
    requests_per_day: Annotated[float | None, Option(help="For each user. Default: 3.")] = None,
    slate: Annotated[int | None, Option(help="Items a request shows. Default: 12.")] = None,
    fatigue: Annotated[float | None, _strength("category fatigue")] = None,
    cycles: Annotated[float | None, _strength("time cycles")] = None,
    user_differences: Annotated[float | None, _strength("tastes and activity")] = None,
    item_quality: Annotated[float | None, _strength("item quality")] = None,
    position_bias: Annotated[float | None, _strength("position bias")] = None,
    form: Annotated[str | None, Option(help="smooth (the default) or threshold.")] = None,
    churn: Annotated[float | None, Option(help="The share of items replaced daily.")] = None,
    experiment_after: Annotated[
        int | None, Option(help="Split users into two arms after this many days.")
    ] = None,
    start: Annotated[
        datetime | None, Option(formats=_DAY, help="The first day. Default: end yesterday.")
    ] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
) -> None:
    """Write a synthetic log with planted effects and each impression's true probability."""
    from pydantic import ValidationError

    from fancycle.experiments import simulator

    given = {k: v for k, v in context.params.items() if k != "out" and v is not None}
    try:
        settings = simulator.Simulation(**given)
    except ValidationError as error:
        first = error.errors()[0]
        flag = "".join(f" --{name}".replace("_", "-") for name in first["loc"])
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"Cannot simulate with this{flag or ' size'}: {cause}.") from error
    simulator.simulate(settings, out)
    print(f"Simulated {settings.days} days from {settings.start}, {settings.users:,} users.")
    print(f"Use them with --logs {out / 'logs'} --items {out / 'items.parquet'}")


@ab.command()
def report(
    control: Annotated[
        str | None, Option(help="The arm to compare with. Default: control.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for the page, JSON and CSV.")] = Path("ab-report"),
    start: Annotated[
        datetime | None, Option(formats=_DAY, help="The first day. Default: when arms appear.")
    ] = None,
    date: Annotated[
        datetime | None, Option(formats=_DAY, help="The last day to read. Default: the newest.")
    ] = None,
    horizon: Annotated[int | None, Option(help="The planned length in days. Default: 14.")] = None,
    primary: Primary = None,
    weights: Weights = None,
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    json: Json = False,
) -> None:
    """Compare the arms of a log on PCTR, IPV, LCEN and LCCN, and give a verdict."""
    flags: dict[str, object] = {
        "ab.start": start and start.date(),
        "ab.horizon_days": horizon,
        "ab.primary": primary and primary.upper(),
        "ab.arms": _arms(weights),
    }
    settings = configure(config, workspace, logs, items, users, more=flags)

    from fancycle.experiments.report import write_report
    from fancycle.experiments.summary import summary
    from fancycle.ingest.ingest import ingest

    found = write_report(settings, ingest(settings, date.date() if date else None), out, control)
    if json:
        print(found.model_dump_json(indent=2))
    else:
        print(f"{summary(found)}\n\nReport: {out / 'report.html'}")


@ab.command()
def plan(
    lift: Annotated[str, Option(help="The smallest lift worth finding: 2% or 0.02.")],
    traffic: Annotated[str, Option(help="The share of users who take part.")] = "100%",
    primary: Primary = None,
    weights: Weights = None,
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
    logs: Logs = None,
    items: Items = None,
    users: Users = None,
    json: Json = False,
) -> None:
    """Estimate, from your own log, the users and days needed to detect a lift."""
    sizes = _fraction("--lift", lift), _fraction("--traffic", traffic)
    flags: dict[str, object] = {
        "ab.primary": primary and primary.upper(),
        "ab.arms": _arms(weights),
    }
    settings = configure(config, workspace, logs, items, users, more=flags)

    from fancycle.experiments import plan as planning
    from fancycle.ingest.ingest import ingest

    found = planning.plan(settings, ingest(settings), *sizes)
    print(found.model_dump_json(indent=2) if json else planning.describe(found))


def _arms(weights: list[str] | None) -> dict[str, dict[str, str]] | None:
    arms = {}
    for text in weights or ():
        name, _, weight = text.rpartition("=")
        if not name:
            raise InputError(f"--weight got {text!r}. Write it as ARM=N, such as control=90.")
        arms[name] = {"weight": weight}
    return arms or None


def _fraction(flag: str, text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = 0
    if not 1e-6 <= value <= 1:
        raise InputError(f"{flag} got {text!r}. Give a share up to 100%, such as 2% or 0.02.")
    return value

"""Commands that serve and call models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fancycle.cli.options import ConfigFile, Json, WorkspaceFolder, configure
from fancycle.cli.output import print_json
from fancycle.core.errors import InputError
from fancycle.core.progress import say

if TYPE_CHECKING:
    from fancycle.serving.client import Ranking

app = typer.Typer()

Port = Annotated[int | None, Option(help="The gRPC port. Default: 8500.")]
Host = Annotated[str | None, Option(help="The server's address. Default: 127.0.0.1.")]


@app.command()
def serve(
    port: Port = None,
    host: Host = None,
    metrics_port: Annotated[int | None, Option(help="Serve Prometheus metrics here.")] = None,
    insecure: Annotated[
        bool, Option("--insecure", help="Allow an address beyond loopback without TLS.")
    ] = False,
    model: Annotated[str | None, Option(help="The Ranker's model. Default: the live one.")] = None,
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
) -> None:
    """Answer TF Serving's Predict and the Ranker's Rank and Record over gRPC, until stopped."""
    import os
    import signal
    import threading
    import time

    from fancycle.core.workspace import Workspace
    from fancycle.serving.registry import live
    from fancycle.serving.service import running

    flags: dict[str, object] = {
        "serving.port": port,
        "serving.host": host,
        "serving.metrics_port": metrics_port,
        "serving.insecure": insecure or None,
    }
    settings = configure(config, workspace, model=model, more=flags)
    if not settings.workspace.is_dir():
        raise InputError(
            f"There is no workspace at {settings.workspace}. Check --workspace or --config, or "
            "make one with `fancycle run`."
        )
    started, stopped = threading.Event(), threading.Event()

    def stop(number: int, _: object) -> None:
        # While loading there is nothing to finish, and TensorFlow swallows a KeyboardInterrupt.
        if not started.is_set():
            os._exit(128 + number)
        stopped.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with running(settings, settings.serving.port) as service:
        started.set()
        if not live(Workspace.open(settings.workspace), model):
            say("No model is live. Rank gives the fallback order until `fancycle run` pushes one.")
        say(f"Serving on {service.address}. Ctrl-C stops it.")
        while not stopped.is_set():  # Only this thread runs handlers, and only when it wakes.
            time.sleep(0.1)
    say("Stopped.")


@app.command()
def rank(
    user: Annotated[str, Argument(help="The user's id.")],
    items: Annotated[list[str], Argument(metavar="ITEM...", help="The candidates' ids.")],
    context: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A context feature; repeatable.")
    ] = None,
    timestamp: Annotated[int | None, Option(help="Epoch milliseconds. Default: now.")] = None,
    port: Port = None,
    host: Host = None,
    tls: Annotated[
        tuple[Path, Path, Path] | None,
        Option(metavar="CA CERTIFICATE KEY", help="PEM files, for a server with TLS."),
    ] = None,
    json: Json = False,
    config: ConfigFile = None,
    workspace: WorkspaceFolder = None,
) -> None:
    """Ask a running `fancycle serve` to rank items for a user. Nothing is recorded."""
    from fancycle.serving.client import RankerClient, RankerError, Tls

    if malformed := [pair for pair in context or () if "=" not in pair]:
        raise InputError(f"--context takes NAME=VALUE, not {malformed[0]!r}.")
    values = dict(pair.split("=", 1) for pair in context or ())
    port = configure(config, workspace, more={"serving.port": port}).serving.port
    with RankerClient(f"{host or '127.0.0.1'}:{port}", tls=tls and Tls(*tls)) as client:
        try:
            ranking = client.rank(user, items, values, timestamp)
        except RankerError as error:
            if error.code.name == "UNAVAILABLE":
                raise InputError(
                    f"{error}\nStart `fancycle serve`, or check --port and --tls."
                ) from None
            raise
    if json:
        print_json(vars(ranking) | {"items": [item._asdict() for item in ranking.items]})
    else:
        _show(ranking)


def _show(ranking: "Ranking") -> None:
    arm = f", arm {ranking.arm}" if ranking.arm else ""
    print(ranking.fallback_reason or f"{ranking.model} version {ranking.model_version}{arm}")
    tired = any(item.fatigue is not None for item in ranking.items)
    print("score   " + "fatigue  " * tired + "item")
    for item in ranking.items:
        fatigue = f"{item.fatigue:.4f}   " if tired else ""
        print(f"{item.score:.4f}  {fatigue}{item.item_id}")

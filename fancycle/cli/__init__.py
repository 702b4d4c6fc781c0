"""The `fancycle` command. Each command imports its heavy libraries only when it runs."""

import logging
import sys

import typer

from fancycle.cli import data, demo, experiments, models, registry, runs, serving
from fancycle.core.errors import FancycleError, InputError
from fancycle.core.progress import logger

app = typer.Typer(
    help="From impression logs to a served click model that knows fatigue and time cycles.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (demo, data, runs, models, registry, serving, experiments):
    app.add_typer(_commands.app)


def main() -> None:
    logger.addHandler(logging.StreamHandler(sys.stderr))
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app()
    except FancycleError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"{error}. Check the path, its permissions and the free space.", file=sys.stderr)
        sys.exit(InputError.exit_code)

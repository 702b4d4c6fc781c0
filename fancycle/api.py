"""The commands as functions, for notebooks. Each imports its heavy libraries when it is called."""

import datetime as dt
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fancycle.core.config import Config, load_config
from fancycle.core.errors import FancycleError, InputError, RefusedError
from fancycle.core.files import Manifest
from fancycle.core.progress import logger
from fancycle.models.verdict import Quality

if TYPE_CHECKING:
    from fancycle.experiments.results import Report
    from fancycle.jobs.compare_result import Comparison
    from fancycle.jobs.score import Scored

__all__ = [
    "Config",
    "FancycleError",
    "InputError",
    "RefusedError",
    "Run",
    "compare",
    "configure",
    "report",
    "run",
    "score",
]

Location = str | os.PathLike[str]
Day = dt.date | str


class Run(Manifest):
    """A run that passed the gate. `reports` has the paths of its HTML pages, by name."""

    outcome: str
    message: str
    date: dt.date | None
    model: str | None
    version: int | None
    quality: Quality | None
    reports: dict[str, Path]

    def __str__(self) -> str:
        return self.message


def configure(
    file: Location | None = None,
    *,
    workspace: Location | None = None,
    logs: Location | Sequence[Location] | None = None,
    items: Location | None = None,
    users: Location | None = None,
    model: str | None = None,
    settings: Mapping[str, object] | None = None,
) -> Config:
    """`file`, by default ./fancycle.toml if there is one, with the rest laid over it as flags are.

    `settings` has any other keys, dotted: `{"training.max_epochs": 5}`.
    """
    several = [logs] if isinstance(logs, str | os.PathLike) else logs
    flags = {
        "workspace": workspace,
        "data.logs": [os.fspath(one) for one in several] if several else None,
        "data.items": items and os.fspath(items),
        "data.users": users and os.fspath(users),
        "training.model": model,
    }
    return load_config(Path(file) if file else None, {**flags, **(settings or {})})


def run(
    config: Config | Location | None = None,
    *,
    date: Day | None = None,
    override: str | None = None,
    quiet: bool = False,
) -> Run:
    """Train on the days before `date`, gate on it and push. A refusal is a RefusedError."""
    from fancycle.pipelines.local import run_pipeline

    with _command(config, quiet) as settings:
        record = run_pipeline(settings, _day(date), override=override, quiet=quiet)
    root = settings.workspace.resolve()
    return Run(
        outcome=record.outcome,
        message=record.message,
        date=record.date,
        model=record.model,
        version=record.version,
        quality=record.verdict.quality if record.verdict else None,
        reports={name: root / path for name, path in record.reports.items()},
    )


def score(
    config: Config | Location | None = None,
    *,
    date: Day | None = None,
    out: Location = "scores.parquet",
    model: str | None = None,
    quiet: bool = False,
) -> "Scored":
    """Write the live model's scores for `date`, by default the log's last day."""
    from fancycle.jobs.score import score_day

    with _command(config, quiet) as settings:
        return score_day(settings, _day(date), Path(out), model)


def compare(
    config: Config | Location | None = None,
    *,
    models: str | Sequence[str],
    seeds: int = 3,
    date: Day | None = None,
    baseline: str | None = None,
    out: Location | None = None,
    quiet: bool = False,
) -> "Comparison":
    """Train each model `seeds` times on the days before `date`, and judge them all on it."""
    from fancycle.jobs.compare import compare_models

    names = models.split(",") if isinstance(models, str) else models
    with _command(config, quiet) as settings:
        folder = Path(out) if out else None
        return compare_models(settings, names, seeds, _day(date), baseline, folder)


def report(
    config: Config | Location | None = None,
    *,
    date: Day | None = None,
    out: Location = "ab-report",
    control: str | None = None,
    quiet: bool = False,
) -> "Report":
    """Write the A/B report for the arms in the log, up to `date`."""
    from fancycle.experiments.report import write_report
    from fancycle.ingest.ingest import ingest

    with _command(config, quiet) as settings:
        return write_report(settings, ingest(settings, _day(date)), Path(out), control)


@contextmanager
def _command(config: Config | Location | None, quiet: bool) -> Iterator[Config]:
    """Messages go to standard error, unless the caller has set up logging."""
    handler, level = logging.StreamHandler(), logger.level
    if not quiet and not logger.hasHandlers():
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield config if isinstance(config, Config) else configure(config)
    except OSError as error:
        raise InputError(f"{error}. Check the path, its permissions and the free space.") from error
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _day(date: Day | None) -> dt.date | None:
    if isinstance(date, dt.datetime):  # Which pandas' timestamps are.
        return date.date()
    try:
        return dt.date.fromisoformat(date) if isinstance(date, str) else date
    except ValueError:
        raise InputError(f"The date {date!r} is not a day. Write it as YYYY-MM-DD.") from None

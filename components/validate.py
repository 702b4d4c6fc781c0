"""Steps: check the new days, and stop the run if they are unfit."""

import datetime as dt

from kfp import dsl

from fancycle.components.ingest import Ingested
from fancycle.components.record import recent_runs
from fancycle.components.step import Run
from fancycle.core.progress import say


def validate_days(run: Run, ingested: Ingested, override: str | None) -> str:
    """Check the days since the last one that passed. Returns what is wrong, if anything."""
    from fancycle.validation.validate import validate

    day, record = ingested.day, run.record
    passed = [earlier for earlier in recent_runs(run.workspace) if earlier.validated]
    last = max((r.date for r in passed if r.date and r.date < day), default=None)
    # A sale day stays a sale day for reruns, and for the other models that train on it.
    override = override or next((r.override for r in passed if r.date == day), None)
    since = last and last + dt.timedelta(1)
    found = validate(run.config, ingested.log, day, since, override)
    record.validated, record.override = not found.blockers, override
    record.reports["validation"] = run.workspace.relative(run.workspace / found.report)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    if not found.blockers:
        return ""
    return "\n".join(
        [
            "The log failed validation, so nothing was trained.",
            *(f"- {blocker}" for blocker in found.blockers),
            f"Report: {run.workspace / found.report}",
        ]
    )


def validate(
    settings: str,
    run_id: str,
    override: str,
    log: dsl.Input[dsl.Dataset],
    report: dsl.Output[dsl.HTML],
) -> str:
    from pathlib import Path

    from fancycle.components.ingest import Ingested
    from fancycle.components.step import step
    from fancycle.components.validate import validate_days

    with step("validate", settings, run_id) as run:
        problem = validate_days(run, Ingested.read(Path(log.path)), override or None)
        run.publish("validation", report.path)
    return problem


# Kubeflow keeps no artifact of a failed task, and would retry it. So the verdict fails here.
def stop_if_invalid(settings: str, run_id: str, problem: str) -> None:
    from fancycle.components.step import step
    from fancycle.core.errors import InputError

    if problem:
        with step("validate", settings, run_id):
            raise InputError(problem)

"""Step: close the run's record, raise the alarm and tidy up, however the run ended."""

import datetime as dt

from kfp import dsl

from fancycle.components.alerts import alert
from fancycle.components.record import Failure, RunRecord
from fancycle.components.retention import tidy
from fancycle.components.step import Run
from fancycle.core.errors import FancycleError, RefusedError
from fancycle.core.progress import say


def finish_run(run: Run, *, alerted: bool = False) -> None:
    record = run.record
    record.finished = dt.datetime.now(dt.UTC)
    if record.outcome == "running":  # No step got as far as an outcome.
        failure = record.failure = record.failure or _unexplained(record)
        record.outcome = "refused" if failure.exit_code == RefusedError.exit_code else "failed"
        record.message = failure.message
        if not alerted:
            alert(run.config.alerts, record)
    try:
        tidy(run)  # Before saving, as it may free a full disk.
    except (OSError, FancycleError) as error:
        say(f"Warning: old files were not removed. {error}")
    run.save()


def _unexplained(record: RunRecord) -> Failure:
    unfinished = [name for name, seconds in record.seconds.items() if seconds is None]
    where = f"in the {unfinished[0]} step" if unfinished else "between steps"
    return Failure(
        step=unfinished[0] if unfinished else "",
        message=f"The run stopped {where} without an error: it was killed, or ran out of memory "
        "or disk. Run again; it resumes from what was finished.",
    )


# kfp.local knows an exit task by its `status`. The record says more, so it goes unread.
def finish(settings: str, run_id: str, status: dsl.PipelineTaskFinalStatus) -> None:
    from fancycle.components.finish import finish_run
    from fancycle.components.settings import unpack
    from fancycle.components.step import Run

    finish_run(Run.open(unpack(settings), run_id))

"""Running the daily pipeline on this machine."""

import datetime as dt
import fcntl
import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import BinaryIO

from pydantic import ValidationError

from fancycle.components.alerts import alert
from fancycle.components.record import LOG_FILE, RunRecord
from fancycle.components.settings import pack
from fancycle.components.step import Run
from fancycle.core.config import Config
from fancycle.core.errors import FancycleError, InputError
from fancycle.models.catalogue import source_of
from fancycle.pipelines.display import progress_display
from fancycle.pipelines.events import Event

_GRACE_SECONDS = 3


def run_pipeline(
    config: Config, day: dt.date | None = None, *, override: str | None = None, quiet: bool = False
) -> RunRecord:
    """Train on the days before `day`, gate on it and push. Raises InputError or RefusedError.

    `override` says why the day's drift is expected, and turns drift blockers into warnings.
    """
    record = attempt_run(config, day, override=override, quiet=quiet)
    if record.failure:
        raise record.failure.error
    return record


def attempt_run(
    config: Config, day: dt.date | None = None, *, override: str | None = None, quiet: bool = False
) -> RunRecord:
    """As `run_pipeline`, but a failure or a refusal is returned in the record."""
    source_of(config.training)  # A wrong model name fails before any work.
    run_id = f"{dt.datetime.now(dt.UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
    run = Run.open(config, run_id)
    notable: list[Event] = []
    run.record.date = day
    try:
        with (
            _started(run) as log,
            progress_display(quiet) as show,
            closing(_drive(run, override, log)) as events,
        ):
            for event in events:
                show(event)
                if event.step or event.failure:
                    notable.append(event)
            return _concluded(Run.open(config, run_id), notable)
    except KeyboardInterrupt:
        _mark_interrupted(Run.open(config, run_id))
        raise
    except OSError as error:
        run.record.outcome = "failed"
        run.record.message = (
            f"Cannot write to the workspace {run.workspace.root}: {error.strerror}. "
            "Free some space, or choose a writable folder with --workspace."
        )
        alert(config.alerts, run.record)
        raise InputError(run.record.message) from error


@contextmanager
def _started(run: Run) -> Iterator[BinaryIO]:
    """The run's log, locked so that `status` can tell a live run from a killed one."""
    run.folder.mkdir(parents=True)
    with (run.folder / LOG_FILE).open("ab", buffering=0) as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        run.save()
        yield log


def _drive(run: Run, override: str | None, log: BinaryIO) -> Generator[Event]:
    """Run the driver in a process group of its own, and yield its events until it ends."""
    settings = pack(run.config.model_copy(update={"workspace": run.workspace.root}))
    environment = {
        **os.environ,
        **settings.secrets,
        "KERAS_BACKEND": "tensorflow",
        "PYTHONPATH": os.pathsep.join(sys.path),  # Steps import what the caller can.
    }
    arguments = [settings.text, run.record.id, str(run.record.date or ""), override or ""]
    command = [sys.executable, "-P", "-m", "fancycle.pipelines.driver", *arguments]
    with (
        run.workspace.scratch() as scratch,
        subprocess.Popen(
            [*command, str(scratch)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            start_new_session=True,
        ) as driver,
    ):
        reaper = threading.Thread(target=_reap, args=(driver,), daemon=True)
        reaper.start()
        try:
            for line in driver.stdout or ():
                with suppress(ValidationError):  # A library's stray output.
                    yield Event.model_validate_json(line)
        finally:
            if reaper.is_alive():
                _signal(driver, signal.SIGINT)  # Lets steps remove what they half wrote.
                reaper.join(_GRACE_SECONDS)
                _signal(driver, signal.SIGKILL)


def _reap(driver: "subprocess.Popen[bytes]") -> None:
    """Nothing outlives the driver, least of all the fork server."""
    driver.wait()
    _signal(driver, signal.SIGKILL)


def _signal(driver: "subprocess.Popen[bytes]", number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.killpg(driver.pid, number)


def _concluded(run: Run, events: list[Event]) -> RunRecord:
    """The record, completed here if a kill or a full disk kept the pipeline from doing so."""
    record = run.record
    if record.finished is None:
        from fancycle.components.finish import finish_run

        record.failure = record.failure or next((e.failure for e in events if e.failure), None)
        with suppress(OSError):
            finish_run(run, alerted=any(event.step == "finish" for event in events))
    if record.failure and record.failure.exit_code == FancycleError.exit_code:
        record.failure.message += f"\nThe full log is in {run.folder / LOG_FILE}."
    return record


def _mark_interrupted(run: Run) -> None:
    record = run.record
    record.finished = dt.datetime.now(dt.UTC)
    if record.outcome == "running":
        record.outcome, record.message = "interrupted", "The run was stopped by hand."
    with suppress(OSError):
        run.save()

"""What a run did. Its steps run one after another, and each adds to the record."""

import datetime as dt
import errno
import fcntl
import os
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError, field_validator

from fancycle.core.errors import FancycleError, InputError, RefusedError
from fancycle.core.files import write_text
from fancycle.core.workspace import Workspace
from fancycle.models.verdict import Verdict

RUNS = "runs"
LOG_FILE = "run.log"
_RECORD_FILE = "record.json"
_LONGEST_CLUSTER_RUN = dt.timedelta(days=3)  # One that is terminated never reaches its exit task.

Outcome = Literal[
    "running",
    "live",  # The new version is `stable`.
    "canary",
    "held",  # Registered, but a rollback holds the labels.
    "older",  # Registered, but the live model has newer data.
    "unchanged",  # The same data and settings were pushed before.
    "reported",
    "refused",
    "failed",
    "interrupted",
]


class Failure(BaseModel):
    """An error as it crosses from a step's process to the user."""

    step: str
    message: str
    exit_code: int = FancycleError.exit_code

    @field_validator("message")
    @classmethod
    def _hide_credentials(cls, message: str) -> str:
        """Errors quote URLs, and this one goes to a record and a chat."""
        return re.sub(r"(?<=://)[^/\s]*@|(?<=\?)\S+=\S+", "***", message)

    @classmethod
    def of(cls, step: str, error: Exception) -> "Failure":
        if os.strerror(errno.ENOSPC) in str(error):  # Each library wraps it in its own way.
            message = f"The disk filled up in the {step} step. Free some space and run again."
            return cls(step=step, message=message, exit_code=InputError.exit_code)
        if isinstance(error, FancycleError):
            return cls(step=step, message=str(error), exit_code=error.exit_code)
        if isinstance(error, OSError):
            message = f"{error}. Check the path, its permissions and the free space."
            return cls(step=step, message=message, exit_code=InputError.exit_code)
        summary = f"{type(error).__name__}: {error}".splitlines()[0][:300]
        return cls(step=step, message=f"The {step} step failed: {summary}")

    @property
    def error(self) -> FancycleError:
        kinds = {kind.exit_code: kind for kind in (InputError, RefusedError)}
        return kinds.get(self.exit_code, FancycleError)(self.message)  # type: ignore[arg-type]


class RunRecord(BaseModel):
    """Paths are relative to the workspace."""

    id: str
    model: str | None  # None for the A/B report.
    started: dt.datetime
    finished: dt.datetime | None = None
    date: dt.date | None = None
    outcome: Outcome = "running"
    message: str = ""
    failure: Failure | None = None
    seconds: dict[str, float | None] = {}  # By step; None from its start until its end.
    validated: bool = False
    override: str | None = None
    parent: int | None = None
    cold_reason: str | None = None
    rows_ingested: int = 0
    rows_read: int = 0
    rows_transformed: int = 0
    rows_trained: int = 0
    needs: tuple[str, ...] = ()  # Folders that retention must spare while it runs.
    verdict: Verdict | None = None
    version: int | None = None
    reports: dict[str, str] = {}

    @classmethod
    def read(cls, workspace: Workspace, run: str) -> "RunRecord | None":
        try:
            return cls.model_validate_json((run_folder(workspace, run) / _RECORD_FILE).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None

    def write(self, workspace: Workspace) -> None:
        write_text(run_folder(workspace, self.id) / _RECORD_FILE, self.model_dump_json(indent=2))


def run_folder(workspace: Workspace, run: str) -> Path:
    return workspace / RUNS / run


def recent_runs(workspace: Workspace) -> list[RunRecord]:
    """Newest first."""
    found = (RunRecord.read(workspace, folder.name) for folder in (workspace / RUNS).glob("*"))
    records = sorted(filter(None, found), key=lambda record: record.started, reverse=True)
    for record in records:
        if record.outcome == "running" and _abandoned(record, run_folder(workspace, record.id)):
            record.outcome, record.message = "interrupted", "The run was killed."
    return records


def running_runs(workspace: Workspace) -> list[RunRecord]:
    return [record for record in recent_runs(workspace) if record.outcome == "running"]


def _abandoned(record: RunRecord, folder: Path) -> bool:
    """A local run holds a lock on its log for as long as any of its processes lives."""
    try:
        with (folder / LOG_FILE).open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return dt.datetime.now(dt.UTC) - record.started > _LONGEST_CLUSTER_RUN
    except OSError:
        return False
    return True

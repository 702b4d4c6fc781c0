"""What every step shares: its config, its line in the run's record, and its artifacts."""

import datetime as dt
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fancycle.components.record import Failure, RunRecord, run_folder
from fancycle.components.settings import unpack
from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.serving.registry import served_name


@dataclass(frozen=True)
class Run:
    """One run, as a step sees it. Steps change `record`, and `save` writes it."""

    config: Config
    workspace: Workspace
    record: RunRecord

    @classmethod
    def open(cls, config: Config, run: str) -> "Run":
        workspace = Workspace.open(config.workspace)
        record = RunRecord.read(workspace, run) or RunRecord(
            id=run, model=served_name(config), started=dt.datetime.now(dt.UTC)
        )
        return cls(config, workspace, record)

    @property
    def folder(self) -> Path:
        return run_folder(self.workspace, self.record.id)

    def save(self) -> None:
        self.record.write(self.workspace)

    def publish(self, report: str, artifact: str) -> None:
        """Copy one of the record's reports to an artifact's path, for Kubeflow to show."""
        Path(artifact).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.workspace / self.record.reports[report], artifact)


@contextmanager
def step(name: str, settings: str, run_id: str) -> Iterator[Run]:
    """Record the step's time, or why it failed. A retry wipes out the earlier attempt's failure."""
    started, run = time.monotonic(), Run.open(unpack(settings), run_id)
    record = run.record
    record.outcome, record.failure, record.finished = "running", None, None
    record.seconds[name] = None
    run.save()
    try:
        yield run
    except Exception as error:
        record.failure = Failure.of(name, error)
        with suppress(OSError):  # A full disk must not hide the error that it caused.
            run.save()
        raise
    record.seconds[name] = round(time.monotonic() - started, 2)
    run.save()

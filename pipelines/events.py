"""What the processes of a local run tell the one that started them: a line of JSON each."""

import logging
import os

from pydantic import BaseModel

from fancycle.components.record import Failure


class Event(BaseModel, extra="forbid"):
    """One of these is set."""

    step: str | None = None
    message: str | None = None
    progress: tuple[str, int, int] | None = None
    failure: Failure | None = None

    def send(self) -> None:
        # The leading newline parts it from anything that a library left on standard output.
        os.write(1, f"\n{self.model_dump_json(exclude_none=True)}\n".encode())


class Forwarder(logging.Handler):
    """Sends on what `core.progress` is told."""

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            label, done, total = progress
            Event(progress=(label, int(done), int(total))).send()
        elif record.levelno >= logging.INFO:
            Event(message=record.getMessage()).send()

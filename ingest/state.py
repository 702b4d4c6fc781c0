"""What ingest has stored. Files are immutable, and one rename of `state.json` commits a change."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import duckdb
from filelock import FileLock
from pydantic import ValidationError

from fancycle.core.config.features import Attribute
from fancycle.core.errors import InputError
from fancycle.core.files import STAGING_PREFIX, Manifest, staged_file
from fancycle.core.sql import Connection, connect, literal
from fancycle.core.workspace import Workspace
from fancycle.ingest.log import Day

Kind = Literal["logs", "clicks", "recorded"]
_FOLDERS = ("parts", "days", "tables")
GRACE_SECONDS = 24 * 3600  # A run in progress may still be reading a superseded day.


class Span(Manifest):
    rows: int
    first: int
    last: int


class Part(Manifest):
    """The parsed rows of one source file. `stamp` is None once the file has been written over."""

    source: str
    kind: Kind
    stamp: str | None
    settings: str
    path: str
    spans: dict[date, Span]
    quarantined: int = 0
    quarantine: tuple[str, ...] = ()


class Table(Manifest):
    """The stored item or user table. `provides` lists the columns that its source had."""

    stamp: str
    path: str
    provides: tuple[str, ...]
    quarantined: int = 0
    quarantine: tuple[str, ...] = ()


class State(Manifest):
    timezone: str = "UTC"
    attributes: tuple[Attribute, ...] = ()
    attribution: int = 0
    parts: tuple[Part, ...] = ()
    days: tuple[Day, ...] = ()
    tables: dict[str, Table] = {}  # noqa: RUF012
    superseded: dict[str, float] = {}  # noqa: RUF012

    @property
    def stored(self) -> tuple[Part | Table, ...]:
        return (*self.parts, *self.tables.values())

    @property
    def published(self) -> set[str]:
        """The files that a `Log` points to."""
        return {day.path for day in self.days} | {table.path for table in self.tables.values()}


@dataclass(frozen=True)
class Store:
    """`workspace/log`, held by one writer at a time."""

    workspace: Workspace
    connection: Connection
    scratch: Path
    state: State

    def new_path(self, folder: str, suffix: str = ".parquet") -> str:
        return f"log/{folder}/{uuid.uuid4().hex}{suffix}"

    def read(self, *paths: str | Path) -> str:
        files = ", ".join(literal(self.workspace / path) for path in paths)
        return f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"

    def write(self, query: str, path: str) -> None:
        with staged_file(self.workspace / path) as staging:
            self.connection.execute(f"COPY ({query}) TO {literal(staging)}")

    def commit(self, state: State, grace: float = GRACE_SECONDS) -> None:
        """Make `state` current, and delete what it no longer needs."""
        now = time.time()
        since = dict.fromkeys(self.state.published, now) | self.state.superseded
        superseded = {
            path: then
            for path, then in since.items()
            if path not in state.published and now - then < grace
        }
        state = state.model_copy(update={"superseded": superseded})
        if state != self.state:
            state.write(self.workspace / "log/state.json")
        self.sweep(state, (*_FOLDERS, "quarantine"))

    def sweep(self, state: State, folders: tuple[str, ...]) -> None:
        """Delete the files that `state` does not name."""
        needed = {path for held in state.stored for path in (held.path, *held.quarantine)}
        needed |= state.published | state.superseded.keys()
        for folder in folders:
            for file in (self.workspace / "log" / folder).glob("*"):
                if self.workspace.relative(file) not in needed:
                    file.unlink()


@contextmanager
def open_store(workspace: Workspace) -> Iterator[Store]:
    """Wait for any other writer. The lock dies with its process, so a kill leaves none behind."""
    folder = workspace / "log"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"), connect(workspace, memory="1GB") as connection:
        scratch = folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        for unfinished in folder.glob(f"{STAGING_PREFIX}*"):
            unfinished.unlink()
        connection.execute(f"SET temp_directory = {literal(scratch / 'spill')}")
        store = Store(workspace, connection, scratch, _saved(folder))
        store.sweep(store.state, (*_FOLDERS, "quarantine"))
        try:
            yield store
        except duckdb.IOException as error:
            raise InputError(
                f"Cannot use {folder}: {error}. Check the free space; if files were deleted "
                "from it, delete the folder and ingest again."
            ) from error
        finally:
            # After a failure, the quarantine stays for the user to read.
            store.sweep(_saved(folder), _FOLDERS)
            shutil.rmtree(scratch, ignore_errors=True)


def _saved(folder: Path) -> State:
    file = folder / "state.json"
    try:
        return State.read(file) if file.exists() else State()
    except ValidationError as error:
        raise InputError(
            f"{file} is damaged. Restore it, or delete it and ingest the logs again."
        ) from error

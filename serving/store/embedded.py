"""Histories in a SQLite file, which the processes of one machine can share."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from fancycle.serving.store.backend import Change, StoreError

# A commit survives the death of the process. Only the impression log is flushed at every write:
# after a power cut, the next daily load brings back from it what the file has lost.
_SETUP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, expires REAL, value BLOB);
    CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires);
"""
_SWEPT_AT_ONCE = 1000


class _Connection:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        # SQLite does not wait its turn to switch a new file to WAL.
        with self._explained(), FileLock(path.with_suffix(".lock")):
            self._database = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._database.executescript(_SETUP)

    @contextmanager
    def held(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            yield self._database

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(
                f"Cannot use the history store {self._path}: {error}. Check the free space. If "
                "the file is damaged, stop the server and delete it; it is rebuilt from the log."
            ) from error


class Embedded:
    """Reads have a connection of their own, so that they never wait for a write."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self._writer, self._reader = _Connection(path), _Connection(path)

    def get(self, key: str) -> bytes | None:
        with self._reader.held() as database:
            return _value(database, key)

    def update(self, keys: Sequence[str], change: Change, seconds: int) -> None:
        with self._writer.held() as database, database:
            database.execute("BEGIN IMMEDIATE")
            values, expires = change([_value(database, key) for key in keys]), time.time() + seconds
            database.executemany(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                [(key, expires, value) for key, value in zip(keys, values, strict=True)],
            )

    def delete(self, key: str) -> None:
        with self._writer.held() as database:
            database.execute("DELETE FROM entries WHERE key = ?", [key])
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The WAL holds old pages too.

    def sweep(self) -> None:
        expired = "SELECT rowid FROM entries WHERE expires < ? LIMIT ?"
        swept = _SWEPT_AT_ONCE
        while swept == _SWEPT_AT_ONCE:
            with self._writer.held() as database:
                swept = database.execute(
                    f"DELETE FROM entries WHERE rowid IN ({expired})", [time.time(), _SWEPT_AT_ONCE]
                ).rowcount

    def close(self) -> None:
        for connection in (self._reader, self._writer):
            with connection.held() as database:
                database.close()


def _value(database: sqlite3.Connection, key: str) -> bytes | None:
    rows = database.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchall()
    return rows[0][0] if rows else None

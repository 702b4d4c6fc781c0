"""The Ranker's log: `recorded/*.jsonl`, one impression a line, which ingest reads as it is."""

import os
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from fancycle.core.config.features import Attribute
from fancycle.core.files import sync
from fancycle.core.workspace import Workspace
from fancycle.features.history import NEVER
from fancycle.ingest.ingest import RECORDED
from fancycle.serving.store.timeline import Impression


class Journal:
    """Appends to files that no other process appends to, one for each day."""

    def __init__(self, workspace: Workspace) -> None:
        self._folder, self._name = workspace / RECORDED, uuid.uuid4().hex[:12]
        self._lock = threading.Lock()

    def append(self, rows: Iterable[Mapping[str, object]]) -> None:
        """Return once the rows are on disk."""
        lines = b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
        path = self._folder / f"{datetime.now(UTC).date()}-{self._name}.jsonl"
        with self._lock:
            if not path.exists():
                _create(path)
        with path.open("ab", buffering=0) as file:
            with self._lock:
                size = os.fstat(file.fileno()).st_size
                try:
                    while lines:
                        lines = lines[file.write(lines) :]
                except OSError:  # A full disk must not leave half a line to spoil the next.
                    file.truncate(size)
                    raise
            os.fsync(file.fileno())  # Outside the lock, so that one flush serves several calls.


def _create(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    path.touch()
    for folder in path.parents[:2]:
        sync(folder)


def as_impression(row: Mapping[str, Any], attributes: Iterable[Attribute]) -> Impression:
    """What the history store keeps of a line."""
    context = {
        a.column: row.get(a.name) or "" for a in attributes if a.side == "context" and not a.numeric
    }
    click_time = row["click_time"] or NEVER
    return Impression(
        row["timestamp"], row["request_id"], row["category_id"], row["item_id"], click_time, context
    )


def read(
    workspace: Workspace, attributes: tuple[Attribute, ...], since: int
) -> Iterator[tuple[str, Impression]]:
    """Users and their impressions, from the files written to since that time."""
    for path in sorted((workspace / RECORDED).glob("*.jsonl")):
        if path.stat().st_mtime * 1000 < since:
            continue
        with path.open("rb") as lines:
            for line in lines:
                try:
                    row = orjson.loads(line)
                except orjson.JSONDecodeError:  # Blanked by an erasure, or torn by a kill.
                    continue
                yield row["user_id"], as_impression(row, attributes)

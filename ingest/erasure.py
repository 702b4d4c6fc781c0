"""Removing a user from everything that ingest keeps."""

import json
import os
from pathlib import Path

from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.files import staged_file, write_text
from fancycle.core.sql import literal
from fancycle.core.workspace import Workspace
from fancycle.ingest import days, erased, parts
from fancycle.ingest.ingest import RECORDED
from fancycle.ingest.state import Part, Store, open_store
from fancycle.ingest.tables import publish_table


def is_erased(workspace: Workspace, user_id: str) -> bool:
    return erased.marker(workspace, user_id.strip()).exists()


def erase_user(config: Config, user_id: str) -> int:
    """Remove the user's rows, keep them out of later ingests, and count the impressions removed.

    The source files are the caller's to clean; what the Ranker recorded is cleaned here.
    """
    user_id = user_id.strip()
    if not user_id:
        raise InputError("The user id is empty. Give the id as the log spells it.")
    workspace = Workspace.open(config.workspace)
    with open_store(workspace) as store:
        write_text(erased.marker(workspace, user_id), "")
        for file in (workspace / RECORDED).glob("*.jsonl"):
            _blank_lines(file, user_id)
        for file in (workspace / "log/quarantine").glob("[0-9a-f]*.jsonl"):
            _drop_lines(file, user_id)
        old, others = store.state, f"user_id IS DISTINCT FROM {literal(user_id)}"
        affected = {part.path for part in old.parts if _holds(store, part.path, user_id)}
        kept: list[Part] = [
            parts.filtered(store, part, others, old.timezone) if part.path in affected else part
            for part in old.parts
        ]
        tables = dict(old.tables)
        if (users := tables.get("user")) and _holds(store, users.path, user_id):
            path = publish_table(store, "user", f"FROM {store.read(users.path)} WHERE {others}")
            tables["user"] = users.model_copy(update={"path": path})
        state = old.model_copy(update={"parts": tuple(kept), "tables": tables})
        dirty = {day.day for day in old.days if _holds(store, day.path, user_id)}
        state = state.model_copy(update={"days": days.rebuild(store, state, dirty)})
        store.commit(state, grace=0)
    return sum(day.rows for day in old.days) - sum(day.rows for day in state.days)


def _holds(store: Store, path: str, user_id: str) -> bool:
    query = f"SELECT 1 FROM {store.read(path)} WHERE user_id = ? LIMIT 1"
    return bool(store.connection.execute(query, [user_id]).fetchall())


def _belongs_to(line: bytes, user_id: str) -> bool:
    if not any(json.dumps(user_id, ensure_ascii=a)[1:-1].encode() in line for a in (True, False)):
        return False
    try:
        return str(json.loads(line).get("user_id")).strip() == user_id
    except ValueError:  # A torn line that names the user is of no use to anyone else.
        return json.dumps(user_id).encode() in line


def _drop_lines(file: Path, user_id: str) -> None:
    with staged_file(file) as staging, file.open("rb") as lines, staging.open("wb") as kept:
        kept.writelines(line for line in lines if not _belongs_to(line, user_id))


def _blank_lines(file: Path, user_id: str) -> None:
    """Overwrite in place with spaces, since a Ranker may be appending to this very file."""
    with file.open("r+b") as lines:
        offset = 0
        for line in lines:
            if _belongs_to(line, user_id):
                os.pwrite(lines.fileno(), b" " * len(line.rstrip(b"\n")), offset)
            offset += len(line)
        os.fsync(lines.fileno())

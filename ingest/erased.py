"""The users to keep out, remembered by a hash of their id."""

import hashlib
from pathlib import Path

from fancycle.core.workspace import Workspace
from fancycle.ingest.state import Store

FOLDER = "log/erased"


def marker(workspace: Workspace, user_id: str) -> Path:
    return workspace / FOLDER / hashlib.sha256(user_id.encode()).hexdigest()


def not_erased(store: Store) -> str:
    """A SQL condition on `user_id`."""
    hashes = [file.name for file in (store.workspace / FOLDER).glob("[0-9a-f]*")]
    if not hashes:
        return "true"
    store.connection.execute(
        "CREATE TABLE IF NOT EXISTS erased AS SELECT unnest(string_split(?, ' ')) AS hash",
        [" ".join(hashes)],
    )
    return "sha256(coalesce(user_id, '')) NOT IN (FROM erased)"

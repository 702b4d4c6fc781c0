"""Erasing users from everything in the workspace that holds their rows."""

from collections.abc import Sequence

from fancycle.components.record import run_folder, running_runs
from fancycle.components.retention import remove, remove_leftovers
from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.files import staged_file
from fancycle.core.progress import say
from fancycle.core.sql import connect, literal
from fancycle.core.workspace import Workspace
from fancycle.ingest import erasure
from fancycle.serving import state

_IDLE_SECONDS = 600


def erase_users(config: Config, user_ids: Sequence[str]) -> int:
    """Returns how many impressions went. Safe to repeat, and warm starts go on."""
    workspace = Workspace.open(config.workspace, create=False)
    if not (workspace / "FORMAT").exists():
        raise InputError(f"{workspace.root} is not a workspace. Check --workspace or --config.")
    if running := running_runs(workspace):
        raise InputError(
            f"Run {running[0].id} is in progress, and could write the rows out again. "
            "Nothing was erased. Try again when it has ended; if it was terminated on the "
            f"cluster, first remove {run_folder(workspace, running[0].id)}."
        )
    rows = 0
    for user_id in user_ids:
        rows += erasure.erase_user(config, user_id)
        state.erase_user(config, user_id)
    _disinherit(workspace, [user_id.strip() for user_id in user_ids])
    for shards in list(workspace.root.glob("features/*/shards")):  # A cache of everybody's rows.
        remove(shards)
    if busy := remove_leftovers(workspace, _IDLE_SECONDS):
        say(
            f"Warning: another command is writing {busy[0]}, or was killed just now, and it may "
            "hold the rows. Erase again in ten minutes."
        )
    return rows


def _disinherit(workspace: Workspace, user_ids: list[str]) -> None:
    """Put a made-up id on the users' rows, in the vocabularies that warm starts extend."""
    with connect(workspace) as database:
        database.execute("CREATE TABLE erased AS SELECT unnest(?) AS id", [user_ids])
        for file in workspace.root.glob("features/[!.]*/vocabularies/user.parquet"):
            if database.sql(f"FROM {literal(file)} SEMI JOIN erased USING (id)").fetchall():
                with staged_file(file) as staging:
                    database.execute(f"""
                        COPY (
                            SELECT * REPLACE (
                                if(id IN (FROM erased), '<erased ' || uuid() || '>', id) AS id)
                            FROM {literal(file)} ORDER BY row
                        ) TO {literal(staging)}""")

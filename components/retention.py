"""Removing what nothing needs, so that a year of runs does not fill the volume."""

import os
import shutil
import time
import uuid
from pathlib import Path

from fancycle.components.record import RUNS, recent_runs
from fancycle.components.step import Run
from fancycle.core.files import STAGING_PREFIX
from fancycle.core.workspace import Workspace
from fancycle.serving.registry import Registry
from fancycle.serving.registry_lineage import Lineage
from fancycle.serving.registry_retention import retire_versions

_DERIVED = (
    "features/[!.]*",
    "models/[!.]*",
    "checkpoints/[!.]*",
    "exports/[!.]*",
    "features/*/shards",
)
_KEPT_RUNS = 200
# Work in progress that has not written a byte for this long has no process behind it.
_ABANDONED_SECONDS = 24 * 3600


def tidy(run: Run) -> None:
    workspace, now = run.workspace, time.time()
    registry = retire_versions(run.config, run.record.id)
    others = [record for record in recent_runs(workspace) if record.id != run.record.id]
    running = [r for r in others if r.outcome == "running"]
    in_use = {path for record in running for path in record.needs}
    # A warm start reads its parent's vocabularies and weights, but none of its shards.
    needed = _needed_by_versions(registry) | in_use | {f"{path}/shards" for path in in_use}

    unused_since = now - run.config.registry.keep_unused_hours * 3600
    unused_since = min([unused_since, *(record.started.timestamp() for record in running)])
    for path in (path for pattern in _DERIVED for path in list(workspace.root.glob(pattern))):
        if workspace.relative(path) not in needed and _last_written(path) < unused_since:
            remove(path)
    for record in others[_KEPT_RUNS:]:
        if f"{RUNS}/{record.id}" not in needed:
            remove(workspace / RUNS / record.id)
    remove_leftovers(workspace, _ABANDONED_SECONDS)


def _needed_by_versions(registry: Registry) -> set[str]:
    """What warm starts from the kept versions read, and the runs that made them."""
    needed = set()
    for model in registry.models.values():
        for version in model.versions.values():
            if lineage := Lineage.of(version.path):
                needed |= {*lineage.needs, f"{RUNS}/{lineage.run}"}
    return needed


def remove_leftovers(workspace: Workspace, idle_seconds: float) -> list[Path]:
    """Remove scratch folders and half-written outputs that lie idle. Returns the others."""
    patterns = ["tmp/*", *(f"{'*/' * depth}{STAGING_PREFIX}*" for depth in range(4))]
    busy = []
    for path in {path for pattern in patterns for path in workspace.root.glob(pattern)}:
        if _last_written(path) < time.time() - idle_seconds:
            remove(path)
        elif path.exists():
            busy.append(path)
    return busy


def remove(path: Path) -> None:
    """A folder's name goes first, so a kill half-way leaves nothing that looks complete."""
    doomed = path.with_name(f"{STAGING_PREFIX}{uuid.uuid4().hex}")
    try:
        path.rename(doomed)
    except FileNotFoundError:
        return  # Another run was quicker.
    if doomed.is_dir():
        shutil.rmtree(doomed, ignore_errors=True)
    else:
        doomed.unlink(missing_ok=True)


def _last_written(path: Path) -> float:
    try:
        return max(os.lstat(inner).st_mtime for inner in (path, *path.rglob("*")))
    except FileNotFoundError:
        return time.time()  # It is changing right now.

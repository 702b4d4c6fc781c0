"""Changing the registry: one writer at a time, and each change whole or not at all."""

import datetime as dt
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from fancycle.core.config import Config
from fancycle.core.files import STAGING_PREFIX, staged_file, write_text
from fancycle.core.progress import say
from fancycle.core.workspace import Workspace
from fancycle.serving.models_config import render
from fancycle.serving.registry import (
    FOLDER,
    MODELS_CONFIG,
    STATE_FILE,
    Action,
    Event,
    Registry,
    Version,
)


@dataclass(frozen=True)
class Editor:
    """The registry while its lock is held. Changes count once `save` has run."""

    workspace: Workspace
    registry: Registry
    by: str

    def note(self, action: Action, version: Version, reason: str) -> None:
        self.registry.trail.append(
            Event(
                time=dt.datetime.now(dt.UTC),
                action=action,
                model=version.model,
                version=version.version,
                by=self.by,
                reason=reason,
            )
        )

    def save(self) -> None:
        # Both files are written before either is renamed, so a full disk changes neither.
        with (
            staged_file(self.workspace / MODELS_CONFIG) as models_config,
            staged_file(self.workspace / STATE_FILE) as state,
        ):
            models_config.write_text(render(self.registry), encoding="utf-8")
            state.write_text(self.registry.model_dump_json(indent=1), encoding="utf-8")

    def list_for_servers(self, loading: Version | None = None) -> None:
        """Bring `models.config` in line with the registry, with `loading` listed too."""
        file, text = self.workspace / MODELS_CONFIG, render(self.registry, loading)
        if not file.exists() or file.read_text(encoding="utf-8") != text:
            write_text(file, text)


@contextmanager
def editing(config: Config, run: str | None = None) -> Iterator[Editor]:
    """Hold the registry's lock, which the system frees if the holder dies.

    A `run` sees the workspace where servers do. A person may have it mounted anywhere.
    """
    workspace = Workspace.open(config.workspace)
    (workspace / FOLDER).mkdir(exist_ok=True)
    lock = FileLock(workspace / FOLDER / ".lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        say("Waiting for another push, promotion or rollback to finish.")
        lock.acquire()
    try:
        registry = Registry.read(workspace)
        seen_at = str(workspace.root) if run else registry.mounted_at
        registry.mounted_at = config.registry.mounted_at or seen_at
        by = f"run {run}" if run else os.environ.get("USER", f"user {os.getuid()}")
        editor = Editor(workspace, registry, by)
        # An earlier writer may have been killed half-way.
        for leftover in (workspace / FOLDER).glob(f"*/{STAGING_PREFIX}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        if registry.models:
            editor.list_for_servers()
        yield editor
    finally:
        lock.release()

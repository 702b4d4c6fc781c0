"""What the registry holds: each model's versions and labels, and the audit trail.

One file, replaced whole, is the truth. `models.config` is written from it.
"""

import datetime as dt
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.workspace import Workspace

FOLDER = "serving"
STATE_FILE = f"{FOLDER}/registry.json"
MODELS_CONFIG = f"{FOLDER}/models.config"

Action = Literal["register", "canary", "push", "promote", "rollback", "retire"]


class Version(BaseModel):
    """An immutable SavedModel that passed the gate on `date`. `path` is absolute."""

    model: str
    version: int
    date: dt.date
    path: Path = Field(Path(), exclude=True)
    created: dt.datetime
    trained: str  # The folder of the weights that it exports.
    trained_until: int
    inputs: str  # A digest of the data and settings, by which a rerun finds its version.
    checksum: str  # Of the files as they were when they gave the expected scores.
    deficit: float  # AUC lost to champions along its line, and not yet won back.
    settled: bool = False  # Its push ran to the end, whether or not a label moved.
    withdrawn: bool = False  # Rolled back, and so no parent and no rollback target.

    @property
    def recency(self) -> tuple[dt.date, int]:
        return self.date, self.version


class Model(BaseModel):
    """The versions served under one name."""

    versions: dict[int, Version] = {}
    last_number: int = 0
    stable: int | None = None
    canary: int | None = None
    earlier: list[int] = []  # The versions that were stable before, oldest first.
    held: bool = False  # Rolled back: runs move no label until `promote`.

    @property
    def live(self) -> Version | None:
        return None if self.stable is None else self.versions[self.stable]

    @property
    def rollback_target(self) -> Version | None:
        before = (self.versions[number] for number in reversed(self.earlier))
        return next((v for v in before if not v.withdrawn and v.version != self.stable), None)

    @property
    def good(self) -> list[Version]:
        """The versions that were not rolled back, newest data first."""
        kept = (v for v in self.versions.values() if v.settled and not v.withdrawn)
        return sorted(kept, key=lambda version: version.recency, reverse=True)

    @property
    def loaded(self) -> set[int]:
        """What servers keep in memory: the labelled versions, and the one to roll back to.

        The highest loaded version answers requests without a label, so none above the labels stays.
        """
        labelled = {number for number in (self.stable, self.canary) if number is not None}
        target = self.rollback_target
        if target and target.version < max(labelled):
            return labelled | {target.version}
        return labelled


class Event(BaseModel):
    """One line of the audit trail."""

    time: dt.datetime
    action: Action
    model: str
    version: int
    by: str
    reason: str


class Registry(BaseModel):
    """Everything in `registry.json`."""

    models: dict[str, Model] = {}
    mounted_at: str = ""  # The workspace's path in `models.config`.
    trail: list[Event] = []

    @classmethod
    def read(cls, workspace: Workspace) -> "Registry":
        file = workspace / STATE_FILE
        if not file.exists():
            return cls()
        try:
            registry = cls.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise InputError(f"{file} is damaged. Restore it from a backup.") from error
        for model in registry.models.values():
            for version in model.versions.values():
                version.path = version_folder(workspace, version.model, version.version)
        return registry

    def model(self, name: str) -> Model:
        """The model of that name, or an empty one."""
        return self.models.get(name, Model())

    def live(self, name: str | None = None) -> Version | None:
        if name is None:
            promotions = (e for e in reversed(self.trail) if e.action in ("push", "promote"))
            name = next((event.model for event in promotions), "")
        return self.model(name).live


def live(workspace: Workspace, model: str | None = None) -> Version | None:
    """The `stable` version of `model`, or of whichever model was promoted last."""
    return Registry.read(workspace).live(model)


def version_folder(workspace: Workspace, model: str, version: int) -> Path:
    return workspace / FOLDER / model / str(version)


def numbers_on_disk(workspace: Workspace, model: str) -> list[int]:
    """These may include a version whose push was killed before the registry knew of it."""
    return [int(p.name) for p in (workspace / FOLDER / model).glob("*") if p.name.isdecimal()]


def served_name(config: Config) -> str:
    name = config.registry.name or config.training.model
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
        raise InputError(
            f"{name!r} cannot name a served model. Use up to 63 letters, digits, - and _ in "
            "training.model or registry.name."
        )
    return name

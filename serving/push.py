"""Putting a model that passed the gate into the registry, and making it live if it should be."""

import datetime as dt
import shutil
from typing import Literal, NamedTuple

from fancycle.core.config import Config
from fancycle.core.errors import FancycleError, RefusedError
from fancycle.core.files import Manifest, staged_folder
from fancycle.serving.push_checks import checksum, is_intact
from fancycle.serving.registry import Model, Version, numbers_on_disk, served_name, version_folder
from fancycle.serving.registry_editing import Editor, editing
from fancycle.serving.registry_labels import make_stable, moving
from fancycle.serving.registry_lineage import LINEAGE_FILE, Lineage

Placement = Literal["live", "canary", "held", "older", "unchanged"]


class Candidate(Manifest):
    """An export that the gate has judged. `checksum` is what `verify` returned for it."""

    export: str
    checksum: str
    stable: int | None  # What was live when it was judged.
    lineage: Lineage


class Pushed(NamedTuple):
    version: Version
    placement: Placement


def push(config: Config, candidate: Candidate) -> Pushed:
    """Safe to repeat after a crash at any point, and to run beside another push."""
    name, lineage = served_name(config), candidate.lineage
    with editing(config, lineage.run) as editor:
        model = editor.registry.models.setdefault(name, Model())
        version = find_version(model, lineage.inputs, lineage.trained)
        if version and version.settled:
            return Pushed(version, "unchanged")
        placement = _placement(config, model, candidate)
        if version is None or version.trained != lineage.trained:
            version = _register(editor, name, candidate)
        if placement == "live":
            with moving(config, editor, version, "stable"):
                make_stable(model, version)
                version.settled = True
                editor.note("push", version, f"passed the gate on {version.date}")
        elif placement == "canary":
            with moving(config, editor, version, "canary"):
                model.canary, version.settled = version.version, True
                editor.note("canary", version, f"passed the gate on {version.date}")
        else:
            version.settled = True
            editor.save()
        return Pushed(version, placement)


def find_version(model: Model, inputs: str, trained: str | None = None) -> Version | None:
    """The intact version that the same data and settings, or the same weights, already gave."""
    alike = (v for v in model.versions.values() if inputs == v.inputs or trained == v.trained)
    return next(filter(is_intact, sorted(alike, key=lambda v: -v.version)), None)


def _placement(config: Config, model: Model, candidate: Candidate) -> Placement:
    if model.stable is None:
        return "live"
    labelled = (model.versions[number] for number in (model.stable, model.canary) if number)
    if any(version.date > candidate.lineage.date for version in labelled):
        return "older"
    if model.held:
        return "held"
    if model.stable != candidate.stable:
        raise RefusedError(
            f"Version {model.stable} went live after this model was judged, so it was not "
            "pushed. Run again to judge it against that version."
        )
    return "live" if config.registry.label == "stable" else "canary"


def _register(editor: Editor, name: str, candidate: Candidate) -> Version:
    """Copy the export in under a number that no server has ever been told of."""
    workspace, model, lineage = editor.workspace, editor.registry.models[name], candidate.lineage
    number = max([model.last_number, *numbers_on_disk(workspace, name)]) + 1
    path = version_folder(workspace, name, number)
    with staged_folder(path) as folder:
        shutil.copytree(workspace / candidate.export, folder, dirs_exist_ok=True)
        if checksum(folder) != candidate.checksum:
            raise FancycleError(
                f"{workspace / candidate.export} changed after the gate verified it, so it was "
                "not pushed. Run again."
            )
        lineage.write(folder / LINEAGE_FILE)
    version = Version(
        model=name,
        version=number,
        date=lineage.date,
        path=path,
        created=dt.datetime.now(dt.UTC),
        trained=lineage.trained,
        trained_until=lineage.trained_until,
        inputs=lineage.inputs,
        checksum=candidate.checksum,
        deficit=lineage.verdict.deficit,
    )
    model.versions[number], model.last_number = version, number
    editor.note("register", version, lineage.verdict.summary)
    editor.save()
    return version

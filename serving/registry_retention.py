"""Retiring old versions."""

import shutil

from fancycle.core.config import Config
from fancycle.serving.registry import Model, Registry, numbers_on_disk, version_folder
from fancycle.serving.registry_editing import editing


def retire_versions(config: Config, run: str) -> Registry:
    """Remove the versions past `registry.keep`, and return what remains."""
    keep = config.registry.keep
    with editing(config, run) as editor:
        for model in editor.registry.models.values():
            for number in sorted(model.versions.keys() - _spared(model, keep)):
                editor.note("retire", model.versions.pop(number), f"registry.keep is {keep}")
            model.earlier = [number for number in model.earlier if number in model.versions]
        if editor.registry.models:
            editor.save()  # Before the files go, so the registry never names a missing version.
        for name, model in editor.registry.models.items():
            for number in set(numbers_on_disk(editor.workspace, name)) - model.versions.keys():
                shutil.rmtree(version_folder(editor.workspace, name, number), ignore_errors=True)
        return editor.registry


def _spared(model: Model, keep: int) -> set[int]:
    # After a backfill, the version with the newest data may have an old number.
    wanted = [model.rollback_target, *model.good[:1]]
    return {*sorted(model.versions)[-keep:], *model.loaded, *(v.version for v in wanted if v)}

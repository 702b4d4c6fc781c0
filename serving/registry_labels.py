"""Moving labels, in the order that TF Serving needs: list the version, see it work, then move."""

from collections.abc import Iterator
from contextlib import contextmanager

from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.progress import say
from fancycle.serving.push_checks import is_intact
from fancycle.serving.registry import Model, Registry, Version
from fancycle.serving.registry_editing import Editor, editing


def promote(
    config: Config, name: str | None = None, number: int | None = None, reason: str = ""
) -> Version:
    """Make a version stable, by default the one with the newest data, and lift any hold."""
    with editing(config) as editor:
        model = _choose_model(editor.registry, name)
        newest = max(model.versions.values(), key=lambda version: version.recency)
        version = newest if number is None else _choose_version(model, number)
        with moving(config, editor, version, "stable"):
            make_stable(model, version)
            model.held = version.withdrawn = False
            version.settled = True
            editor.note("promote", version, reason or "promoted by hand")
        return version


def rollback(
    config: Config, name: str | None = None, number: int | None = None, reason: str = ""
) -> Version:
    """Return to an earlier version, and hold it there until `promote`."""
    with editing(config) as editor:
        model = _choose_model(editor.registry, name)
        target = _rollback_target(model, number)
        with moving(config, editor, target, "stable"):
            left = model.canary if target.version == model.stable else model.stable
            for version in model.versions.values():
                version.withdrawn |= version.recency > target.recency or version.version == left
            make_stable(model, target)
            model.held, target.withdrawn = True, False
            editor.note("rollback", target, reason or f"rolled back from version {left}")
        return target


def make_stable(model: Model, version: Version) -> None:
    history = [*model.earlier, model.stable]
    model.earlier = [number for number in history if number and number != version.version]
    model.stable = model.canary = version.version


@contextmanager
def moving(config: Config, editor: Editor, version: Version, label: str) -> Iterator[None]:
    """Verify `version`, let the block move `label` to it, and save."""
    if not is_intact(version):
        raise InputError(
            f"The files in {version.path} have changed since they were verified, so no label "
            "was moved. Restore them, or choose another --version."
        )
    server = config.registry.server or config.serving.tf_serving
    seconds = config.registry.server_timeout_seconds
    # A version that servers already hold needs no wait, so a rollback works while they are down.
    if server and version.version not in editor.registry.model(version.model).loaded:
        _load_on_server(editor, version, server, seconds)
    yield
    editor.save()
    if server:
        from fancycle.serving.push_server import confirm_label

        say(f"Moved {label} to version {version.version}. Waiting for {server} to follow.")
        confirm_label(server, version, label, seconds)


def _load_on_server(editor: Editor, version: Version, server: str, seconds: float) -> None:
    from fancycle.serving.push_server import confirm_version

    say(f"Waiting for {server} to load {version.model} version {version.version}.")
    editor.list_for_servers(loading=version)
    try:
        confirm_version(server, version, seconds)
    except BaseException:
        editor.list_for_servers()
        raise


def _rollback_target(model: Model, number: int | None) -> Version:
    if number is not None:
        if number == model.stable == model.canary:
            raise InputError(f"Version {number} is already live. Choose another --version.")
        return _choose_version(model, number)
    target = model.live if model.canary != model.stable else model.rollback_target
    if target is None:
        raise InputError(
            "No earlier version was live, so there is nothing to roll back to. "
            "`fancycle status` lists the versions that --version can choose."
        )
    return target


def _choose_model(registry: Registry, name: str | None) -> Model:
    names = ", ".join(sorted(registry.models))
    if not names:
        raise InputError("No model has been pushed to this workspace. Start with `fancycle run`.")
    if name is None and len(registry.models) == 1:
        [name] = registry.models
    if name not in registry.models:
        raise InputError(f"Choose a model with --model. This workspace has: {names}.")
    return registry.models[name]


def _choose_version(model: Model, number: int) -> Version:
    if number not in model.versions:
        kept = ", ".join(map(str, sorted(model.versions)))
        raise InputError(f"There is no version {number}. Choose --version from: {kept}.")
    return model.versions[number]

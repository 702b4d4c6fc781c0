"""Putting models into a registry without running the pipeline."""

import shutil
import uuid
from datetime import date

from fancycle.core.clock import start_of
from fancycle.core.workspace import Workspace
from fancycle.models.verdict import Quality, Verdict
from fancycle.serving.push import Candidate, push
from fancycle.serving.push_checks import checksum, is_intact
from fancycle.serving.registry import MODELS_CONFIG, Registry, served_name
from fancycle.serving.registry_lineage import Lineage

QUALITY = Quality(impressions=100, clicks=20, auc=0.7, gauc=0.6, log_loss=0.5, calibration=1)


def candidate(config, day, saved_model=None, **lineage):
    """A candidate judged against what is live now: a copy of `saved_model`, or a dummy."""
    workspace, key = Workspace.open(config.workspace), uuid.uuid4().hex
    export = workspace / "exports" / key
    if saved_model:
        shutil.copytree(saved_model, export)
    else:
        export.mkdir(parents=True)
        (export / "saved_model.pb").write_text(key)
    defaults = {
        "run": "test",
        "date": day,
        "inputs": key,
        "data": (),
        "config": {},
        "code": {},
        "seed": 0,
        "parent": None,
        "cold_reason": None,
        "trained": f"models/{key}",
        "trained_until": start_of(day, config.data.timezone),
        "needs": (),
        "champion": None,
        "verdict": Verdict(quality=QUALITY),
    }
    return Candidate(
        export=workspace.relative(export),
        checksum=checksum(export),
        stable=Registry.read(workspace).model(served_name(config)).stable,
        lineage=Lineage(**defaults | lineage),
    )


def publish(config, saved_model, day, **lineage):
    """Push a SavedModel folder as the next version of the config's model, and return it."""
    return push(config, candidate(config, day, saved_model, **lineage)).version


def march(day):
    return date(2024, 3, day)


def changed(config, **tables):
    """`config` with some keys of its tables replaced."""
    updates = {name: getattr(config, name).model_copy(update=keys) for name, keys in tables.items()}
    return config.model_copy(update=updates)


def read_models_config(config):
    """models.config, parsed by TF Serving's own message."""
    from google.protobuf import text_format
    from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

    text = (config.workspace / MODELS_CONFIG).read_text(encoding="utf-8")
    return {
        c.name: c for c in text_format.Parse(text, ModelServerConfig()).model_config_list.config
    }


def served(config, name="fancycle"):
    """(stable, canary, the listed versions), as a server would read them."""
    model = read_models_config(config)[name]
    labels = dict(model.version_labels)
    return (
        labels.get("stable"),
        labels.get("canary"),
        [*model.model_version_policy.specific.versions],
    )


def assert_sound(config, name="fancycle"):
    """Every version that a server or `status` is told of is whole. Returns the live number."""
    registry = Registry.read(Workspace(config.workspace))
    stable, canary, listed = served(config, name)
    assert {stable, canary} <= set(listed)
    for number in (*listed, registry.live(name).version):
        assert is_intact(registry.model(name).versions[number])
    return registry.live(name).version

"""Putting models into a registry without running the pipeline."""

import shutil
import uuid

from fancycle.core.clock import start_of
from fancycle.core.workspace import Workspace
from fancycle.models.verdict import Quality, Verdict
from fancycle.serving.push import Candidate, push
from fancycle.serving.push_checks import checksum
from fancycle.serving.registry import Registry, served_name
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

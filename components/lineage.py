"""Gathering what a version must remember of the run that made it."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import fancycle
from fancycle.components.plan import Plan, inputs_digest
from fancycle.components.settings import pack
from fancycle.components.step import Run
from fancycle.core.files import digest
from fancycle.models.manifest import Trained
from fancycle.models.verdict import Verdict
from fancycle.serving.registry_lineage import Lineage

_LIBRARIES = ("keras", "tensorflow", "tensorflow-transform")


def trace(
    run: Run, plan: Plan, trained: Trained, verdict: Verdict, champion: int | None
) -> Lineage:
    record = run.record
    return Lineage(
        run=record.id,
        date=plan.day,
        inputs=inputs_digest(run.config, plan),
        data=plan.log.days,
        config=json.loads(pack(run.config, with_defaults=True).text),
        code={
            "fancycle": fancycle.__version__,
            "source": _source_digest(),
            **{name: version(name) for name in _LIBRARIES},
        },
        seed=run.config.training.seed,
        parent=record.parent,
        cold_reason=record.cold_reason,
        trained=trained.path,
        trained_until=trained.trained_until,
        needs=(trained.path, *trained.features.folders),
        champion=champion,
        verdict=verdict,
        override=record.override,
        report=record.reports.get("model"),
    )


def _source_digest() -> str:
    """Tells two builds of one release number apart."""
    walk = os.walk(Path(fancycle.__file__).parent, followlinks=True)
    files = sorted(Path(top, name) for top, _, names in walk for name in names)
    return digest([file.read_text(encoding="utf-8") for file in files if file.suffix == ".py"])

"""Step: decide whether there is anything to train, and from which model."""

from kfp import dsl

from fancycle.components.ingest import Ingested
from fancycle.components.push import record_outcome
from fancycle.components.step import Run
from fancycle.core.config import Config
from fancycle.core.files import digest
from fancycle.models.catalogue import source_of
from fancycle.models.manifest import Trained, cold_reason
from fancycle.serving.push import Pushed, find_version
from fancycle.serving.registry import Registry, Version, served_name
from fancycle.serving.registry_lineage import Lineage


class Plan(Ingested):
    """`parent` is None for a cold start, and the run's record then says why."""

    parent: Trained | None


def plan_run(run: Run, ingested: Ingested) -> Plan | None:
    """None if these data and settings have been pushed before."""
    model = Registry.read(run.workspace).model(served_name(run.config))
    done = find_version(model, inputs_digest(run.config, ingested))
    if done and done.settled:
        record_outcome(run, Pushed(done, "unchanged"))
        lineage = Lineage.of(done.path)
        if lineage and lineage.report:
            run.record.verdict, run.record.reports["model"] = lineage.verdict, lineage.report
        return None
    # A model gated on day P trained on the days before P, so P must come before this day.
    last = next((version for version in model.good if version.date < ingested.day), None)
    parent, run.record.cold_reason = _warm_start(run, last)
    if last and parent:
        run.record.parent, run.record.needs = last.version, (parent.path, *parent.features.folders)
    return Plan(log=ingested.log, day=ingested.day, parent=parent)


def inputs_digest(config: Config, ingested: Ingested) -> str:
    log = ingested.log
    data = (ingested.day, log.days, log.items, log.users, config.data.positives_only)
    settings = (config.features, config.split, config.training, config.gate)
    return digest(data, settings, source_of(config.training))


def _warm_start(run: Run, last: Version | None) -> tuple[Trained | None, str | None]:
    """The weights to start from, or the reason that there are none."""
    if not run.config.training.warm_start:
        return None, "training.warm_start is off"
    if last is None:
        return None, "no earlier day has a good model"
    try:
        parent = Trained.read(run.workspace / last.trained / "trained.json")
    except (FileNotFoundError, ValueError):
        return None, f"the weights of version {last.version} are gone or unreadable"
    reason = cold_reason(parent, run.config.training)
    return (None if reason else parent), reason


def plan(
    settings: str, run_id: str, log: dsl.Input[dsl.Dataset], work: dsl.Output[dsl.Artifact]
) -> bool:
    from pathlib import Path

    from fancycle.components.ingest import Ingested
    from fancycle.components.plan import plan_run
    from fancycle.components.step import step

    with step("plan", settings, run_id) as run:
        planned = plan_run(run, Ingested.read(Path(log.path)))
        if planned:
            planned.write(Path(work.path))
    return planned is not None

"""Step: give the Ranker the day's catalogue and histories, whatever becomes of the model."""

from kfp import dsl

from fancycle.components.ingest import Ingested
from fancycle.components.step import Run


def publish_day(run: Run, ingested: Ingested) -> None:
    """A run for an earlier day, as in a backfill, leaves the newer state alone."""
    from fancycle.features.catalogue import latest_catalogue
    from fancycle.serving.state import publish_state

    latest = latest_catalogue(run.workspace)
    if latest is None or latest.day <= ingested.day:
        publish_state(run.config, ingested.log, ingested.day)


def publish_state(settings: str, run_id: str, log: dsl.Input[dsl.Dataset]) -> None:
    from pathlib import Path

    from fancycle.components.ingest import Ingested
    from fancycle.components.state import publish_day
    from fancycle.components.step import step

    with step("publish-state", settings, run_id) as run:
        publish_day(run, Ingested.read(Path(log.path)))

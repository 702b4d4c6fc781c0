"""Step: fit the network."""

from kfp import dsl

from fancycle.components.plan import Plan
from fancycle.components.step import Run
from fancycle.features.manifest import Features
from fancycle.models.manifest import Trained


def train_model(run: Run, plan: Plan, features: Features) -> Trained:
    from fancycle.models.training import train

    parent = plan.parent if features.warm else None
    trained = train(run.workspace, features, run.config.training, parent)
    run.record.needs += (trained.path,)
    run.record.rows_trained = trained.rows_trained
    return trained


def train(
    settings: str,
    run_id: str,
    work: dsl.Input[dsl.Artifact],
    features: dsl.Input[dsl.Dataset],
    model: dsl.Output[dsl.Model],
) -> None:
    from pathlib import Path

    from fancycle.components.plan import Plan
    from fancycle.components.step import step
    from fancycle.components.train import train_model
    from fancycle.features.manifest import Features

    with step("train", settings, run_id) as run:
        plan, shards = Plan.read(Path(work.path)), Features.read(Path(features.path))
        train_model(run, plan, shards).write(Path(model.path))

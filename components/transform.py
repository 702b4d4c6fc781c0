"""Step: turn the log into training shards."""

from kfp import dsl

from fancycle.components.plan import Plan
from fancycle.components.step import Run
from fancycle.core.progress import say
from fancycle.features.manifest import Features


def transform_log(run: Run, plan: Plan) -> Features:
    from fancycle.features.build import build_features

    record, parent = run.record, plan.parent.features if plan.parent else None
    features = build_features(run.config, plan.log, plan.day, parent)
    if features.warm:
        say(f"Warm start from version {record.parent}.")
    else:
        record.parent, record.cold_reason = None, features.cold_reason or record.cold_reason
        say(f"Training afresh: {record.cold_reason}.")
    record.needs += features.folders
    record.rows_read, record.rows_transformed = features.rows_read, features.rows_transformed
    return features


def transform(
    settings: str, run_id: str, work: dsl.Input[dsl.Artifact], features: dsl.Output[dsl.Dataset]
) -> None:
    from pathlib import Path

    from fancycle.components.plan import Plan
    from fancycle.components.step import step
    from fancycle.components.transform import transform_log

    with step("transform", settings, run_id) as run:
        transform_log(run, Plan.read(Path(work.path))).write(Path(features.path))

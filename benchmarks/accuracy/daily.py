"""A model kept up a day at a time, beside one trained from scratch."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.features.build import build_features
from fancycle.ingest.ingest import ingest
from fancycle.jobs.compare_result import read_rows
from fancycle.models import metrics
from fancycle.models.manifest import Trained
from fancycle.models.prediction import predict_part
from fancycle.models.training import train

_JUDGED_DAYS = 3


def _day_by_day(config: Config, days: list[date], seed: int, with_test: bool) -> Iterator[Trained]:
    workspace, parent = Workspace.open(config.workspace), None
    settings = config.training.model_copy(update={"seed": seed})
    for day in days:
        inherited = parent.features if parent else None
        features = build_features(config, ingest(config, day), day, inherited, with_test=with_test)
        parent = train(workspace, features, settings, parent)
        yield parent


def _auc(config: Config, trained: Trained) -> float:
    workspace = Workspace.open(config.workspace)
    scores = predict_part(workspace, trained, trained.features.parts["test"])
    return metrics.auc(read_rows(workspace, trained.features).clicked, scores)


def warm_against_cold(config: Config, first: date, last: date, seeds: int) -> list[list[str]]:
    days = [day.day for day in ingest(config).between(first, last)]
    judged = days[-_JUDGED_DAYS:]
    warm, cold = np.empty((2, seeds, _JUDGED_DAYS))
    for seed in range(seeds):
        chain = list(_day_by_day(config, days, seed, with_test=True))
        warm[seed] = [_auc(config, trained) for trained in chain[-_JUDGED_DAYS:]]
        cold[seed] = [_auc(config, next(_day_by_day(config, [day], seed, True))) for day in judged]
    rows = [["AUC", *map(str, judged), "Mean"]]
    for name, aucs in {f"Warm since {first}": warm, "From scratch": cold}.items():
        rows.append([name, *(f"{auc:.4f}" for auc in (*aucs.mean(axis=0), aucs.mean()))])
    return rows


def work_by_day(config: Config, shown: tuple[int, ...]) -> list[list[str]]:
    """The rows that the runs of some days, counted from 1, have to handle."""
    first = min(shown) - 2
    days = [day.day for day in ingest(config).days][first - 1 :]
    rows = [["Day", "Rows read", "Transformed", "Trained on", "Items with a row"]]
    for number, trained in enumerate(_day_by_day(config, days, 0, with_test=False), first):
        if number in shown:
            made = trained.features
            counts = (
                made.rows_read,
                made.rows_transformed,
                trained.rows_trained,
                made.layout.vocabularies["item"],
            )
            rows.append([str(number), *(f"{count:,}" for count in counts)])
    return rows

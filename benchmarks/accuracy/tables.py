"""One function a table. Each prints Markdown."""

import dataclasses
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import daily, hand_made, logs
from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.features.build import build_features
from fancycle.features.split import day_part
from fancycle.ingest.ingest import ingest
from fancycle.jobs.compare import compare_models
from fancycle.jobs.compare_result import Comparison
from fancycle.models import metrics
from fancycle.models.comparison import Rows, standings
from fancycle.models.training import train
from fancycle.serving.export import export
from fancycle.serving.scoring import score_part

_KUAIRAND_TEST_DAY = date(2022, 5, 6)
_CLAIMS = [("fan", "uim"), ("fan", "din"), ("dicycle", "din"), ("dicycle", "dicycle-no-cycle")]
_CLAIMED = sorted({model for claim in _CLAIMS for model in claim})


@dataclasses.dataclass(frozen=True)
class Job:
    data: Path
    folder: Path
    models: list[str]
    seeds: int
    max_epochs: int

    def seeds_of(self, model: str) -> int:
        """Models that no claim rests on get one seed, to save time."""
        return self.seeds if model in ("fancycle", *_CLAIMED) else 1


def _print(rows: list[list[str]]) -> None:
    header, *body = rows
    print(
        "",
        *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)),
        sep="\n",
        flush=True,
    )


def _with_scores(comparison: Comparison, scores: dict[str, np.ndarray]) -> Comparison:
    """Prints the table of `scores`, whose models may differ in their number of seeds."""
    baseline = "din" if "din" in scores else next(iter(scores))
    found = standings(comparison.rows, scores, dict.fromkeys(scores, 0.0), baseline)
    comparison = dataclasses.replace(comparison, models=found, scores=scores)
    _print([[cell.removesuffix(" ± nan") for cell in row] for row in comparison.table])
    print(f"{len(comparison.rows.clicked):,} impressions")
    return comparison


def _compared(config: Config, job: Job, models: list[str] | None = None) -> Comparison:
    training = config.training.model_copy(update={"max_epochs": job.max_epochs})
    config = config.model_copy(update={"training": training})
    each = {
        name: compare_models(config, [name], job.seeds_of(name)) for name in models or job.models
    }
    scores = {name: comparison.scores[name] for name, comparison in each.items()}
    return _with_scores(each.popitem()[1], scores)


def _print_claims(comparison: Comparison) -> None:
    for model, other in _CLAIMS:
        if {model, other} <= comparison.models.keys():
            print(f"{model} over {other}: {comparison.gain(model, other)}", flush=True)


def kuairand(job: Job) -> None:
    """As `run --date 2022-05-05` and then `score --date 2022-05-06`: training ends on 05-04."""
    config = logs.kuairand(job.data, job.folder)
    log, workspace = ingest(config), Workspace.open(config.workspace)
    features = build_features(config, log, _KUAIRAND_TEST_DAY - timedelta(1))
    out, scores = job.folder / "scores.parquet", {}
    for model in job.models:
        by_seed = []
        for seed in range(job.seeds_of(model)):
            trained = train(
                workspace,
                features,
                config.training.model_copy(
                    update={"model": model, "seed": seed, "max_epochs": job.max_epochs}
                ),
            )
            score_part(
                export(workspace, trained), config, log, day_part(log, _KUAIRAND_TEST_DAY), out
            )
            by_seed.append(pd.read_parquet(out).score)
        scores[model] = np.array(by_seed)
    judged = pd.read_parquet(out)
    requests = judged.groupby(["user_id", "timestamp"]).ngroup().to_numpy()
    rows = Rows(judged.clicked.to_numpy(), judged.user_id.factorize()[0], requests)
    _print_claims(_with_scores(Comparison({}, {}, rows, out, config, log, features), scores))


def ranklens(job: Job) -> None:
    _print_claims(_compared(logs.ranklens(job.data, job.folder), job))


def movielens(job: Job) -> None:
    _print_claims(_compared(logs.movielens_100k(job.folder), job))


def _planted(job: Job, form: str) -> None:
    config = logs.simulated(job.folder / form, form=form)
    comparison, source = _compared(config, job), Path(config.data.logs[0])
    _print_claims(comparison)
    judged = comparison.impressions().to_pandas()
    truth = judged.merge(pd.read_parquet(source), on=["request_id", "item_id"]).true_probability
    print(
        f"The true probabilities: AUC {metrics.auc(comparison.rows.clicked, truth.to_numpy()):.4f}"
    )
    if "fancycle" in comparison.models:
        trees = hand_made.lightgbm_scores(
            source, comparison.features.split, judged, job.seeds, job.folder
        )
        auc = np.mean([metrics.auc(comparison.rows.clicked, scores) for scores in trees])
        print(f"LightGBM: AUC {auc:.4f}; fancycle over it: {comparison.gain('fancycle', trees)}")


def smooth(job: Job) -> None:
    _planted(job, "smooth")


def threshold(job: Job) -> None:
    _planted(job, "threshold")


def nothing_planted(job: Job) -> None:
    config = logs.simulated(job.folder / "plain", fatigue=0, cycles=0, user_differences=0)
    _print_claims(_compared(config, job, _CLAIMED))


def warm_start(job: Job) -> None:
    config = logs.kuairand(job.data, job.folder)
    _print(daily.warm_against_cold(config, date(2022, 4, 28), _KUAIRAND_TEST_DAY, job.seeds))


def churn(job: Job) -> None:
    _print(
        daily.work_by_day(
            logs.simulated(job.folder / "churn", users=400, days=30, churn=0.05), (15, 30)
        )
    )


TABLES = {
    table.__name__.replace("_", "-"): table
    for table in (
        kuairand,
        ranklens,
        movielens,
        smooth,
        threshold,
        nothing_planted,
        warm_start,
        churn,
    )
}

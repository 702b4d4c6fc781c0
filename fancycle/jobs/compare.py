"""Several models and seeds on one split, with features built once. Nothing is pushed."""

import datetime as dt
import gc
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fancycle.core.clock import day_of
from fancycle.core.config import Config
from fancycle.core.config.training import TrainingConfig
from fancycle.core.errors import InputError
from fancycle.core.progress import say
from fancycle.core.quiet import load_tensorflow
from fancycle.core.workspace import Workspace
from fancycle.features.build import build_features
from fancycle.features.manifest import Features
from fancycle.features.split import make_split
from fancycle.ingest.ingest import ingest
from fancycle.jobs.compare_page import write_comparison
from fancycle.jobs.compare_result import Comparison, read_rows
from fancycle.models import metrics
from fancycle.models.catalogue import MODELS, create_network, source_of
from fancycle.models.comparison import standings
from fancycle.models.training import train, use_backend

MOST_SEEDS = 100


def compare_models(
    config: Config,
    models: Sequence[str],
    seeds: int = 3,
    day: dt.date | None = None,
    baseline: str | None = None,
    out: Path | None = None,
) -> Comparison:
    """Cold starts on the days before `day`, judged on it. Seeds count up from `training.seed`."""
    entrants = _entrants(config.training, models)
    baseline = _baseline(list(entrants), baseline)
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"--seeds is {seeds}. Choose from 1 to {MOST_SEEDS}.")
    log = ingest(config, day or _last_ended_day(config))
    day = day or log.days[-1].day
    make_split(config, log, day)  # Fails before the slow imports.
    workspace = Workspace.open(config.workspace)
    out = out or workspace / "comparison"
    out.mkdir(parents=True, exist_ok=True)

    use_backend(config.training.backend)
    load_tensorflow()
    for settings in entrants.values():
        create_network(settings)  # A wrong class must not wait for the others' training.
    say("Building features.")
    features = build_features(config, log, day, with_test=True)
    os.utime(workspace / features.path)  # A run beside this one clears away what lies unused.
    rows = read_rows(workspace, features)
    if rows.clicked.all() or not rows.clicked.any():
        raise InputError(
            f"The impressions to judge on ({day}) need both clicks and skips. Choose another "
            "--date, or set data.positives_only if the log holds only clicks."
        )

    scores = {name: np.empty((seeds, len(rows.clicked)), np.float32) for name in entrants}
    seconds = dict.fromkeys(entrants, 0.0)
    for name, settings in entrants.items():
        for number in range(seeds):
            seeded = settings.model_copy(update={"seed": (settings.seed + number) % 2**32})
            scores[name][number], taken = _train_and_score(workspace, features, seeded)
            seconds[name] += taken / seeds
            auc = metrics.auc(rows.clicked, scores[name][number])
            say(f"{name}, seed {number + 1} of {seeds}: AUC {auc:.4f}, trained in {taken:.0f} s.")
    found = standings(rows, scores, seconds, baseline)
    comparison = Comparison(
        found, scores, rows, out.absolute() / "compare.html", config, log, features
    )
    write_comparison(comparison)
    return comparison


def _entrants(base: TrainingConfig, models: Sequence[str]) -> dict[str, TrainingConfig]:
    """All share `[training]`. The config's own name for its `network` may be among them."""
    given = [name.strip() for name in models if name.strip()]
    entrants = {}
    for name in (each for one in given for each in (MODELS if one == "all" else [one])):
        own = base.network if name == base.model and name not in MODELS else None
        network = name if ":" in name else own
        entrants[name] = base.model_copy(update={"model": name, "network": network})
        source_of(entrants[name])
    if not entrants:
        raise InputError("--models names no model. Give some, such as fan,din.")
    return entrants


def _baseline(names: list[str], chosen: str | None) -> str:
    if chosen and chosen not in names:
        raise InputError(f"The baseline {chosen!r} is not compared. Add it to --models.")
    return chosen or ("din" if "din" in names else names[0])


def _last_ended_day(config: Config) -> dt.date | None:
    now = int(dt.datetime.now(dt.UTC).timestamp() * 1000)
    return day_of(now, config.data.timezone) - dt.timedelta(1) if config.split.by == "day" else None


def _train_and_score(
    workspace: Workspace, features: Features, settings: TrainingConfig
) -> tuple[np.ndarray, float]:
    """Trains in a scratch workspace that borrows the features, so that no weights stay behind."""
    from fancycle.models.prediction import predict_part

    with workspace.scratch() as folder:
        (folder / "features").symlink_to(workspace / "features")
        trained = train(Workspace(folder), features, settings)
        gc.collect()  # Graphs and variables lie in cycles, and each may hold large tables.
        return predict_part(Workspace(folder), trained, features.parts["test"]), trained.seconds

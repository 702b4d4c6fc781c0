"""An A/B test in which simulated users, who tire of categories, talk to the real Ranker."""

import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np

from fancycle.core.config import Config
from fancycle.core.config.ab import AbConfig, Arm
from fancycle.core.config.serving import ServingConfig
from fancycle.core.errors import FancycleError, InputError
from fancycle.core.progress import advance
from fancycle.core.workspace import Workspace
from fancycle.experiments.population import Population, turns
from fancycle.experiments.report import Report, write_report
from fancycle.experiments.simulator import Simulation, names, replay
from fancycle.ingest.ingest import RECORDED, ingest
from fancycle.serving.client import RankerClient, Ranking
from fancycle.serving.registry import live
from fancycle.serving.service import running

CANDIDATES_PER_PLACE = 4


def closed_loop(
    config: Config,
    settings: Simulation,
    out: Path,
    days: int = 3,
    users: int | None = None,
    models: tuple[str, str] = ("din", "fancycle"),
) -> Report:
    """Play the `days` after a simulated log with its first `users`, and report in `out`.

    The workspace must hold live versions of `models` (the control first), trained on that log.
    The loop runs on a copy of it, so nothing that it records reaches later training; the Ranker's
    log is kept in `out/recorded`.
    """
    workspace = Workspace.open(config.workspace, create=False)
    for model in models:
        if not live(workspace, model):
            raise InputError(
                f"{workspace.root} has no live {model}. Run `fancycle run --model {model}` first."
            )
    ab = AbConfig(
        arms={model: Arm(model=model) for model in models},
        control=models[0],
        start=settings.start + timedelta(settings.days),
        horizon_days=days,
        simulated=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(workspace.root, Path(scratch, "workspace")))
        shutil.rmtree(copy / RECORDED, ignore_errors=True)
        config = config.model_copy(update={"workspace": copy, "ab": ab, "serving": ServingConfig()})
        population, visitors = replay(settings), np.arange(settings.users)[:users]
        with running(config) as service, RankerClient(service.address, timeout=60) as ranker:
            for day in range(days):
                _play_day(ranker, population, visitors, settings.days + day)
                advance("Simulated users browse", day + 1, days)
        report = write_report(config, ingest(config), out)
        shutil.rmtree(out / RECORDED, ignore_errors=True)
        shutil.copytree(copy / RECORDED, out / RECORDED)
    return report


def _play_day(ranker: RankerClient, population: Population, users: np.ndarray, day: int) -> None:
    settings = population.settings
    random = np.random.default_rng([settings.seed, 3, day])
    population.replace_items(random)
    item_ids = np.array(names("item", population.item_in).to_pylist())
    slot_of = {item: slot for slot, item in enumerate(item_ids.tolist())}
    category_ids = names("category", population.category_of).to_pylist()
    count = min(CANDIDATES_PER_PLACE * settings.slate, settings.items // 2)

    def rank(user_id: str, time: int, slots: np.ndarray) -> Ranking:
        categories = {str(item_ids[slot]): category_ids[slot] for slot in slots}
        ranking = ranker.rank(user_id, categories, timestamp=time, categories=categories)
        if ranking.fallback:  # The report would compare click-rate order with itself.
            raise FancycleError(f"No model ranked for {ranking.arm}: {ranking.fallback_reason}")
        return ranking

    visitors, times = population.visits(users, day, random)
    for rows in turns(visitors):
        candidates = population.retrieve(visitors[rows], count, random)
        user_ids = names("user", visitors[rows]).to_pylist()
        rankings = list(map(rank, user_ids, times[rows].tolist(), candidates))
        slates = np.array(
            [[slot_of[item.item_id] for item in r.items[: settings.slate]] for r in rankings]
        )
        _, clicks = population.browse(visitors[rows], times[rows], slates, random)
        for ranking, shown, clicked in zip(rankings, item_ids[slates], clicks, strict=True):
            ranker.record(ranking, shown.tolist(), shown[clicked].tolist())

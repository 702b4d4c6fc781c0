"""LightGBM, given features that were written with the simulator's planted effects in view."""

import math
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from fancycle.core.clock import HOUR
from fancycle.features.split import Split

ROOT = Path(__file__).parents[2]
_KEYS = ["request_id", "item_id"]


@dataclass
class _Tally:
    shown: int = 0
    skips: float = 0.0
    last_shown: float = 0.0
    clicks: list[float] = field(default_factory=list)

    def rate(self) -> list[float]:
        return [self.shown, (len(self.clicks) + 1) / (self.shown + 5)]

    def fading_skips(self, now: float) -> float:
        return self.skips * 0.5 ** ((now - self.last_shown) / 48)

    def timing(self, now: float) -> list[float]:
        ages = now - np.array(self.clicks[::-1])
        waves, due = np.cos(2 * np.pi * ages / 24), (ages + 3) % 24 < 6
        latest = [*ages[:3], math.nan, math.nan, math.nan][:3]
        echo = (waves * 0.5 ** (ages / 96))[:3].sum()
        recurs = (due & (ages > 12) & (ages < 84))[:3].any()
        return [
            *latest,
            *np.mod(latest, 24),
            waves.sum(),
            due.sum(),
            due.sum() / (len(due) + 1),
            echo,
            recurs,
        ]


def _features(log: pd.DataFrame) -> pd.DataFrame:
    tallies: defaultdict[object, _Tally] = defaultdict(_Tally)
    rows = []
    for _, group in groupby(log.itertuples(), key=lambda row: row.request_id):
        slate = list(group)
        now = slate[0].timestamp / HOUR
        for row in slate:
            pair = tallies[row.user_id, row.category_id]
            rates = [x for key in (row.user_id, row.item_id) for x in tallies[key].rate()]
            rows.append([now % 24, pair.fading_skips(now), *pair.rate(), *rates, *pair.timing(now)])
        for row in sorted(slate, key=lambda row: row.clicked):
            for key in (row.user_id, row.item_id, (row.user_id, row.category_id)):
                tally = tallies[key]
                tally.skips = 0 if row.clicked else tally.fading_skips(now) + 1
                tally.shown, tally.last_shown = tally.shown + 1, now
                if row.clicked and tally.clicks[-1:] != [now]:
                    tally.clicks.append(now)
    features = pd.DataFrame(rows, dtype=float).add_prefix("feature_")
    return features.assign(category=log.category_id.factorize()[0], clicked=log.clicked)


def lightgbm_scores(
    logs: Path, split: Split, judged: pd.DataFrame, seeds: int, folder: Path
) -> np.ndarray:
    """`[seeds, impressions]`, in the order of `judged`. It refits on validation, as we do."""
    log = pd.read_parquet(logs).sort_values(["timestamp", "request_id"], ignore_index=True)
    features, files = _features(log), []
    for part in (split.train, split.valid, split.test):
        inside = log.timestamp.between(part.start, part.end, inclusive="left")
        files.append(folder / f"{part.start}.parquet")
        features[inside].to_parquet(files[-1], index=False)
    order = judged[_KEYS].merge(log[inside][_KEYS].reset_index(drop=True).reset_index())["index"]
    command = [
        ROOT / ".venv-peers/bin/python",
        "-m",
        "benchmarks.peers.trees",
        *files,
        folder / "trees.npy",
    ]
    scores = []
    for seed in range(seeds):
        flags = ["--categorical", "category", "--refit", "--seed", str(seed)]
        subprocess.run([*command, *flags], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        scores.append(np.load(folder / "trees.npy")[order])
    return np.array(scores)

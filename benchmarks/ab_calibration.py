"""False positives and coverage of the A/B tests, over random splits of a real log's users."""

import argparse
import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from tea_tasting.aggr import Aggregates

from fancycle.core.config import Config, load_config
from fancycle.core.config.ab import METRICS
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.experiments.aggregation import COUNTS, per_user, with_earlier
from fancycle.experiments.inference import MEASURES, for_daily_looks, measure_lift
from fancycle.experiments.results import Lift
from fancycle.experiments.window import expected_users
from fancycle.ingest.ingest import ingest
from fancycle.ingest.log import Day, Log

ALPHA = 0.05
EARLIER_DAYS = 6
KEPT = 0.9  # The planted effect keeps each click and each category with this probability.
BATCH = 250
# The sequence's boundary is never below 3.03, so looks under this are not worth testing.
WORTH_TESTING = 2.8

CHECKS = {
    "raw": "False positives, one look",
    "cuped": "False positives, one look with CUPED",
    "sequence": "False positives, daily looks with the confidence sequence",
    "peeking": "False positives, daily looks without it",
    "raw coverage": "Intervals that cover a planted lift",
    "cuped coverage": "The same with CUPED",
}

Columns = dict[str, np.ndarray]


class Users:
    """One row for each of the log's users, with zeros for those not seen in the window."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.names = columns, sorted(columns)
        self.pairs = list(combinations_with_replacement(self.names, 2))
        products = [columns[a] * columns[b] for a, b in self.pairs]
        terms = [columns["impressions"] > 0, *(columns[name] for name in self.names), *products]
        self.terms = np.column_stack(terms).astype(float)

    def moments(self, members: np.ndarray) -> Aggregates:
        """Moments whose fields are arrays, with an entry for each row of `members`."""
        count, *sums = (members @ self.terms).T
        means = {name: total / count for name, total in zip(self.names, sums, strict=False)}
        covariances = {
            (a, b): (total - count * means[a] * means[b]) / (count - 1)
            for (a, b), total in zip(self.pairs, sums[len(self.names) :], strict=True)
        }
        return Aggregates(count, means, {a: covariances[a, a] for a in self.names}, covariances)


def read_users(workspace: Workspace, log: Log, days: Sequence[Day], past: Sequence[Day]) -> Users:
    """The report's own per-user rows."""
    present = per_user(log.impressions(workspace, days), "user_id")
    rows = with_earlier(present, log.impressions(workspace, past) if past else None)
    names = [*COUNTS, *(f"earlier_{name}" for name in COUNTS if past)]
    with connect(workspace) as connection:
        query = f"""
            SELECT {", ".join(f"coalesce({name}, 0) AS {name}" for name in names)}
            FROM {log.user_table(workspace, log.days)} LEFT JOIN {rows} USING (user_id)
            ORDER BY user_id"""
        return Users(dict(connection.execute(query).fetchnumpy()))


def one(moments: Aggregates, split: int) -> Aggregates:
    fields = (moments.mean_, moments.var_, moments.cov_)
    picked = ({key: float(values[split]) for key, values in f.items()} for f in fields)
    return Aggregates(int(moments.count()[split]), *picked)


def lifts(control: Aggregates, arm: Aggregates, cuped: bool) -> Iterator[tuple[str, Lift]]:
    for split in range(len(control.count())):
        pair = one(control, split), one(arm, split)
        for metric in METRICS:
            yield metric, measure_lift(metric, *pair, ALPHA, cuped)


def daily_rejections(looks: Sequence[Users], treated: np.ndarray) -> Counter:
    """Splits that any look rejects, with the confidence sequence and without."""
    planned = expected_users(int(looks[0].terms[:, 0].sum()), len(looks))
    rejected = set()
    for users in looks:
        control, arm = users.moments(1 - treated), users.moments(treated)
        for metric in METRICS:
            measure = MEASURES[metric]
            variance = sum(side.ratio_var(*measure) / side.count() for side in (control, arm))
            z = abs(measure.value(arm) - measure.value(control)) / np.sqrt(variance)
            rejected |= {("peeking", metric, split) for split in np.flatnonzero(z > 1.96)}
            for split in np.flatnonzero(z > WORTH_TESTING):
                pair = one(control, split), one(arm, split)
                seen = sum(side.count() for side in pair)
                lift = for_daily_looks(measure_lift(metric, *pair, ALPHA), seen, planned, ALPHA)
                if lift.p_value < ALPHA:
                    rejected.add(("sequence", metric, split))
    return Counter((check, metric) for check, metric, _ in rejected)


def plant(users: Users, random: np.random.Generator) -> tuple[Users, dict[str, float]]:
    """What each user would do if treated, and the lifts if everyone were."""
    thinned = ("clicks", "categories_shown", "categories_clicked")
    treated = Users(users.columns | {c: random.binomial(users.columns[c], KEPT) for c in thinned})
    everyone = np.ones((1, len(users.terms)))
    before, after = (one(side.moments(everyone), 0) for side in (users, treated))
    return treated, {m: MEASURES[m].value(after) / MEASURES[m].value(before) - 1 for m in METRICS}


def calibrate(config: Config, splits: int, seed: int = 0) -> dict[tuple[str, str], float]:
    """The share of splits, by check and metric, that reject or (for `coverage`) cover."""
    log, workspace = ingest(config), Workspace.open(config.workspace)
    looks = [read_users(workspace, log, log.days[: n + 1], ()) for n in range(len(log.days))]
    late = read_users(workspace, log, log.days[EARLIER_DAYS:], log.days[:EARLIER_DAYS])
    random = np.random.default_rng(seed)
    planted, truth = plant(looks[-1], random)
    planted_late, truth_late = plant(late, random)

    counts: Counter = Counter()
    for first in range(0, splits, BATCH):
        treated = random.integers(2, size=(min(BATCH, splits - first), len(late.terms))) * 1.0
        counts += daily_rejections(looks, treated)
        for name, users, changed, true in (
            ("raw", looks[-1], planted, truth),
            ("cuped", late, planted_late, truth_late),
        ):
            control, cuped = users.moments(1 - treated), name == "cuped"
            for metric, lift in lifts(control, users.moments(treated), cuped):
                counts[name, metric] += lift.p_value < ALPHA
            for metric, lift in lifts(control, changed.moments(treated), cuped):
                counts[f"{name} coverage", metric] += lift.ci_low <= true[metric] <= lift.ci_high
    return {(check, m): counts[check, m] / splits for check in CHECKS for m in METRICS}


def kuairand(folder: Path, workspace: Path) -> Config:
    files = {"data.logs": "log_standard.csv.gz", "data.items": "video_features_basic.csv.gz"}
    flags = {key: str(folder / name) for key, name in files.items()}
    example = Path(__file__).parents[1] / "examples" / "kuairand.toml"
    return load_config(example, flags | {"workspace": workspace, "features.user": []})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kuairand", type=Path, help="the folder with KuaiRand-Pure's files")
    parser.add_argument("--splits", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as workspace:
        rates = calibrate(kuairand(options.kuairand, Path(workspace)), options.splits, options.seed)
    print(f"| | {' | '.join(METRICS)} |\n|---|{'---|' * len(METRICS)}")
    for check, title in CHECKS.items():
        print(f"| {title} | {' | '.join(f'{rates[check, m]:.2%}' for m in METRICS)} |")
    error = math.sqrt(ALPHA * (1 - ALPHA) / options.splits)
    print(
        f"\n{options.splits:,} splits; a rate near 5% or 95% has a standard error of {error:.2%}."
    )


if __name__ == "__main__":
    main()

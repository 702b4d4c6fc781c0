"""What a comparison found, down to each impression's score."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from fancycle.core.config import Config
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.experiments.simulator import is_simulated
from fancycle.features.manifest import Features
from fancycle.features.records import read_requests
from fancycle.features.requests import RequestShard
from fancycle.features.sharding import shard_rows
from fancycle.ingest.log import Log
from fancycle.models.comparison import CONFIDENCE, Gain, Rows, Standing, gain
from fancycle.models.report.page import figure


@dataclass(frozen=True)
class Comparison:
    """`scores` are `[seeds, impressions]`, in the order of `rows` and of `impressions()`."""

    models: dict[str, Standing]
    scores: dict[str, np.ndarray] = field(repr=False)
    rows: Rows = field(repr=False)
    page: Path
    config: Config = field(repr=False)
    log: Log = field(repr=False)
    features: Features = field(repr=False)

    @property
    def baseline(self) -> str:
        return next(iter(self.models.values())).baseline

    @property
    def seeds(self) -> int:
        return len(self.scores[self.baseline])

    def gain(self, model: str, over: str | np.ndarray, metric: str = "auc") -> Gain:
        """`model`'s "auc" or "gauc" minus that of another model, or of scores from elsewhere."""
        other = self.scores[over] if isinstance(over, str) else over
        return gain(self.rows, self.scores[model], other, metric)

    def impressions(self) -> pa.Table:
        """The scored rows with their ids. Shards hold none, so this reads the log again."""
        workspace, split = Workspace.open(self.config.workspace), self.features.split
        parts = {"train": split.train, "valid": split.valid, "test": split.test}
        tables = []
        with workspace.scratch() as scratch:
            with connect(workspace) as database:
                sharded = shard_rows(database, self.config, self.log, parts, scratch / "rows")
            for shard in self.features.parts["test"]:
                number = int(Path(shard.path).stem.removeprefix("test-"))
                tables += _named(RequestShard(sharded.folders[number], self.config.features))
        return pa.concat_tables(tables)

    @property
    def table(self) -> list[list[str]]:
        """A header, then a row for each model, best AUC first."""
        rows = [["Model", "AUC", "GAUC", "Request AUC", "Log loss", "RelaImpr", "AUC gain"]]
        for name, found in self.ranked.items():
            spread = f" ± {found.spread.auc:.4f}" if self.seeds > 1 else ""
            rows.append(
                [
                    name,
                    figure(found.auc) + spread,
                    *map(figure, (found.gauc, found.request_auc, found.log_loss)),
                    figure(found.rela_impr, "+.1%"),
                    str(found.auc_gain or "baseline"),
                ]
            )
        return rows

    @property
    def ranked(self) -> dict[str, Standing]:
        return dict(sorted(self.models.items(), key=lambda entry: -entry[1].auc))

    @property
    def method(self) -> str:
        judged = {
            "day": f"on {self.features.day}",
            "time": f"on the last {self.config.split.holdout:.0%} of the log",
            "last-item": "on each user's last item",
        }[self.config.split.by]
        seeds = (
            f"Figures are means over {self.seeds} seeds, ± their standard deviation, and intervals "
            "cover the choice of both users and seeds."
            if self.seeds > 1
            else "With one seed, intervals cover the choice of users but not the luck of training."
        )
        users = "simulated users" if is_simulated(self.config.data.logs) else "users"
        return (
            f"Judged {judged}: {len(self.rows.clicked):,} impressions of "
            f"{self.rows.user_codes.max() + 1:,} {users}. Gains are over {self.baseline}, with "
            f"{CONFIDENCE:.0%} intervals paired by user.\n{seeds}"
        )

    def __str__(self) -> str:
        table = self.table
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
        return "\n".join([*lines, "", self.method])


def read_rows(workspace: Workspace, features: Features) -> Rows:
    clicked, users, counts = [], [], []
    for shard in features.parts["test"]:
        data = read_requests(workspace / shard.path, ("clicked", "user_number"))
        clicked.append(data.lists["candidates"].columns["clicked"].astype(bool))
        counts.append(data.lists["candidates"].counts)
        users.append(data.fields["user_number"])
    sizes = np.concatenate(counts)
    return Rows(
        np.concatenate(clicked),
        np.concatenate(users).repeat(sizes),
        np.arange(len(sizes)).repeat(sizes),
    )


def _named(shard: RequestShard) -> list[pa.Table]:
    tables = []
    for chunk in shard.chunks("test"):
        candidates = chunk.lists["candidates"]
        fields = {name: chunk.fields[name].repeat(candidates.counts) for name in chunk.fields}
        columns = {
            "user_id": shard.words.take(fields["user_id"]),
            "request_id": shard.words.take(fields["request_id"]),
            "timestamp": fields["timestamp"],
            "item_id": shard.words.take(candidates.columns["item_id"]),
            "clicked": candidates.columns["clicked"],
        }
        tables.append(pa.table(columns))
    return tables

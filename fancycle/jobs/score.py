"""Scoring a day of the log with the live model."""

import datetime as dt
from pathlib import Path

import pyarrow.parquet as pq

from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.files import Manifest
from fancycle.core.quiet import load_tensorflow
from fancycle.core.workspace import Workspace
from fancycle.features.split import day_part
from fancycle.ingest.ingest import ingest
from fancycle.ingest.sources import find
from fancycle.models import metrics
from fancycle.serving.registry import Registry, Version, served_name


class Scored(Manifest):
    """`path` is the Parquet file. A metric is NaN where clicks and skips do not both occur."""

    path: Path
    date: dt.date
    model: str
    version: int
    trained_on_date: bool
    sampled_skips: bool
    impressions: int
    auc: float
    gauc: float
    log_loss: float

    def __str__(self) -> str:
        quality = f"AUC {self.auc:.4f}, GAUC {self.gauc:.4f}, log loss {self.log_loss:.4f}."
        lines = [
            f"Scored {self.impressions:,} impressions of {self.date} with {self.model} version "
            f"{self.version}, into {self.path}.",
            quality.replace("nan", "undefined"),
        ]
        if self.trained_on_date:
            lines.append(f"This model trained on {self.date}, so these figures flatter it.")
        if self.sampled_skips:
            lines.append("The log holds only clicks, so the rows that are not clicked are sampled.")
        return "\n".join(lines)


def score_day(config: Config, day: dt.date | None, out: Path, model: str | None = None) -> Scored:
    """`day` is by default the log's last. `model` is a served name."""
    _check_out(config, out)
    version = _live(config, model)
    log = ingest(config, day)
    day = day or log.days[-1].day
    part = day_part(log, day)

    load_tensorflow()
    from fancycle.serving.scoring import score_part

    score_part(version.path, config, log, part, out)
    rows = pq.read_table(out, columns=["user_id", "clicked", "score"], read_dictionary=["user_id"])
    users = rows["user_id"].combine_chunks().indices.to_numpy()
    clicked, scores = rows["clicked"].to_numpy(), rows["score"].to_numpy()
    return Scored(
        path=out.absolute(),
        date=day,
        model=version.model,
        version=version.version,
        trained_on_date=version.trained_until > part.start,
        sampled_skips=config.data.positives_only,
        impressions=len(rows),
        auc=metrics.auc(clicked, scores),
        gauc=metrics.grouped_auc(clicked, scores, users),
        log_loss=metrics.log_loss(clicked, scores),
    )


def _live(config: Config, name: str | None) -> Version:
    """The model that is named here or in the config, or else the one promoted last."""
    if not name and (config.registry.name or "model" in config.training.model_fields_set):
        name = served_name(config)
    workspace = Workspace.open(config.workspace, create=False)
    registry = Registry.read(workspace)
    if version := registry.live(name):
        return version
    if others := [other for other, model in registry.models.items() if model.live]:
        raise InputError(
            f"{workspace.root} has no live model {name!r}. "
            f"Choose from {', '.join(others)} with --model."
        )
    raise InputError(
        f"{workspace.root} has no live model. Push one with `fancycle run`, or check --workspace."
    )


def _check_out(config: Config, out: Path) -> None:
    if out.is_dir() or out.suffix.lower() not in ("", ".parquet"):
        raise InputError(
            f"Cannot write Parquet to {out}. Give --out a file such as scores.parquet."
        )
    data = config.data
    sources = find([*data.logs, *data.clicks, *filter(None, (data.items, data.users))])
    if out.resolve() in {Path(source.name).resolve() for source in sources}:
        raise InputError(f"{out} is one of the log's own files. Choose another --out.")

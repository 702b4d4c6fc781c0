"""The transform step: the features that a cold or a warm start trains on."""

import shutil
from datetime import date
from pathlib import Path

import numpy as np

from fancycle import __version__
from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.files import digest, staged_folder
from fancycle.core.sql import Connection, connect
from fancycle.core.workspace import Workspace
from fancycle.features.labels import LOOK_AHEAD
from fancycle.features.layout import BUCKETS_PER_FIELD, Layout
from fancycle.features.manifest import Features, Shard
from fancycle.features.sharding import select_parts, shard_rows, window
from fancycle.features.split import Part, Split, make_split
from fancycle.features.vocabulary import extend_vocabulary, id_columns
from fancycle.ingest.log import Log

_MANIFEST = "features.json"


def build_features(
    config: Config, log: Log, day: date, parent: Features | None = None, *, with_test: bool = False
) -> Features:
    """Everything before the gate, or only what `parent` has not seen. Equal inputs are built once.

    Comparisons ask for the part "test" too. It adds nothing to the vocabularies.
    """
    workspace = Workspace.open(config.workspace)
    split = make_split(config, log, day)
    cold_reason = _cold_reason(config, log, split, parent) if parent else None
    parent = None if cold_reason else parent
    parts = _warm_parts(split, parent) if parent else {"train": split.train, "valid": split.valid}
    parts |= {"test": split.test} if with_test else {}
    sources = (window(config, log, parts), log.items, log.users, config.data.positives_only)
    key = digest(__version__, sources, config.features, split, parts, parent and parent.path)
    path = f"features/{day}-{key}"
    if not (workspace / path / "shards").exists():
        shutil.rmtree(workspace / path, ignore_errors=True)  # Clean-ups leave the vocabularies.
        with staged_folder(workspace / path) as folder:
            _Builder(config, log, split, parts, parent, folder, path).build().write(
                folder / _MANIFEST
            )
    return Features.read(workspace / path / _MANIFEST).model_copy(
        update={"cold_reason": cold_reason}
    )


def _cold_reason(config: Config, log: Log, split: Split, parent: Features) -> str | None:
    before = parent.layout.settings
    if changed := [key for key, value in config.features if getattr(before, key) != value]:
        return f"the config changed [features] {', '.join(changed)}"
    if parent.layout.timezone != log.timezone:
        return "the config changed the time zone"
    if config.split.by != "day" or parent.split.test.role != "all":
        return "only a split by day has new days to add"
    if parent.split.test.start >= split.test.start:
        return "the last model has already trained on every day before this one"
    if not (Workspace.open(config.workspace) / parent.path).exists():
        return "the last model's vocabularies are gone"
    return None


def _warm_parts(split: Split, parent: Features) -> dict[str, Part]:
    new = Part(start=parent.split.test.start, end=split.test.start)
    matured = Part(start=parent.labelled_until, end=min(new.start, new.end - LOOK_AHEAD))
    return {"train": new} | ({"revisit": matured} if matured.start < matured.end else {})


class _Builder:
    """Fills `folder`, which will be renamed to the workspace's `path`."""

    def __init__(
        self,
        config: Config,
        log: Log,
        split: Split,
        parts: dict[str, Part],
        parent: Features | None,
        folder: Path,
        path: str,
    ) -> None:
        self.config, self.log, self.split, self.parts = config, log, split, parts
        self.parent, self.folder, self.path = parent, folder, path
        self.workspace = Workspace.open(config.workspace)

    def build(self) -> Features:
        # Labels must not look into the day that chooses the step count either.
        labels_until = self.parts["train"].end
        labelled = self.split.test.role == "all" and not self.config.data.positives_only
        with self.workspace.scratch() as scratch:
            with connect(self.workspace) as database:
                sharded = shard_rows(database, self.config, self.log, self.parts, scratch / "rows")
                layout, moved_rows = self._layout(database)
            self._transform(layout, sharded.folders, labels_until if labelled else 0)
        shards = {part: self._shards(part) for part in self.parts}
        for part in ("train", "valid", "test"):
            if shards.get(part) == ():
                raise InputError(
                    f"The split leaves no impressions for its part '{part}'. "
                    "Give more data, or choose another `by` under [split]."
                )
        return Features(
            path=self.path,
            split=self.split,
            layout=layout,
            parts=shards,
            labelled_until=labels_until - LOOK_AHEAD,
            warm=self.parent is not None,
            moved_rows=moved_rows,
            rows_read=sharded.rows_read,
            rows_transformed=sum(shard.impressions for part in shards.values() for shard in part),
        )

    def _layout(self, database: Connection) -> tuple[Layout, dict[str, str]]:
        settings, parent = self.config.features, self.parent
        # Counts include the look-back window, so an id that is shown once a day earns a row too.
        impressions = self.log.impressions(
            self.workspace, window(self.config, self.log, self.parts)
        )
        seen = {name: part for name, part in self.parts.items() if name != "test"}
        seen |= {"past": Part(start=0, end=self.parts["train"].start)}
        rows = f"(FROM {select_parts(impressions, seen)} WHERE part IS NOT NULL)"
        out = self.folder / "vocabularies"
        out.mkdir()
        inherited = self.workspace / parent.vocabularies if parent else None
        vocabularies = {
            name: extend_vocabulary(database, rows, name, settings, inherited, out)
            for name in id_columns(settings)
        }
        sizes = {name: vocabulary.rows for name, vocabulary in vocabularies.items()}
        moved = {
            name: f"{self.path}/vocabularies/{vocabulary.moved_rows.name}"
            for name, vocabulary in vocabularies.items()
            if vocabulary.moved_rows
        }
        if parent:
            return parent.layout.model_copy(update={"vocabularies": sizes}), moved
        [(click_rate,)] = database.sql(f"SELECT avg(clicked::INT) FROM {rows}").fetchall()
        return Layout(
            settings=settings,
            timezone=self.log.timezone,
            vocabularies=sizes,
            boundaries={
                a.column: _quantiles(database, rows, a.column)
                for a in settings.attributes
                if a.numeric
            },
            click_rate=min(max(click_rate or 0, 0.001), 0.9),
        ), moved

    def _transform(self, layout: Layout, shards: list[Path], labels_until: int) -> None:
        from fancycle.features.transform.graph import save_transform
        from fancycle.features.worker import Task, run_tasks

        transform = self.folder / "transform"
        save_transform(layout, self.folder / "vocabularies", transform)
        tasks = [
            Task(
                number=number,
                total=len(shards),
                rows=rows,
                parts=tuple(self.parts),
                settings=layout.settings,
                labels_until=labels_until,
                transform=transform,
                out=self.folder / "shards",
            )
            for number, rows in enumerate(shards)
        ]
        run_tasks(tasks, self.config.beam)

    def _shards(self, part: str) -> tuple[Shard, ...]:
        return tuple(
            Shard(
                path=f"{self.path}/shards/{labels.stem}.arrow",
                labels=f"{self.path}/shards/{labels.name}",
                impressions=len(np.load(labels, mmap_mode="r")),
            )
            for labels in sorted(self.folder.glob(f"shards/{part}-*.npy"))
        )


def _quantiles(database: Connection, rows: str, column: str) -> tuple[float, ...]:
    """Bucket boundaries, from a sample that is the same in every run."""
    shares = np.linspace(0, 1, BUCKETS_PER_FIELD - 1)[1:-1].tolist()
    [(boundaries,)] = database.sql(f"""
        SELECT quantile_disc(value, {shares}) FROM (
            SELECT {column} AS value FROM {rows} WHERE isfinite({column})
            ORDER BY hash(user_id, timestamp, item_id) LIMIT 100000)""").fetchall()
    return tuple(sorted(set(boundaries or [0.0])))

"""What is live, why, from which data and how old; and the recent runs."""

import datetime as dt
import textwrap
from collections.abc import Sequence
from pathlib import Path

from fancycle.components.record import RunRecord, recent_runs
from fancycle.core.files import Manifest
from fancycle.core.workspace import Workspace
from fancycle.models.verdict import Quality
from fancycle.serving.registry import Event, Registry, Version
from fancycle.serving.registry_lineage import Lineage

_RECENT = 10


class Live(Manifest):
    """A `stable` version. What comes from its lineage is None if that is lost."""

    model: str
    version: int
    date: dt.date
    path: Path
    age_days: int  # Since the day that it was gated on.
    since: dt.datetime
    why: str
    held: bool
    canary: int | None
    versions: tuple[int, ...]
    first_day: dt.date | None = None
    impressions: int | None = None
    parent: int | None = None
    cold_reason: str | None = None
    metrics: Quality | None = None
    report: Path | None = None


class Status(Manifest):
    """`live` is the model that was asked for, or else the one promoted last."""

    workspace: Path
    live: Live | None
    models: dict[str, Live]
    runs: tuple[RunRecord, ...]
    trail: tuple[Event, ...]


def read_status(workspace: Workspace, model: str | None = None) -> Status:
    registry = Registry.read(workspace)
    names = [model] if model else sorted(registry.models)
    models = {v.model: _describe(workspace, registry, v) for v in map(registry.live, names) if v}
    live = registry.live(model)
    runs = [run for run in recent_runs(workspace) if model in (None, run.model)]
    trail = [event for event in reversed(registry.trail) if model in (None, event.model)]
    return Status(
        workspace=workspace.root,
        live=models[live.model] if live else None,
        models=models,
        runs=tuple(runs[:_RECENT]),
        trail=tuple(trail[:_RECENT]),
    )


def status_text(status: Status) -> str:
    blocks = [_model_text(live) for live in status.models.values()]
    blocks = blocks or [f"No model is live in {status.workspace}. `fancycle run` trains one."]
    if status.runs:
        rows = [
            (_time(r.started), r.model or "A/B report", str(r.date or ""), r.outcome, _gist(r))
            for r in status.runs
        ]
        blocks.append("Recent runs (UTC)\n" + _table(rows))
    if changes := [e for e in status.trail if e.action not in ("register", "retire")]:
        moves = [
            (_time(e.time), e.action, f"{e.model} version {e.version}", e.by, e.reason)
            for e in changes
        ]
        blocks.append("Recent label moves (UTC)\n" + _table(moves))
    return "\n\n".join(blocks)


def _describe(workspace: Workspace, registry: Registry, version: Version) -> Live:
    model = registry.model(version.model)
    moves = (e for e in reversed(registry.trail) if e.action in ("push", "promote", "rollback"))
    move = next(event for event in moves if event.model == version.model)
    live = Live(
        model=version.model,
        version=version.version,
        date=version.date,
        path=version.path,
        age_days=(dt.date.today() - version.date).days,
        since=move.time,
        why=move.reason,
        held=model.held,
        canary=None if model.canary == model.stable else model.canary,
        versions=tuple(sorted(model.versions)),
    )
    if (lineage := Lineage.of(version.path)) is None:
        return live
    return live.model_copy(
        update={
            "first_day": min((day.day for day in lineage.data), default=None),
            "impressions": sum(day.rows for day in lineage.data),
            "parent": lineage.parent,
            "cold_reason": lineage.cold_reason,
            "metrics": lineage.verdict.quality,
            "report": lineage.report and workspace / lineage.report,
        }
    )


def _model_text(live: Live) -> str:
    age = f"{live.age_days:,} day{'' if live.age_days == 1 else 's'} old"
    rows = [("Why", f"{live.why} (since {_time(live.since)} UTC)")]
    if live.held:
        rows.append(("Held", "runs move no label until `fancycle promote`"))
    if live.metrics:
        start = f"warm, from version {live.parent}" if live.parent else f"cold: {live.cold_reason}"
        rows += [
            ("Data", f"{live.impressions:,} impressions, {live.first_day} to {live.date} ({age})"),
            ("Start", start),
            ("Gate", live.metrics.summary),
        ]
    else:
        rows.append(("Data", f"up to {live.date} ({age}); the version's lineage is lost"))
    if live.canary:
        rows.append(("Canary", f"version {live.canary}"))
    rows += [("Versions", ", ".join(map(str, live.versions))), ("Path", str(live.path))]
    if live.report:
        rows.append(("Report", str(live.report)))
    return f"{live.model} version {live.version} is live\n" + _table(rows)


def _gist(run: RunRecord) -> str:
    if run.version and run.verdict:
        return f"version {run.version}, AUC {run.verdict.quality.auc:.4f}"
    if run.outcome == "running":
        return next(reversed(run.seconds), "")
    lines = run.message.splitlines() or [""]
    reason = next((line[2:] for line in lines if line.startswith("- ")), lines[0])
    return textwrap.shorten(reason.split(". ")[0], 100, placeholder=" ...")


def _time(moment: dt.datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

"""A report for the terminal and for spreadsheets."""

import csv
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from fancycle.core.config.ab import METRICS
from fancycle.core.files import staged_file
from fancycle.experiments import wording
from fancycle.experiments.results import CategoryShift, Lift, Report

_FORMULA_STARTS = ("=", "+", "-", "@")


def summary(report: Report) -> str:
    design = report.design
    rows = [["Arm", "Users", "Metric", "Value", "Lift", "Interval", "Outcome"]]
    for name, arm in report.arms.items():
        for metric in METRICS:
            row = [name, f"{arm.users:,}"] if metric == METRICS[0] else ["", ""]
            row += [metric, wording.value(metric, getattr(arm, metric)), "", "", ""]
            if name != design.control:
                found = report.comparison(name, metric)
                outcome = "withheld" if report.verdict == "invalid" else found.outcome
                lift = found.deciding
                row[-3:] = wording.percent(lift.lift), wording.interval(lift), outcome
            rows.append(row)
    label = "Simulated users. " if report.simulated else ""
    paragraphs = (
        f"{label}Verdict: {report.verdict}. {report.reason}",
        f"{design.first_day} to {design.last_day}. {wording.method(design)}",
        *report.notes,
    )
    head, *foot = (textwrap.fill(wording.printable(text), 100) for text in paragraphs)
    return "\n".join([head, "", *wording.columns(rows), "", *foot])


def write_csv(report: Report, shifts: Sequence[CategoryShift], out: Path) -> None:
    """`report.csv` has a row per arm and metric; `categories.csv`, per arm and category."""
    fields = list(Lift.model_fields)
    header = ["arm", "metric", "users", "value", *fields]
    header += [f"{kind}_{field}" for kind in ("cuped", "daily") for field in fields]
    header += ["holm_p_value", "detectable", "outcome"]
    rows = []
    for name, arm in report.arms.items():
        for metric in METRICS:
            row = [name, metric, arm.users, getattr(arm, metric)]
            if name != report.design.control:
                found = report.comparison(name, metric)
                lifts = (found, found.cuped or Lift(), found.daily)
                row += [getattr(lift, field) for lift in lifts for field in fields]
                row += [found.holm_p_value, found.detectable]
                row += ["withheld" if report.verdict == "invalid" else found.outcome]
            rows.append(row + [None] * (len(header) - len(row)))
    _write_rows(out / "report.csv", header, rows)
    _write_rows(
        out / "categories.csv",
        ["arm", "category", "control_share", "share", "change"],
        ([s.arm, s.category, s.control_share, s.share, s.change] for s in shifts),
    )


def _write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with staged_file(path) as staging, staging.open("w", encoding="utf-8", newline="") as file:
        # Quoted, so that a spreadsheet set to split on semicolons cannot split a name.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell

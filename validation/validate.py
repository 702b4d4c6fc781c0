"""Check the log's new days against its contract, and against the days before them."""

from collections import Counter
from datetime import date, timedelta

from fancycle.core.config import Config
from fancycle.core.files import digest
from fancycle.core.pages import write_page
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.ingest.log import Log
from fancycle.validation import measures
from fancycle.validation.checks import Bounds, Check, contract_checks, drift_checks
from fancycle.validation.manifest import Validation
from fancycle.validation.measures import Measures
from fancycle.validation.profiles import WEEK, Profile, add_mix, profile
from fancycle.validation.suites import EXPECTATION, Verdict, run_suite

_DAYS_NAMED = 3
_DAYS_SHOWN = 60


def validate(
    config: Config, log: Log, day: date, since: date | None = None, override: str | None = None
) -> Validation:
    """Check the days from `since` (by default, the first) to `day`, and write the report.

    `override` is the reason to accept unusual days. It cannot excuse a broken contract, or an
    empty `day`. A log that is not split by day is judged as a whole, and may have gaps.
    """
    workspace = Workspace.open(config.workspace)
    override = (override or "").strip() or None
    suites = {"Log contract": contract_checks(config)}
    if config.split.by == "day":
        suites["Drift"] = drift_checks(config)
        table = _daily(workspace, log, min(since or date.min, day), day)
    else:
        table = _whole(workspace, log, day)
    verdicts = {name: run_suite(name, checks, table) for name, checks in suites.items()}
    blockers, warnings = [], []
    for verdict in (verdict for suite in verdicts.values() for verdict in suite):
        check, blocked = verdict.check, verdict.blocked
        excusable = check.overridable and not (check.column == "rows" and [*table][-1] in blocked)
        if blocked and excusable and override:
            warnings.append(f"{_finding(check, check.block, blocked)} Overridden: {override}")
        elif blocked:
            way_out = ' If the data is right, run with --override "the reason".' * excusable
            blockers.append(f"{_finding(check, check.block, blocked)} {check.advice}{way_out}")
        if check.warn and (mild := {p: v for p, v in verdict.warned.items() if p not in blocked}):
            warnings.append(_finding(check, check.warn, mild))
    key = digest(table, blockers, warnings, config.validation, override)
    validation = Validation(
        report=f"reports/validation/{day}-{key}.html",
        blockers=tuple(blockers),
        warnings=tuple(warnings),
        override=override,
    )
    _write_report(workspace, validation, log, day, table, verdicts)
    return validation


def _daily(workspace: Workspace, log: Log, since: date, day: date) -> dict[str, Measures]:
    first = log.days[0].day if log.days else day
    since = min(max(since, first), day)
    # The week before is the baseline, and the one before that tells which of its ids were known.
    days = log.between(since - timedelta(2 * WEEK), day)
    with connect(workspace, memory="1GB") as connection:
        profiles = profile(connection, workspace, log, days)
        if days:
            add_mix(connection, log.impressions(workspace, days), profiles)
    full = {other: found for other, found in profiles.items() if other != first}
    table = {}
    for checked in (since + timedelta(n) for n in range((day - since).days + 1)):
        counts = profiles.get(checked, Profile()).counts
        table[str(checked)] = measures.contract(counts, stub=first == checked != day)
        table[str(checked)] |= measures.drift(checked, full)
        if checked == first + timedelta(1) and checked in profiles:
            table[str(checked)] |= measures.shortfall(profiles[checked], profiles[first])
    return table


def _whole(workspace: Workspace, log: Log, day: date) -> dict[str, Measures]:
    with connect(workspace, memory="1GB") as connection:
        profiles = profile(connection, workspace, log, log.between(date.min, day))
    counts = sum((found.counts for found in profiles.values()), Counter[str]())
    return {f"the days to {day}": measures.contract(counts)}


def _finding(check: Check, bounds: Bounds, seen: dict[str, float]) -> str:
    named = [f"{check.show(value)} on {period}" for period, value in seen.items()][-_DAYS_NAMED:]
    more = f" (and {len(seen) - len(named):,} earlier days)" if len(seen) > len(named) else ""
    return (
        f"{check.title}: saw {', '.join(named)}{more}; expected {check.expected(bounds)} "
        f"({EXPECTATION} on {check.column})."
    )


def _write_report(
    workspace: Workspace,
    validation: Validation,
    log: Log,
    day: date,
    table: dict[str, Measures],
    verdicts: dict[str, list[Verdict]],
) -> None:
    flagged = {p for suite in verdicts.values() for v in suite for p in v.blocked | v.warned}
    shown = {*[*table][-_DAYS_SHOWN:], *sorted(flagged)[-_DAYS_SHOWN:]}
    write_page(
        workspace / validation.report,
        "fancycle.validation",
        "validation.html",
        validation=validation,
        log=log,
        day=day,
        table=table,
        shown=sorted(shown, reverse=True),
        suites=verdicts,
        expectation=EXPECTATION,
    )

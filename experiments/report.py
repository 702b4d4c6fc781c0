"""From a log with arms to a report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tea_tasting.aggr import Aggregates

from fancycle.core.config import Config
from fancycle.core.config.ab import METRICS, AbConfig
from fancycle.core.errors import InputError
from fancycle.core.sql import Connection, connect
from fancycle.core.workspace import Workspace
from fancycle.experiments import diagnostics
from fancycle.experiments.aggregation import MEMORY, moments, per_user, with_earlier
from fancycle.experiments.inference import MEASURES, check_sample_ratio, compare
from fancycle.experiments.page import write_html
from fancycle.experiments.results import ArmSummary, CategoryShift, Design, Report
from fancycle.experiments.simulator import is_simulated
from fancycle.experiments.summary import write_csv
from fancycle.experiments.verdict import decide
from fancycle.experiments.window import Window, check_arm_count, expected_users, find_window, today
from fancycle.ingest.log import Log

__all__ = ["Report", "analyse", "write_report"]


def write_report(config: Config, log: Log, out: Path, control: str | None = None) -> Report:
    """Write `report.html`, `report.json`, `report.csv` and `categories.csv` in `out`."""
    report, shifts = analyse(config, log, control)
    report.write(out / "report.json")
    write_csv(report, shifts, out)
    write_html(report, out / "report.html")
    return report


def analyse(
    config: Config, log: Log, control: str | None = None
) -> tuple[Report, Sequence[CategoryShift]]:
    """The report, and every category's change in exposure."""
    ab, workspace = config.ab, Workspace.open(config.workspace)
    with connect(workspace, MEMORY) as connection:
        window = find_window(connection, workspace, log, ab)
        rows = f"(FROM {log.impressions(workspace, window.days)} WHERE arm <> '')"
        earlier = log.impressions(workspace, window.earlier) if window.earlier else None
        in_several_arms = _create_users(connection, rows, earlier)
        if in_several_arms:
            rows = f"(FROM {rows} ANTI JOIN in_several_arms USING (user_id))"

        found = moments(connection, "users", ["arm"], cuped=True)
        arms = {name: users for (name,), users in found.items()}
        control = _check_arms(list(arms), control or ab.control or "control", in_several_arms)
        arms = {control: arms[control]} | arms
        design = _design(ab, log, window, arms, control)
        summaries = {name: _summarise(users) for name, users in arms.items()}
        comparisons = [c for metric in METRICS for c in compare(metric, arms, design)]
        weights = {name: arm.weight for name, arm in ab.arms.items()} or dict.fromkeys(arms, 1.0)
        srm = check_sample_ratio({name: users.count() for name, users in arms.items()}, weights)
        verdict, reason = decide(design, summaries, comparisons, srm, in_several_arms)

        impressions = sum(summary.impressions for summary in summaries.values())
        shifts = diagnostics.category_shifts(connection, rows, control)
        return Report(
            verdict=verdict,
            reason=reason,
            simulated=ab.simulated or is_simulated(config.data.logs),
            notes=tuple(_notes(log, window, impressions, in_several_arms)),
            design=design,
            arms=summaries,
            comparisons=tuple(sorted(comparisons, key=lambda comparison: comparison.arm)),
            srm=srm,
            users_in_several_arms=in_several_arms,
            segments=diagnostics.segments(connection, design),
            diversity=diagnostics.diversity(connection, arms, shifts, design),
            curves=diagnostics.curves(
                connection, rows, min(1, ab.curve_impressions / impressions), design
            ),
        ), shifts


def _create_users(connection: Connection, rows: str, earlier: str | None) -> int:
    """Create the tables `users` and `in_several_arms`, and return the size of the second."""
    connection.execute(
        f"""
        CREATE TABLE users AS FROM {with_earlier(per_user(rows, "user_id, arm"), earlier)};
        CREATE TABLE in_several_arms AS SELECT user_id FROM users GROUP BY 1 HAVING count(*) > 1;
        DELETE FROM users WHERE user_id IN (FROM in_several_arms)
        """
    )
    return connection.execute("SELECT count(*) FROM in_several_arms").fetchall()[0][0]


def _check_arms(names: Sequence[str], control: str, in_several_arms: int) -> str:
    check_arm_count(len(names))
    if in_several_arms and (len(names) < 2 or control not in names):
        raise InputError(
            f"After leaving out the {in_several_arms:,} users seen in more than one arm, the log "
            f"has the arms {names}, and a report needs {control!r} and another. Assign arms by "
            "user id, or set --start to a day after the assignment last changed."
        )
    if len(names) < 2:
        raise InputError(
            f"The log has only one arm, {names[0]!r}, and a report needs two or more. "
            "Add the other arms' impressions to --logs, or a second arm to [ab.arms]."
        )
    if control not in names:
        raise InputError(
            f"The log has no arm named {control!r}. Its arms are {', '.join(map(repr, names))}; "
            "choose the control with --control."
        )
    return control


def _design(
    ab: AbConfig, log: Log, window: Window, arms: Mapping[str, Aggregates], control: str
) -> Design:
    has_history = all(users.mean("earlier_impressions") for users in arms.values())
    guess = expected_users(window.first_day_users, window.horizon_days)
    return Design(
        control=control,
        primary=ab.primary,
        guardrails=tuple(metric for metric in ab.guardrails if metric != ab.primary),
        alpha=ab.alpha,
        power=ab.power,
        first_day=window.days[0].day,
        last_day=window.days[-1].day,
        timezone=log.timezone,
        horizon_days=window.horizon_days,
        stage=window.stage,
        planned_users=ab.planned_users or guess,
        earlier_days=len(window.earlier) if has_history else 0,
    )


def _summarise(users: Aggregates) -> ArmSummary:
    return ArmSummary(
        users=users.count(),
        impressions=round(users.count() * users.mean("impressions")),
        clicks=round(users.count() * users.mean("clicks")),
        **{name: measure.value(users) for name, measure in MEASURES.items()},
    )


def _notes(log: Log, window: Window, impressions: int, in_several_arms: int) -> Iterator[str]:
    if in_several_arms:
        yield f"Users seen in more than one arm, and left out: {in_several_arms:,}."
    if unused := sum(day.rows for day in window.days) - impressions:
        yield f"Impressions left out, as they do not belong to exactly one arm: {unused:,}."
    if window.left_out:
        yield f"Days after the horizon, and left out: {window.left_out}."
    if window.stage == "past horizon":
        yield (
            f"The log runs past the default horizon of {window.horizon_days} days, so the wider "
            "intervals for daily looks decide. Set ab.horizon_days to the length you planned."
        )
    if window.days[-1].day == today(log):
        yield "The last day has not ended."
    if (window.days[-1].day - window.days[0].day).days < 6:
        yield "Less than a week is covered, so weekday patterns and novelty may colour the lifts."

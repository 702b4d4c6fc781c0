"""The report as one HTML page."""

from collections.abc import Sequence
from pathlib import Path

from fancycle.core.config.ab import METRICS
from fancycle.core.pages import write_page
from fancycle.experiments import plots, wording
from fancycle.experiments.diagnostics import ENTROPY_STEP
from fancycle.experiments.results import Report, SliceLift
from fancycle.experiments.verdict import MIN_USERS

MEANINGS = {
    "PCTR": "clicks per impression",
    "IPV": "clicks per user",
    "LCEN": "categories shown per user",
    "LCCN": "categories clicked per user",
}


def write_html(report: Report, path: Path) -> None:
    curves, diversity = report.curves, report.diversity
    images = {
        "intervals": plots.intervals(report),
        "days": plots.over_days(report, _steady(curves.by_day), "Day"),
        "tenure": plots.over_days(
            report, _steady(curves.by_days_since_first_exposure), "Days since first exposure"
        ),
        "categories": plots.distribution(
            report, diversity.categories_per_user, 1, "Categories shown to a user"
        ),
        "entropy": plots.distribution(
            report, diversity.entropy_per_user, ENTROPY_STEP, "A user's category entropy, in bits"
        ),
        "skips": plots.by_skips(report),
    }
    write_page(
        path,
        "fancycle.experiments",
        "report.html",
        report=report,
        design=report.design,
        metrics=METRICS,
        meanings=MEANINGS,
        colours=plots.arm_colours(report),
        images=images,
        min_users=MIN_USERS,
        say=wording,
    )


def _steady(lifts: Sequence[SliceLift]) -> list[SliceLift]:
    """One day with a handful of users would set the scale for all the others."""
    return [lift for lift in lifts if lift.users >= MIN_USERS]

"""The page's plots. Arms appear in them only as colours, which the page explains."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from fancycle.core.config.ab import METRICS
from fancycle.core.pages import image_source, plot
from fancycle.experiments.diagnostics import SKIP_BINS
from fancycle.experiments.results import Lift, Report, SliceLift

CONTROL_COLOUR = "#939cab"
MIN_SKIP_IMPRESSIONS = 30
_LIFT_TICKS = FuncFormatter(
    lambda lift, _: f"{round(100 * lift, 6):+g}%" if abs(lift) > 1e-9 else "0"
)


def arm_colours(report: Report) -> dict[str, str]:
    palette = colormaps["tab20"]
    shades = (colors.to_hex(palette(i)) for i in [*range(0, 20, 2), *range(1, 20, 2)])
    return {a: CONTROL_COLOUR if a == report.design.control else next(shades) for a in report.arms}


def intervals(report: Report) -> str:
    """A dot for each lift, a thick line for one look and a thin line for daily looks."""
    arms = [arm for arm in report.arms if arm != report.design.control]
    colour = arm_colours(report)
    with plot(height=1.8 + 0.7 * len(arms)) as figure:
        axes = figure.subplots()
        for found in report.comparisons:
            row = METRICS.index(found.metric) + 0.7 * (
                (arms.index(found.arm) + 0.5) / len(arms) - 0.5
            )
            for lift, width in ((found.daily, 1.2), (found.cuped or found, 5)):
                _, low, high = _numbers([lift])[0]
                axes.hlines(row, low, high, colour[found.arm], linewidth=width)
            axes.plot(_numbers([found.daily])[0, 0], row, "o", color=colour[found.arm], mfc="white")
        axes.axvline(0, color=CONTROL_COLOUR, linewidth=0.8)
        axes.set_yticks(range(len(METRICS)), METRICS)
        axes.set_ylim(len(METRICS) - 0.5, -0.5)
        axes.xaxis.set_major_locator(MaxNLocator(6))
        axes.xaxis.set_major_formatter(_LIFT_TICKS)
        axes.set_xlabel("Lift over the control")
        return image_source(figure)


def over_days(report: Report, lifts: Sequence[SliceLift], label: str) -> str:
    """One panel per metric. Slices are dates or counts of days."""
    first = report.design.first_day
    dated = any(isinstance(lift.slice, date) for lift in lifts)
    with plot(height=6) as figure:
        panels = figure.subplots(len(METRICS), sharex=True)
        for axes, metric in zip(panels, METRICS, strict=True):
            for arm, colour in arm_colours(report).items():
                own = [lift for lift in lifts if (lift.arm, lift.metric) == (arm, metric)]
                days = [
                    (x.slice - first).days if isinstance(x.slice, date) else x.slice for x in own
                ]
                if own:
                    _band(axes, np.array(days), _numbers(own), colour)
            axes.axhline(0, color=CONTROL_COLOUR, linewidth=0.8)
            axes.yaxis.set_major_locator(MaxNLocator(3))
            axes.yaxis.set_major_formatter(_LIFT_TICKS)
            axes.set_ylabel(metric)
        axes.set_xlim(-0.3, report.design.days - 0.7)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if dated:
            axes.xaxis.set_major_formatter(lambda day, _: f"{first + timedelta(day):%b %d}")
        axes.set_xlabel(label)
        return image_source(figure)


def distribution(report: Report, users: Mapping[str, Mapping], step: float, label: str) -> str:
    """The share of each arm's users by value, in at most 40 bins that are multiples of `step`."""
    top = max(max(counts) for counts in users.values())
    width = step * np.ceil((top / step + 1) / 40)
    edges = np.arange(0, top + 1.5 * width, width) - (0.5 if step == 1 else 0)
    with plot(height=3) as figure:
        axes = figure.subplots()
        for arm, colour in arm_colours(report).items():
            counts, _ = np.histogram(list(users[arm]), edges, weights=list(users[arm].values()))
            axes.stairs(counts / report.arms[arm].users, edges, color=colour, linewidth=1.8)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel=label, ylabel="Share of users")
        return image_source(figure)


def by_skips(report: Report) -> str:
    names = [f"{a}" if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(SKIP_BINS)]
    with plot(height=3) as figure:
        axes = figure.subplots()
        for arm, colour in arm_colours(report).items():
            rates = {
                SKIP_BINS.index(rate.skips): rate.clicks / rate.impressions
                for rate in report.curves.by_skips
                if rate.arm == arm and rate.impressions >= MIN_SKIP_IMPRESSIONS
            }
            axes.plot(list(rates), list(rates.values()), "o-", color=colour, markersize=4)
        axes.set_xticks(range(len(SKIP_BINS)), [*names, f"{SKIP_BINS[-1]}+"])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel="Consecutive skips of the category", ylabel="CTR", ylim=(0, None))
        return image_source(figure)


def _numbers(lifts: Sequence[Lift]) -> np.ndarray:
    """[lifts, 3]: the estimate and its bounds, NaN where undefined."""
    return np.array([(lift.lift, lift.ci_low, lift.ci_high) for lift in lifts], float)


def _band(axes: Axes, days: np.ndarray, numbers: np.ndarray, colour: str) -> None:
    axes.plot(days, numbers[:, 0], "o-", color=colour, markersize=3)
    if len(days) == 1:
        axes.vlines(days, numbers[:, 1], numbers[:, 2], colour, alpha=0.3, linewidth=6)
    axes.fill_between(days, numbers[:, 1], numbers[:, 2], color=colour, alpha=0.18, linewidth=0)

"""The report's plots, each as the source of an image. Users' text stays in the page's captions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes

from fancycle.core.pages import image_source, plot
from fancycle.models.manifest import CurvePoint
from fancycle.models.report.slices import SKIP_BINS, Rates, ranges

FEWEST_IMPRESSIONS = 30
_MODEL, _DATA, _HELD_OUT, _GUIDE = "#1f5fbf", "#1c2330", "#c2571a", "#9aa3b5"


def losses(curve: Sequence[CurvePoint]) -> str:
    with _axes("Step", "Log loss") as axes:
        steps = [point.step for point in curve]
        axes.plot(steps, [point.loss for point in curve], ".-", color=_MODEL, label="Training")
        if held := [(p.step, p.valid_log_loss) for p in curve if p.valid_log_loss is not None]:
            axes.plot(*zip(*held, strict=True), "o-", color=_HELD_OUT, label="Validation")
        axes.legend()
        return _image(axes)


def validation_auc(curve: Sequence[CurvePoint]) -> str | None:
    if not (held := [(p.step, p.valid_auc) for p in curve if p.valid_auc is not None]):
        return None
    with _axes("Step", "Validation AUC") as axes:
        axes.plot(*zip(*held, strict=True), "o-", color=_HELD_OUT)
        axes.set_xlim(left=0)
        return _image(axes)


def roc(curve: np.ndarray) -> str:
    with _axes("False positive rate", "True positive rate") as axes:
        axes.plot([0, 1], [0, 1], "--", color=_GUIDE)
        axes.plot(*curve, color=_MODEL)
        axes.set(xlim=(0, 1), ylim=(0, 1))
        return _image(axes)


def calibration(rates: Rates) -> str:
    with _axes("Predicted CTR", "Observed CTR") as axes:
        top = np.nanmax([rates.predicted, rates.observed])
        axes.plot([0, top], [0, top], "--", color=_GUIDE)
        axes.vlines(rates.predicted, *rates.bounds, color=_MODEL, linewidth=1)
        axes.plot(rates.predicted, rates.observed, "o", color=_MODEL, markersize=4)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_percent)
        return _image(axes)


def skips(rates: Rates) -> str:
    shown = np.flatnonzero(rates.impressions >= FEWEST_IMPRESSIONS)
    with _axes("Consecutive skips", "CTR", height=2.7) as axes:
        axes.vlines(shown, *rates.bounds[:, shown], color=_DATA, linewidth=1)
        axes.plot(shown, rates.observed[shown], "o", color=_DATA, markersize=4, label="Observed")
        axes.plot(shown, rates.predicted[shown], ".-", color=_MODEL, label="Predicted")
        axes.set_xticks(range(len(SKIP_BINS)), ranges(SKIP_BINS))
        axes.yaxis.set_major_formatter(_percent)
        axes.set_ylim(bottom=0)
        axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.95), borderaxespad=0)
        return _image(axes)


def dimensions(name: str, values: np.ndarray) -> str:
    mean, spread, places = values.mean(0), values.std(0), np.arange(values.shape[1])
    with _axes("Dimension", name) as axes:
        axes.axhline(0, color=_GUIDE, linewidth=0.8)
        axes.fill_between(places, mean - spread, mean + spread, color=_MODEL, alpha=0.2, lw=0)
        axes.plot(places, mean, ".-", color=_MODEL)
        return _image(axes)


def clock(scores: np.ndarray) -> str:
    with _axes("Hours added to the request's time", "Score") as axes:
        axes.plot(scores, color=_MODEL)
        axes.set_xticks(range(0, len(scores), 24))
        axes.grid(axis="x", color=_GUIDE, alpha=0.4)
        return _image(axes)


@contextmanager
def _axes(x: str, y: str, height: float = 3.2) -> Iterator[Axes]:
    with plot(height=height) as figure:
        # Fixed margins: fitting them draws each plot twice, and a page has nearly twenty.
        figure.set_layout_engine(None)
        axes = figure.add_axes((0.16, 0.55 / height, 0.81, 1 - 0.8 / height))
        axes.locator_params(nbins=5)
        axes.set(xlabel=x, ylabel=y)
        yield axes


def _percent(rate: float, _: object) -> str:
    return f"{100 * rate:.3g}%"


def _image(axes: Axes) -> str:
    return image_source(axes.get_figure(root=True))  # type: ignore[arg-type]

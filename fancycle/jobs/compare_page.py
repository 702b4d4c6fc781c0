"""A comparison as an HTML page, with its JSON beside it."""

from pydantic_core import to_json, to_jsonable_python

from fancycle import __version__
from fancycle.core.files import write_text
from fancycle.core.pages import image_source, plot, write_page
from fancycle.jobs.compare_result import Comparison
from fancycle.models.comparison import Gain
from fancycle.models.report.page import figure

_COLOURS = {"good": "#1a7f45", "bad": "#b3261e", "": "#566075"}


def write_comparison(comparison: Comparison) -> None:
    found = to_json(to_jsonable_python(comparison.models), indent=2, inf_nan_mode="null")
    write_text(comparison.page.with_suffix(".json"), found.decode())
    config = comparison.config
    write_page(
        comparison.page,
        "fancycle.jobs",
        "compare.html",
        comparison=comparison,
        images={metric: _gains(comparison, metric) for metric in ("auc", "gauc")},
        settings={
            "features": config.features.model_dump(),
            "split": config.split.model_dump(),
            "training": config.training.model_dump(exclude={"model", "network", "warm_start"}),
        },
        version=__version__,
        figure=figure,
        tone=_tone,
    )


def _tone(gain: Gain | None) -> str:
    """Only a gain whose interval excludes zero gets a colour."""
    return "good" if gain and gain.low > 0 else "bad" if gain and gain.high < 0 else ""


def _gains(comparison: Comparison, metric: str) -> str:
    ranked, base = comparison.ranked, getattr(comparison.models[comparison.baseline], metric)
    with plot(height=1 + 0.33 * len(ranked)) as page_figure:
        axes = page_figure.subplots()
        for row, standing in enumerate(ranked.values()):
            gain = getattr(standing, f"{metric}_gain")
            colour = _COLOURS[_tone(gain)]
            if gain:
                axes.hlines(row, gain.low, gain.high, colour, linewidth=2)
            seeds = [getattr(fit, metric) - base for fit in standing.seeds]
            axes.plot(seeds, [row] * len(seeds), "|", color=colour, markersize=10)
            axes.plot(getattr(standing, metric) - base, row, "o", color=colour)
        axes.axvline(0, color=_COLOURS[""], linewidth=0.8)
        axes.set_yticks(range(len(ranked)), [name.rpartition(":")[2][:24] for name in ranked])
        axes.locator_params(axis="x", nbins=5)
        axes.set(ylim=(len(ranked) - 0.5, -0.5), xlabel=f"{metric.upper()} gain")
        return image_source(page_figure)

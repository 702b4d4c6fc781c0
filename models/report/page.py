"""The report as one HTML page."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fancycle.core.pages import write_page
from fancycle.ingest.log import Log
from fancycle.models.manifest import Trained
from fancycle.models.report import plots, slices
from fancycle.models.report.clock import Sweep
from fancycle.models.report.sample import Sample
from fancycle.models.verdict import Verdict

_PLOTTED_CATEGORIES = 5


def write_model_report(
    out: Path,
    log: Log,
    trained: Trained,
    verdict: Verdict,
    sample: Sample,
    representations: Mapping[str, np.ndarray],
    sweeps: Sequence[Sweep],
    *,
    simulated: bool,
    sampled_skips: bool,
) -> None:
    """`sampled_skips` says that the log has only clicks, so that no rate is a real one."""
    write_page(
        out,
        "fancycle.models.report",
        "model.html",
        days=log.days,
        trained=trained,
        verdict=verdict,
        sample=sample,
        simulated=simulated,
        sampled_skips=sampled_skips,
        losses=plots.losses(trained.curve),
        validation_auc=plots.validation_auc(trained.curve),
        scored=_scored(sample) if sample.clicked.any() and not sample.clicked.all() else None,
        representations={
            name: (len(values), plots.dimensions(name, values))
            for name, values in representations.items()
        },
        sweeps=[(sweep, plots.clock(sweep.scores)) for sweep in sweeps],
        skip_ranges=slices.ranges(slices.SKIP_BINS),
        fewest=plots.FEWEST_IMPRESSIONS,
        figure=figure,
    )


def figure(value: float | None, form: str = ".4f") -> str:
    """A dash stands for what is undefined."""
    return format(value, form) if value is not None and math.isfinite(value) else "-"


def _scored(sample: Sample) -> dict[str, object]:
    overall, by_code = slices.by_skips(sample)
    categories = [(sample.categories[code], rates) for code, rates in by_code.items()]
    categories = [c for c in categories if c[1].impressions.max() >= plots.FEWEST_IMPRESSIONS]
    plotted = [("All categories", overall)]
    plotted += [(f"Category: {name}", rates) for name, rates in categories[:_PLOTTED_CATEGORIES]]
    return {
        "roc": plots.roc(slices.roc_curve(sample)),
        "calibration": plots.calibration(slices.calibration_curve(sample)),
        "slices": slices.slices(sample),
        "skips": [(name, plots.skips(rates)) for name, rates in plotted],
        "categories": categories,
    }

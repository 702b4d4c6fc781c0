"""The model report, which the gate writes for a pass and for a refusal."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.ingest.log import Log
from fancycle.models.manifest import Trained
from fancycle.models.verdict import Verdict

if TYPE_CHECKING:
    from fancycle.features.records import Columns


def model_report(
    config: Config,
    log: Log,
    trained: Trained,
    folder: Path,
    scores: Path,
    verdict: Verdict,
    out: Path,
    requests: "Columns",
) -> None:
    """`folder` is the SavedModel, `scores` its scores on the gate's rows, and `requests` some of
    those rows as padded inputs. The page names no user."""
    from fancycle.experiments.simulator import is_simulated
    from fancycle.models.report.clock import sweeps
    from fancycle.models.report.fatigue import representations
    from fancycle.models.report.page import write_model_report
    from fancycle.models.report.sample import read_sample
    from fancycle.serving.runtime import Runtime

    with closing(Runtime(folder)) as runtime:
        swept = sweeps(requests, config.features, lambda inputs: runtime.run(inputs)["scores"])
    write_model_report(
        out,
        log,
        trained,
        verdict,
        read_sample(scores),
        representations(Workspace.open(config.workspace), trained),
        swept,
        simulated=is_simulated(config.data.logs),
        sampled_skips=config.data.positives_only,
    )

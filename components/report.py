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
    requests: "Columns | None" = None,
) -> None:
    """`folder` is the SavedModel, `scores` its scores on the gate's rows, and `requests` some of
    those rows as padded inputs. The page names no user."""
    from fancycle.models.report.clock import sweeps
    from fancycle.models.report.fatigue import representations
    from fancycle.models.report.page import write_model_report
    from fancycle.models.report.sample import read_sample
    from fancycle.serving.runtime import Runtime
    from fancycle.serving.scoring import raw_requests

    if requests is None:
        with closing(raw_requests(config, log, trained.features.split.test)) as chunks:  # type: ignore[type-var]
            _, requests = next(chunks)
    with closing(Runtime(folder)) as runtime:
        swept = sweeps(requests, config.features, lambda inputs: runtime.run(inputs)["scores"])
    write_model_report(
        out,
        trained,
        verdict,
        read_sample(scores),
        representations(Workspace.open(config.workspace), trained),
        swept,
        sampled_skips=config.data.positives_only,
    )

"""Running the pipeline for each day of a range."""

import datetime as dt
from collections.abc import Iterator

from fancycle.components.record import RunRecord
from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.pipelines.local import attempt_run


def backfill(config: Config, first: dt.date, last: dt.date) -> Iterator[RunRecord]:
    """Oldest first, so each day starts from the last. A failure ends it; a refusal does not."""
    if first > last:
        raise InputError(f"The range runs from {first} back to {last}. Swap --from and --to.")
    for offset in range((last - first).days + 1):
        record = attempt_run(config, first + dt.timedelta(offset))
        yield record
        if record.outcome == "failed":
            return

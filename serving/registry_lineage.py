"""Where a version came from. It is kept inside the version, and so travels with it."""

import datetime as dt
from pathlib import Path

from pydantic import JsonValue, ValidationError

from fancycle.core.files import Manifest
from fancycle.ingest.log import Day
from fancycle.models.verdict import Verdict

LINEAGE_FILE = "assets.extra/lineage.json"


class Lineage(Manifest):
    """Paths are relative to the workspace. `config` holds no secret."""

    run: str
    date: dt.date
    inputs: str
    data: tuple[Day, ...]
    config: dict[str, JsonValue]
    code: dict[str, str]
    seed: int
    parent: int | None  # The version that it was warm-started from.
    cold_reason: str | None
    trained: str
    trained_until: int
    needs: tuple[str, ...]  # The folders that a warm start from it reads.
    champion: int | None
    verdict: Verdict
    override: str | None = None
    report: str | None = None

    @classmethod
    def of(cls, folder: Path) -> "Lineage | None":
        """None if it is lost, since one damaged version must not stop runs, status or rollback."""
        try:
            return cls.read(folder / LINEAGE_FILE)
        except (FileNotFoundError, ValidationError):
            return None

"""The folder that holds everything fancycle writes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fancycle.core.errors import InputError
from fancycle.core.files import write_text

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Workspace:
    """Manifests hold paths relative to `root`, so a workspace can be moved or mounted elsewhere."""

    root: Path

    @classmethod
    def open(cls, root: Path, *, create: bool = True) -> "Workspace":
        """Check the format version. Commands that only read pass `create=False`."""
        marker = root / "FORMAT"
        try:
            if marker.exists():
                found = marker.read_text(encoding="utf-8").strip()
                if found != str(FORMAT_VERSION):
                    raise InputError(
                        f"{root} has workspace format {found!r}, and this release reads format "
                        f"{FORMAT_VERSION}. Upgrade fancycle, or choose another --workspace."
                    )
            elif create:
                write_text(marker, f"{FORMAT_VERSION}\n")
        except OSError as error:
            raise InputError(
                f"Cannot use {root} as the workspace: {error.strerror}. "
                "Choose a writable folder with --workspace."
            ) from error
        return cls(root.resolve())

    def __truediv__(self, relative: str | Path) -> Path:
        return self.root / relative

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the workspace's volume, which every worker can reach."""
        (self / "tmp").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self / "tmp") as folder:
            yield Path(folder)

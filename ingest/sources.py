"""Finding users' files, on disk or in an object store."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from fsspec.utils import glob_translate
from pyarrow import fs

from fancycle.core.errors import InputError

PARQUET = {".parquet", ".pq"}
_DATA = PARQUET | {".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".json"}
_DATA |= {".gz", ".bz2", ".zst"}
_UNFINISHED = {".tmp", ".part", ".crc", ".md5", ".sha256"}
_PATIENCE = timedelta(minutes=1)


@dataclass(frozen=True)
class Source:
    """One file. `stamp` changes when the file does."""

    name: str
    stamp: str
    system: fs.FileSystem
    path: str

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def fetch(self, to: Path) -> Path:
        """Make the file readable at `to`. DuckDB would take a name like a[1].csv for a glob."""
        if self.is_local:
            to.symlink_to(self.path)
        else:
            fs.copy_files(self.path, str(to), self.system, fs.LocalFileSystem())
        return to

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that Hive-style folders such as `arm=b/` stand for."""
        pairs = (folder.partition("=") for folder in PurePosixPath(self.path).parts[:-1])
        return {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in pairs
            if equals
        }


def find(locations: Iterable[str]) -> list[Source]:
    """The files at `locations`, by name. A location that holds none is an error."""
    found = {}
    for location in locations:
        try:
            scheme, system, path = file_system(location)
            files = _files(system, path)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot list {location}: {error}. Check the address and your access to it."
            ) from error
        if not files:
            raise InputError(
                f"No CSV, Parquet or JSON Lines file is at {location}. Check the path."
            )
        for file in files:
            name = scheme + file.path
            found[name] = Source(name, f"{file.size} {file.mtime_ns}", system, file.path)
    return [found[name] for name in sorted(found)]


def file_system(location: str) -> tuple[str, fs.FileSystem, str]:
    """The URL's scheme, a client, and the path within it. Credentials are the client's to find."""
    scheme, is_url, path = location.partition("://")
    if not is_url:
        return "", fs.LocalFileSystem(), os.path.normpath(Path(location).expanduser().absolute())
    if scheme == "s3":
        # Arrow's constructor does not read the standard variables for another endpoint.
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        store = fs.S3FileSystem(endpoint_override=endpoint, connect_timeout=10, request_timeout=60)
    elif scheme != "gs":
        raise InputError(f"Cannot read {location}. Give a local path, or an s3:// or gs:// URL.")
    elif emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
        address = emulator.removeprefix("http://")
        store = fs.GcsFileSystem(
            anonymous=True, scheme="http", endpoint_override=address, retry_time_limit=_PATIENCE
        )
    else:
        store = fs.GcsFileSystem(retry_time_limit=_PATIENCE)
    return f"{scheme}://", store, path.rstrip("/")


def _files(system: fs.FileSystem, path: str) -> list[fs.FileInfo]:
    """A file that is named, or matches a glob, is read whatever its suffix; a folder is sifted."""
    info = system.get_file_info(path)
    if info.is_file:
        return [info]
    if info.type == fs.FileType.Directory:
        return [file for file in _below(system, path) if _is_data(file) and _shows(file, path)]
    if not glob.has_magic(path):
        return []
    root = re.split(r"[*?[]", path)[0].rpartition("/")[0]
    if isinstance(system, fs.LocalFileSystem):  # Listing all that is below could take minutes.
        matches = system.get_file_info(glob.glob(path, recursive=True))  # noqa: PTH207
        listed = [
            f
            for match in matches
            for f in ([match] if match.is_file else _below(system, match.path))
        ]
    else:
        listed = _below(system, root)
    named, inside = (re.compile(glob_translate(path + rest)).match for rest in ("", "/**"))
    return [
        file
        for file in listed
        if (named(file.path) or (inside(file.path) and _is_data(file))) and _shows(file, root)
    ]


def _below(system: fs.FileSystem, folder: str) -> list[fs.FileInfo]:
    selector = fs.FileSelector(folder, recursive=True, allow_not_found=True)
    return [file for file in system.get_file_info(selector) if file.is_file]


def _is_data(file: fs.FileInfo) -> bool:
    suffixes = set(PurePosixPath(file.path.lower()).suffixes)
    return not suffixes or bool(suffixes & _DATA)


def _shows(file: fs.FileInfo, root: str) -> bool:
    """Not a marker such as `_SUCCESS`, nor a file that its writer has not finished."""
    path = PurePosixPath(file.path)
    below = path.parts[len(PurePosixPath(root).parts) :]
    return path.suffix not in _UNFINISHED and not any(p[0] in "._" and "=" not in p for p in below)

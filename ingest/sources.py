"""Finding users' files, on disk or in an object store."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from fsspec import AbstractFileSystem
from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.implementations.local import LocalFileSystem

from fancycle.core.errors import InputError

PARQUET = {".parquet", ".pq"}
_DATA = PARQUET | {".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".json", ".gz"}
_UNFINISHED = {".tmp", ".part", ".crc", ".md5", ".sha256"}


@dataclass(frozen=True)
class Source:
    """One file. `stamp` changes when the file does."""

    name: str
    stamp: str
    system: AbstractFileSystem
    path: str

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, LocalFileSystem)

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
        scheme, system, path = _system(location)
        try:
            files = _files(system, path)
        except OSError as error:
            raise InputError(
                f"Cannot list {location}: {error}. Check the address and your access to it."
            ) from error
        if not files:
            raise InputError(
                f"No CSV, Parquet or JSON Lines file is at {location}. Check the path."
            )
        for file, info in files.items():
            if not scheme:
                status = Path(file).stat()
                info = {"size": status.st_size, "mtime": status.st_mtime_ns}
            stamp = f"{info['size']} {info['mtime']}"
            found[scheme + file] = Source(scheme + file, stamp, system, file)
    return [found[name] for name in sorted(found)]


def _system(location: str) -> tuple[str, AbstractFileSystem, str]:
    scheme, is_url, path = location.partition("://")
    if not is_url:
        return "", LocalFileSystem(), os.path.abspath(Path(location).expanduser())  # noqa: PTH100
    if scheme not in ("s3", "gs"):
        raise InputError(f"Cannot read {location}. Give a local path, or an s3:// or gs:// URL.")
    from pyarrow import fs

    if scheme == "s3":
        store = fs.S3FileSystem(connect_timeout=10, request_timeout=60)
    elif emulator := urlsplit(os.environ.get("STORAGE_EMULATOR_HOST", "")).netloc:
        store = fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=emulator)
    else:
        store = fs.GcsFileSystem()
    return f"{scheme}://", ArrowFSWrapper(store), path.rstrip("/")


def _files(system: AbstractFileSystem, path: str) -> dict[str, dict[str, Any]]:
    if glob.has_magic(path) and not system.exists(path):
        matches = system.glob(path, detail=True)
        fixed = PurePosixPath(glob.escape(path).partition("[")[0] + "x").parent
        matches = {name: info for name, info in matches.items() if not _is_hidden(name, fixed)}
    else:
        try:
            matches = {path: system.info(path)}
        except FileNotFoundError:
            return {}
    files = {}
    for name, info in matches.items():
        if info["type"] != "directory":
            files[name] = info
            continue
        for inner, inner_info in system.find(name, detail=True).items():
            suffixes = set(PurePosixPath(inner.lower()).suffixes)
            is_data = not suffixes or suffixes & _DATA
            if is_data and not _is_hidden(inner, PurePosixPath(name)):
                files[inner] = inner_info
    return files


def _is_hidden(name: str, root: PurePosixPath) -> bool:
    """Markers such as `_SUCCESS`, and files that a writer has not finished."""
    path = PurePosixPath(name)
    below = path.parts[len(root.parts) :]
    return path.suffix in _UNFINISHED or any(p[0] in "._" and "=" not in p for p in below)

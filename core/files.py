"""Outputs that appear whole or not at all, and the keys that name them."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

STAGING_PREFIX = ".staging-"


def digest(*parts: object) -> str:
    """A short stable key for JSON-like values and pydantic models."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:20]


def _staging_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{STAGING_PREFIX}{uuid.uuid4().hex}{path.suffix}")


def sync(path: Path) -> None:
    """Flush a file or a folder's listing to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a path to write; on success it replaces `path` in one step."""
    staging = _staging_beside(path)
    try:
        yield staging
        sync(staging)
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill; on success it becomes `path`. If another writer won, theirs stays."""
    staging = _staging_beside(path)
    staging.mkdir()
    try:
        yield staging
        for file in staging.rglob("*"):
            sync(file)
        try:
            staging.rename(path)
        except OSError:
            if not path.is_dir():
                raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with staged_file(path) as staging:
        staging.write_text(text, encoding="utf-8")


class Manifest(BaseModel):
    """A small immutable record that steps pass on, or keep as JSON beside their output."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=2))

"""Proof that a SavedModel works, and that its files are still the ones that worked."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fancycle.core.errors import FancycleError
from fancycle.core.files import digest
from fancycle.serving.model_info import ModelInfo
from fancycle.serving.registry import Version
from fancycle.serving.registry_lineage import LINEAGE_FILE

if TYPE_CHECKING:
    import numpy as np

# Wide enough for another processor's rounding, far too narrow for other weights.
_TOLERANCE = 1e-3


def checksum(folder: Path) -> str:
    """Of every file's name and bytes, apart from the lineage that push adds."""
    hashes = {}
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        if file.is_file() and name != LINEAGE_FILE:
            with file.open("rb") as stream:
                hashes[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return digest(hashes)


def is_intact(version: Version) -> bool:
    return checksum(version.path) == version.checksum


def verify(folder: Path) -> str:
    """Load the model as a server would and check its known scores. Returns its checksum."""
    import tensorflow as tf

    from fancycle.serving.export import warmup_requests
    from fancycle.serving.runtime import Runtime

    files = checksum(folder)
    feeds = [
        {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        for request in warmup_requests(folder)
    ]
    runtime = Runtime(folder)
    try:
        answers = [runtime.run(inputs, ["scores"])["scores"] for inputs in feeds]
    finally:
        runtime.close()
    check_scores(folder, answers, f"The model in {folder}")
    return files


def check_scores(folder: Path, answers: Iterable["np.ndarray"], who: str) -> None:
    """`answers` are the scores that `who` gave to the model's warm-up requests."""
    import numpy as np

    known = np.concatenate(ModelInfo.of(folder).known_scores)
    found = np.concatenate([answer.ravel() for answer in answers])
    error = np.abs(found - known).max() if found.shape == known.shape else np.inf
    if not error <= _TOLERANCE:
        raise FancycleError(
            f"{who} gave scores that differ from the trained network's by {error:.2g}, and "
            f"{_TOLERANCE:g} is allowed. No label was moved."
        )

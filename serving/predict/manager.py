"""Keeping the versions that `models.config` asks for loaded, and its labels on working ones."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf import text_format
from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus as Status
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from fancycle.core.progress import say
from fancycle.serving.guard import CallError, Code, invalid
from fancycle.serving.predict.servable import Servable
from fancycle.serving.telemetry import Telemetry

_RETRIES = 5
_RETRY_SECONDS = 60


@dataclass(frozen=True)
class _Served:
    versions: dict[int, Servable] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)


_NOTHING = _Served()


class Manager:
    """One thread calls `refresh`. It replaces what the others read whole, so they take no lock."""

    def __init__(self, config_file: Path, telemetry: Telemetry) -> None:
        self._file, self._telemetry = config_file, telemetry
        self._wanted: list[ModelConfig] = []
        self._served: dict[str, _Served] = {}
        self._statuses: dict[tuple[str, int], Status] = {}
        self._failures: dict[tuple[str, int], list[float]] = {}

    def find(self, name: str, version: int | None = None, label: str | None = None) -> Servable:
        """With neither a version nor a label, the highest loaded version."""
        served = self._served.get(name, _NOTHING)
        if label is not None:
            if label not in served.labels:
                raise invalid(f"The model {name!r} has no label {label!r}.")
            version = served.labels[label]
        elif version is None:
            version = max(served.versions, default=None)
        if version not in served.versions:
            which = "no version" if version is None else f"no version {version}"
            raise CallError(Code.NOT_FOUND, f"The model {name!r} has {which} loaded.")
        return served.versions[version]

    def statuses(self, name: str) -> list[Status]:
        seen = [status for (model, _), status in self._statuses.items() if model == name]
        return sorted(seen, key=lambda status: -status.version)

    def refresh(self) -> None:
        self._read_config()
        for model in self._wanted:
            self._follow(model)
        for name in self._served.keys() - {model.name for model in self._wanted}:
            self._serve(name, _NOTHING)

    def close(self) -> None:
        self._served = {}

    def _read_config(self) -> None:
        if not self._file.exists():
            return
        try:
            parsed = text_format.Parse(self._file.read_bytes(), ModelServerConfig())
            if not parsed.HasField("model_config_list"):
                raise ValueError("it has no model_config_list")
        except (OSError, ValueError, text_format.ParseError) as error:
            self._telemetry.warn("config", f"Keeping the models as they are. {self._file}: {error}")
        else:
            self._wanted = list(parsed.model_config_list.config)

    def _follow(self, model: ModelConfig) -> None:
        name, before = model.name, self._served.get(model.name, _NOTHING)
        # The folder beside the file comes first, since the workspace may have been moved.
        beside = self._file.parent / name
        folders = _chosen(model, beside if beside.is_dir() else Path(model.base_path))
        self._failures = {
            key: times
            for key, times in self._failures.items()
            if key[0] != name or key[1] in folders
        }
        versions = {
            number: servable
            for number, folder in folders.items()
            if (servable := before.versions.get(number) or self._load(name, number, folder))
        }
        labels = {
            label: _working(number, versions, before, label)
            for label, number in model.version_labels.items()
        }
        outgoing = set(labels.values()) if versions else before.versions.keys()
        kept = {number: old for number, old in before.versions.items() if number in outgoing}
        self._serve(name, _Served(kept | versions, labels))

    def _load(self, name: str, number: int, folder: Path) -> Servable | None:
        failures = self._failures.get((name, number), [])
        if failures and (
            len(failures) > _RETRIES or time.monotonic() < failures[-1] + _RETRY_SECONDS
        ):
            return None
        self._note(name, number, Status.LOADING)
        try:
            return Servable(folder, number)
        except Exception as error:  # A damaged folder can fail in any way at all.
            reason = str(error).strip().partition("\n")[0][:300]
            self._failures[name, number] = [*failures, time.monotonic()]
            self._note(name, number, Status.END, error_code="UNKNOWN", error_message=reason)
            self._telemetry.failed_loads.labels(name).inc()
            self._telemetry.warn(
                str(folder), f"Cannot load {folder}, so it is not served: {reason}"
            )
            return None

    def _serve(self, name: str, served: _Served) -> None:
        before = self._served.get(name, _NOTHING)
        self._served = self._served | {name: served}
        for number in served.versions.keys() - before.versions.keys():
            self._note(name, number, Status.AVAILABLE)
        for number in before.versions.keys() - served.versions.keys():
            self._note(name, number, Status.END)
        if served.labels != before.labels and served.labels:
            labels = ", ".join(f"{label} is version {n}" for label, n in served.labels.items())
            say(f"{name}: {labels}.")

    def _note(self, name: str, number: int, state: int, **error: str) -> None:
        status = Status(version=number, state=state, status=error)
        self._statuses = self._statuses | {(name, number): status}


def _chosen(model: ModelConfig, base: Path) -> dict[int, Path]:
    """The version folders that the model's policy picks."""
    found = {int(p.name): p for p in base.glob("*") if re.fullmatch(r"[0-9]{1,18}", p.name)}
    policy = model.model_version_policy
    if policy.HasField("specific"):
        return {number: found[number] for number in policy.specific.versions if number in found}
    count = len(found) if policy.HasField("all") else policy.latest.num_versions or 1
    return {number: found[number] for number in sorted(found, reverse=True)[:count]}


def _working(number: int, loaded: dict[int, Servable], before: _Served, label: str) -> int:
    """A label whose version is broken stays put; at a start, it takes the version before."""
    if number in loaded:
        return number
    if before.labels.get(label) in before.versions:
        return before.labels[label]
    return max((other for other in loaded if other < number), default=number)

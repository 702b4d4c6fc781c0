"""Step: register the model that passed, and make it live."""

from kfp import dsl

from fancycle.components.step import Run
from fancycle.serving import push as registry

_MESSAGES = {
    "live": "{name} is live, in {path}.",
    "canary": "{name} is the canary. `fancycle promote` makes it stable.",
    "held": "{name} passed the gate, but a rollback holds the labels. "
    "`fancycle promote` makes it live.",
    "older": "{name} is registered, but not live: the live model has newer data.",
    "unchanged": "Nothing new to push: {name} came from the same data and settings.",
}


def push_candidate(run: Run, candidate: registry.Candidate) -> None:
    record_outcome(run, registry.push(run.config, candidate))


def record_outcome(run: Run, pushed: registry.Pushed) -> None:
    version, record = pushed.version, run.record
    name = f"{version.model} version {version.version}"
    record.outcome, record.version = pushed.placement, version.version
    record.message = _MESSAGES[pushed.placement].format(name=name, path=version.path)


def push(settings: str, run_id: str, candidate: dsl.Input[dsl.Model]) -> None:
    from pathlib import Path

    from fancycle.components.push import push_candidate
    from fancycle.components.step import step
    from fancycle.serving.push import Candidate

    with step("push", settings, run_id) as run:
        push_candidate(run, Candidate.read(Path(candidate.path)))

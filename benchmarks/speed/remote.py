"""Timed calls into a process of its own, for each Keras backend and for the peers' environment.

Both ends run this file, so it needs only the standard library.
"""

import os
import pkgutil
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]


class Timed(NamedTuple):
    value: Any
    seconds: float


class Process:
    """Times exclude the import of the module called. `clock` names a function of `time`."""

    def __init__(self, python: Path, environment: Mapping[str, str], clock: str) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [python, "-m", __name__, str(theirs.fileno()), clock],
                cwd=ROOT,
                env=os.environ | environment,
                stdout=sys.stderr,
                pass_fds=[theirs.fileno()],
            )

    def call(self, function: str, *arguments: object) -> Timed:
        """`function` is written `module:name`."""
        return self.ask("call", function, arguments)

    def load(self, name: str) -> None:
        self.ask("load", name)

    def create(self, factory: str, *arguments: object) -> "Remote":
        return Remote(self, *self.ask("create", factory, arguments))

    def ask(self, verb: str, target: object, arguments: tuple[object, ...] = ()) -> Timed:
        self._connection.send((verb, target, arguments))
        failure, value, seconds = self._connection.recv()
        if failure:
            raise RuntimeError(failure)
        return Timed(value, seconds)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


@dataclass(frozen=True)
class Remote:
    """An object that lives in `process`, and the seconds that it took to make."""

    process: Process
    number: int
    seconds: float

    def call(self, method: str, *arguments: object) -> Timed:
        return self.process.ask("method", (self.number, method), arguments)

    def free(self) -> None:
        self.process.ask("free", self.number)


def _serve(connection: Connection, clock_name: str) -> None:
    clock, objects = getattr(time, clock_name), dict[int, object]()

    def answer(verb: str, target: Any, arguments: tuple[object, ...]) -> tuple[object, float]:
        if verb == "free":
            del objects[target]
            return None, 0.0
        if verb == "method":
            function = getattr(objects[target[0]], target[1])
        else:
            function = pkgutil.resolve_name(target)
        if verb == "load":
            return None, 0.0
        start = clock()
        value = function(*arguments)
        if verb == "create":
            objects[id(value)], value = value, id(value)
        return value, clock() - start

    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        try:
            connection.send((None, *answer(*request)))
        except Exception:
            connection.send((traceback.format_exc(), None, 0.0))


if __name__ == "__main__":
    signal.signal(
        signal.SIGINT, signal.SIG_IGN
    )  # The parent handles Ctrl-C, and ends this process.
    _serve(Connection(int(sys.argv[1])), sys.argv[2])

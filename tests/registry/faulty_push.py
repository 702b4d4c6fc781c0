"""Pushes that die or run out of space. Arguments: a workspace, then kill, full or a small disk."""

import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from fancycle.components.record import Failure
from fancycle.core.config import Config
from fancycle.serving.push import Candidate, push


def strike_at_every_point(workspace, fault):
    """Push into one copy of the workspace after another, striking one write later each time."""
    for point in itertools.count():
        copy = shutil.copytree(workspace, workspace.with_name(f"struck-{point}"))
        if os.fork() == 0:
            _arm(fault, point)
            os._exit(_push(copy))
        if os.wait()[1] == 0:
            return


def fill_a_real_disk(workspace, disk):
    """`disk` is a small file system. Leave more room each time, until the push fits."""
    for point in itertools.count():
        copy = shutil.copytree(workspace, disk / "workspace")
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - point * 4096))
        failed = _push(copy)
        shutil.move(copy, workspace.with_name(f"struck-{point}"))
        (disk / "filler").unlink()
        if not failed:
            return


def _arm(fault, point):
    writes = itertools.count()

    def strike(event, arguments):
        writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writing or event == "os.rename") and next(writes) >= point:
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(strike)


def _push(workspace):
    try:
        push(Config(workspace=workspace), Candidate.read(workspace / "candidate.json"))
    except OSError as error:
        failure = Failure.of("push", error)
        print(failure.exit_code, failure.message, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    workspace, fault = Path(sys.argv[1]), sys.argv[2]
    if fault in ("kill", "full"):
        strike_at_every_point(workspace, fault)
    else:
        fill_a_real_disk(workspace, Path(fault))

"""The process in which kfp.local runs the graph. `pipelines.local` starts it.

kfp.local replaces `print` and the root logger, and so is kept out of the caller's process.
"""

import os
import signal
import sys
import threading
from pathlib import Path

from fancycle.components.settings import unpack
from fancycle.pipelines.launcher import Launcher


def main(settings: str, run_id: str, date: str, override: str, scratch: str) -> None:
    sys.stdout = sys.stderr  # Standard output carries events.
    threading.Thread(target=_die_with_caller, daemon=True).start()
    config = unpack(settings)
    launcher = Launcher(Path(scratch), config.training.backend)

    from kfp import local
    from kfp.local import subprocess_task_handler

    from fancycle.pipelines.graphs import daily_pipeline
    from fancycle.pipelines.tasks import Tasks

    subprocess_task_handler.run_local_subprocess = launcher
    graph = daily_pipeline(Tasks(config, run_id))
    local.init(
        local.SubprocessRunner(use_venv=False),
        pipeline_root=f"{scratch}/artifacts",
        workspace_root=f"{scratch}/unused",
        raise_on_error=False,
    )
    graph(date=date, override=override)


def _die_with_caller() -> None:
    """The caller holds standard input open, so even its SIGKILL leaves no step running."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])

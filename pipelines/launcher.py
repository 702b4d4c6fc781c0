"""Starting a local task's process without paying for its imports again.

kfp.local would start Python afresh for each task, and three of them would each import TensorFlow.
Here a fork server imports it once, while the first steps run, and those three fork from it. Every
task still has a process of its own, in which Kubeflow's executor runs the compiled source.
"""

import logging
import multiprocessing
import multiprocessing.forkserver
import sys
import tempfile
from pathlib import Path

from fancycle.components.record import Failure
from fancycle.core.progress import logger
from fancycle.pipelines.events import Event, Forwarder

_PRELOADED = [
    "fancycle",
    "kfp",
    "fancycle.features.transform.graph",
    "fancycle.features.worker",
    "fancycle.serving.export",
]


class Launcher:
    """Stands in for `run_local_subprocess` of kfp.local."""

    def __init__(self, scratch: Path, training_backend: str) -> None:
        self._scratch = scratch
        self._on_tensorflow = {"transform", "gate"}
        if training_backend == "tensorflow":
            self._on_tensorflow.add("train")
        multiprocessing.set_forkserver_preload(_PRELOADED)
        multiprocessing.forkserver.ensure_running()

    def __call__(self, full_command: list[str], env_vars: dict[str, str] | None = None) -> int:
        _shell, _flags, _script, source, *arguments = full_command
        name = arguments[arguments.index("--function_to_execute") + 1]
        module = self._scratch / f"task_{name}.py"
        module.write_text(source, encoding="utf-8")
        step = name.replace("_", "-")
        Event(step=step).send()
        context = multiprocessing.get_context(
            "forkserver" if name in self._on_tensorflow else "fork"
        )
        process = context.Process(target=_execute, args=(step, module, arguments))  # type: ignore[attr-defined]
        process.start()
        process.join()
        return int(process.exitcode)


def _execute(step: str, module: Path, arguments: list[str]) -> None:
    from kfp.dsl.executor_main import executor_main

    sys.stdout = sys.stderr  # Standard output carries events.
    tempfile.tempdir = str(module.parent)  # A forked process never runs its libraries' clean-up.
    logger.addHandler(Forwarder())
    logger.setLevel(logging.DEBUG)
    sys.argv[1:] = ["--component_module_path", str(module), *arguments]
    try:
        executor_main()
    except Exception as error:
        Event(failure=Failure.of(step, error)).send()
        raise

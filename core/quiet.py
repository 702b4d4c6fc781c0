"""Loading TensorFlow without its start-up chatter, and without losing a Ctrl-C."""

import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def load_tensorflow() -> None:
    with _interrupt_deferred(), _descriptor_2_muted():
        importlib.import_module("tensorflow")
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)


@contextmanager
def _descriptor_2_muted() -> Iterator[None]:
    """TensorFlow's native code writes there before it reads any setting."""
    sys.stderr.flush()
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """The import swallows a KeyboardInterrupt, so one is raised after it instead."""
    ordinary = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not (ordinary and threading.current_thread() is threading.main_thread()):
        yield
        return
    caught: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if caught:
        raise KeyboardInterrupt

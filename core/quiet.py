"""Loading TensorFlow without its start-up chatter."""

import importlib
import logging
import os
import sys


def load_tensorflow() -> None:
    """Its native code writes to descriptor 2 before it reads any setting, so that is muted."""
    sys.stderr.flush()
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        importlib.import_module("tensorflow")
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)

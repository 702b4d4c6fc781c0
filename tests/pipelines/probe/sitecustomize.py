"""Loaded by every Python process of a run under test, through PYTHONPATH.

It notes connections and imports of TensorFlow in the file PROBE_NOTES. In the step PROBE_STEP it
sends PROBE_SIGNAL at the worst moment: when an output is written, but not yet renamed into place.
"""

import os
import signal
import sys

COMMAND = int(os.environ.setdefault("PROBE_COMMAND", str(os.getpid())))


def note(*words):
    with open(os.environ["PROBE_NOTES"], "a") as notes:  # noqa: PTH123
        notes.write(" ".join(map(str, words)) + "\n")


def strike(target):
    number = signal.Signals[os.environ["PROBE_SIGNAL"]]
    note("group", os.getpgid(0))
    if target != "step":
        os.kill(COMMAND, number)
    if target == "command":
        signal.pause()
    else:
        os.kill(os.getpid() if target == "step" else 0, number)


def in_the_step():
    return sys.argv[-2:] == ["--function_to_execute", os.environ.get("PROBE_STEP")]


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        note("connect", arguments[1] if isinstance(arguments[1], str) else arguments[1][0])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        note("connect", arguments[0])
    elif event == "import" and arguments[0] == "tensorflow":
        note("tensorflow", os.getpid())
    elif event == "os.rename" and in_the_step() and "record.json" not in str(arguments[1]):
        strike(os.environ["PROBE_TARGET"])


sys.addaudithook(watch)

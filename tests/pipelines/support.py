"""A project folder with a small simulated log, and the command line run inside it."""

import json
import os
import signal
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from fancycle.components.finish import finish_run
from fancycle.components.gate import judge_model, refusal
from fancycle.components.ingest import ingest_log
from fancycle.components.plan import plan_run
from fancycle.components.push import push_candidate
from fancycle.components.step import Run
from fancycle.components.train import train_model
from fancycle.components.transform import transform_log
from fancycle.core.config import load_config
from fancycle.core.errors import RefusedError

CONFIG = """
[data]
logs = ["simulated/logs"]
[training]
model = "din"
max_epochs = 4
"""


@dataclass
class Project:
    folder: Path

    @property
    def config(self):
        """For calls in this process, whose working folder is elsewhere."""
        paths = {"workspace": self.workspace, "data.logs": [str(self.folder / "simulated/logs")]}
        return load_config(self.folder / "fancycle.toml", paths)

    @property
    def workspace(self):
        return self.folder / "workspace"

    def start(self, *arguments, **environment):
        probe = {
            "PYTHONPATH": str(Path(__file__).with_name("probe")),
            "PROBE_NOTES": str(self.folder / "notes"),
        }
        return subprocess.Popen(
            [sys.executable, "-m", "fancycle", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | probe | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # Tests that run in the background would otherwise pass on a deaf ear to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )

    def call(self, *arguments, **environment):
        process = self.start(*arguments, **environment)
        out, err = process.communicate()
        assert "Traceback" not in err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def strike(self, step, target, signal_name="SIGKILL", **environment):
        """Run the pipeline, and signal the step, the command or all from inside `step`."""
        probe = {"PROBE_STEP": step, "PROBE_TARGET": target, "PROBE_SIGNAL": signal_name}
        return self.call("run", **probe, **environment)

    def status(self):
        return json.loads(self.call("status", "--json").stdout)

    def notes(self, kind):
        lines = (line.split(" ", 1) for line in (self.folder / "notes").read_text().splitlines())
        return [value for word, value in lines if word == kind]

    def rewrite(self, day, change):
        file = self.folder / f"simulated/logs/{day}.parquet"
        pq.write_table(change(pq.read_table(file)), file)


def run_steps(config, day=None):
    """From ingest to push in this process, which spares a test the start-up of a real run."""
    run = Run.open(config, uuid.uuid4().hex)
    if plan := plan_run(run, ingest_log(run, day)):
        candidate = judge_model(run, plan, train_model(run, plan, transform_log(run, plan)))
        if problem := refusal(run, candidate.lineage.verdict):
            raise RefusedError(problem)
        push_candidate(run, candidate)
    finish_run(run)
    return run.record


def shuffle_clicks(table):
    clicks = np.random.default_rng(0).permutation(table["clicked"].to_numpy())
    return table.set_column(table.column_names.index("clicked"), "clicked", [clicks])


@contextmanager
def http_server(answer):
    """Yield a loopback URL. `answer(method, path, headers, body)` gives a status and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = answer(self.command, self.path, self.headers, body)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def webhook(status=200):
    """Yield a URL, and the list of what was posted to it."""
    posts = []

    def answer(method, path, headers, body):
        assert (method, headers["Content-Type"]) == ("POST", "application/json")
        posts.append(json.loads(body))
        return status, {}

    with http_server(answer) as url:
        yield f"{url}/hook/hunter2", posts

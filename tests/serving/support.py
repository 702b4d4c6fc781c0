"""Servers that the serving tests start, and waiting for what they poll."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import grpc
import redis

from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.ingest.ingest import ingest
from fancycle.serving.client import RankerClient, RankerError
from fancycle.serving.service import running
from fancycle.serving.state import publish_state
from fancycle.serving.store.histories import Histories
from tests.registry.support import changed

NOON = 1_710_158_400_000  # 2024-03-11, the day after the state that `config` publishes.
ITEMS = [f"item-{number}" for number in range(12)]
QUICK = {"poll_seconds": 0.05, "tf_serving_timeout_seconds": 60}


def copy_of(workspace, folder, **serving):
    """A config over a copy of the workspace's log and models."""
    for name in ("log", "serving"):
        shutil.copytree(workspace / name, folder / name)
    return changed(Config(workspace=folder), serving=QUICK | serving)


def publish_eve(config):
    """Publish the state of the log's last day but one."""
    eve = ingest(config).days[-2].day
    publish_state(config, ingest(config, eve), eve)
    return config


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def status_of(call, *arguments, **named):
    try:
        call(*arguments, **named)
    except grpc.RpcError as error:
        return error.code().name
    except RankerError as error:
        return error.code.name
    return "OK"


def scores(ranking):
    assert not ranking.fallback, ranking.fallback_reason
    return {item.item_id: item.score for item in ranking.items}


def recorded(config):
    files = sorted(config.workspace.glob("recorded/*.jsonl"))
    lines = [line for file in files for line in file.read_bytes().splitlines()]
    return [json.loads(line) for line in lines if line.strip()]


@contextmanager
def client_of(config):
    with running(config) as service, RankerClient(service.address, timeout=60) as client:
        yield client


def histories_of(config):
    return closing(Histories(Workspace.open(config.workspace), config.serving.redis))


def command(*arguments):
    return [sys.executable, "-m", "fancycle", *map(str, arguments)]


@contextmanager
def serve_process(config):
    """`fancycle serve` in a process of its own, and its address."""
    arguments = command("serve", "--port", 0, "--workspace", config.workspace)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr if line.startswith("Serving on"))
            yield process, ready.split()[2].rstrip(".")
        finally:
            process.kill()


class RedisServer:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"

    def start(self):
        self._folder.mkdir(exist_ok=True)
        settings = f"--port {self._port} --bind 127.0.0.1 --appendonly yes --appendfsync no"
        self._process = subprocess.Popen(
            ["redis-server", *settings.split(), "--save", "", "--dir", self._folder],
            stdout=subprocess.DEVNULL,
        )
        eventually(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False

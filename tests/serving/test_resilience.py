"""What must not fail a request, or lose one."""

import itertools
import re
import resource
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pyarrow.parquet as pq
import pytest
from pydantic import SecretStr

from fancycle.core.config import Config
from fancycle.core.files import write_text
from fancycle.core.workspace import Workspace
from fancycle.ingest.ingest import ingest
from fancycle.serving.client import RankerClient, RankerError, Ranking
from fancycle.serving.ranker.journal import Journal
from fancycle.serving.registry_labels import promote, rollback
from fancycle.serving.service import running
from fancycle.serving.state import publish_state
from tests.registry.support import changed, march, publish
from tests.serving.support import (
    ITEMS,
    NOON,
    client_of,
    copy_of,
    eventually,
    histories_of,
    publish_eve,
    recorded,
    scores,
    serve_process,
    status_of,
)


@contextmanager
def under_load(call, callers=3, pause=0.02):
    """Call from several threads until the block ends, and raise what any of them raised."""
    stop, numbers = threading.Event(), itertools.count()

    def loop():
        while not stop.wait(pause):
            call(next(numbers))

    with ThreadPoolExecutor(callers) as pool:
        loops = [pool.submit(loop) for _ in range(callers)]
        try:
            yield
        finally:
            stop.set()
            for each in loops:
                each.result()


def test_promotion_rollback_and_a_corrupt_version_fail_no_request(exported, config, caplog):
    config, versions = changed(config, training={"model": "fan"}), []
    with (
        running(config) as models,
        RankerClient(models.address, timeout=60) as local,
        client_of(changed(config, serving={"tf_serving": models.address})) as remote,
    ):

        def call(number):
            client = (local, remote)[number % 2]
            ranking = client.rank(f"user-{number % 50}", ITEMS, timestamp=NOON + number)
            client.record(ranking, list(scores(ranking))[:3])
            versions.append(ranking.model_version)

        def settles_on(version):
            start = len(versions)
            eventually(lambda: versions[start:][-10:] == [version] * 10)

        with under_load(call):
            settles_on(1)
            publish(config, exported[3], march(11))
            settles_on(2)
            rollback(config)
            settles_on(1)
            promote(config)
            settles_on(2)
            corrupt = config.workspace / "serving/fan/3"
            write_text(corrupt / "saved_model.pb", "not a model")
            file = config.workspace / "serving/models.config"
            write_text(file, re.sub(r"(versions|value): 2", r"\1: 3", file.read_text()))
            eventually(lambda: f"Cannot load {corrupt}" in caplog.text)
            settles_on(2)
    assert len(recorded(config)) == 3 * len(versions)


def test_no_acknowledged_record_is_lost_to_sigkill(config):
    acknowledged = []
    with serve_process(config) as (process, address), RankerClient(address) as client:

        def call(number):
            with suppress(RankerError):
                client.record(Ranking(f"killed-{number}", NOON + 86_400_000), ITEMS, ITEMS[:1])
                acknowledged.append(f"killed-{number}")

        with under_load(call, callers=4, pause=0.001):
            eventually(lambda: len(acknowledged) > 100)
            process.kill()
    with histories_of(config) as histories:
        assert all(len(histories.read(user).clicks.time) == 1 for user in acknowledged)
    day = pq.read_table(config.workspace / ingest(config).days[-1].path)
    logged = Counter(day["user_id"].to_pylist())
    assert all(logged[user] == len(ITEMS) for user in acknowledged)


def test_a_redis_restart_is_survived_even_if_it_loses_its_data(pushed, redis_server, tmp_path):
    config = publish_eve(copy_of(pushed, tmp_path / "workspace", redis=SecretStr(redis_server.url)))
    with client_of(config) as client:

        def rank(user="user-1"):
            return client.rank(user, ITEMS, timestamp=NOON + 1)

        client.record(Ranking("user-1", NOON), ITEMS, ITEMS[:1])
        before = scores(rank())
        redis_server.kill()
        redis_server.start()
        assert scores(rank()) == before

        redis_server.kill()
        blind = rank()
        assert blind.fallback and blind.model_version == 1 and "Redis" in blind.fallback_reason
        assert status_of(client.record, Ranking("late", NOON), ITEMS) == "UNAVAILABLE"
        shutil.rmtree(tmp_path / "redis")
        redis_server.start()
        eventually(lambda: scores(rank()) == before)
        eventually(lambda: scores(rank("late")) != scores(rank("nobody")))


def test_a_store_that_the_daily_run_does_not_know_still_gets_its_days(config, redis_server):
    shared = changed(config, serving={"redis": SecretStr(redis_server.url)})

    def newest(settings):
        with histories_of(settings) as histories:
            return histories.read("user-1").newest

    with running(shared):
        eve = newest(config)
        assert newest(shared) == eve > 0
        publish_state(config, ingest(config), march(11))
        eventually(lambda: newest(shared) == newest(config) > eve)


def test_a_full_disk_leaves_no_half_line(tmp_path):
    config = Config(workspace=tmp_path)
    journal, limits = Journal(Workspace.open(tmp_path)), resource.getrlimit(resource.RLIMIT_FSIZE)
    journal.append([{"n": 1}])
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            journal.append([{"n": "x" * 2**21}])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    journal.append([{"n": 3}])
    assert recorded(config) == [{"n": 1}, {"n": 3}]


def test_a_record_that_cannot_be_logged_is_not_acknowledged(config):
    (config.workspace / "recorded").write_text("in the way")
    with client_of(config) as client:
        assert status_of(client.record, Ranking("lost", NOON), ITEMS) == "UNAVAILABLE"
        (config.workspace / "recorded").unlink()
        client.record(Ranking("lost", NOON), ITEMS)
    assert len(recorded(config)) == len(ITEMS)

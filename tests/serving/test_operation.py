"""Health, metrics, TLS, shedding, shutting down, and the two commands."""

import json
import signal
import socket
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import grpc
import pytest
import yaml
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from prometheus_client.parser import text_string_to_metric_families

from fancycle.core.config import Config
from fancycle.core.config.serving import ServingConfig
from fancycle.core.errors import InputError
from fancycle.serving.client import RankerClient, Ranking, Tls
from fancycle.serving.network import check_exposure
from fancycle.serving.ranker.journal import Journal
from fancycle.serving.service import running
from tests.registry.support import changed
from tests.serving.support import (
    ITEMS,
    NOON,
    command,
    eventually,
    free_port,
    recorded,
    serve_process,
    status_of,
)


@pytest.fixture
def empty(tmp_path):
    """A workspace with no model, which is quick to serve."""
    return Config(workspace=tmp_path)


def health(address):
    with grpc.insecure_channel(address) as channel:
        answer = HealthStub(channel).Check(HealthCheckRequest(service="fancycle.v1.Ranker"), 30)
    return HealthCheckResponse.ServingStatus.Name(answer.status)


def run(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120)


def test_health_reflection_and_metrics(empty):
    with running(changed(empty, serving={"metrics_port": 0})) as service:
        assert health(service.address) == "SERVING"
        with grpc.insecure_channel(service.address) as channel:
            described = ProtoReflectionDescriptorDatabase(channel)
            for name in ("fancycle.v1.Ranker", "tensorflow.serving.PredictionService"):
                assert name in described.get_services()
                assert described.FindFileContainingSymbol(name).service
        with RankerClient(service.address) as client:
            ranking = client.rank("u", ["b", "c", "a"])
            assert [item.item_id for item in ranking.items] == ["b", "c", "a"]
            client.record(ranking, ["b", "c"])
            status_of(client.rank, "", ITEMS)
        page = HTTPConnection("127.0.0.1", service.metrics_port)
        page.request("GET", "/metrics")
        families = text_string_to_metric_families(page.getresponse().read().decode())
    found = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    assert found["fancycle_calls_total", "OK", "Rank"] == 1
    assert found["fancycle_calls_total", "INVALID_ARGUMENT", "Rank"] == 1
    assert found["fancycle_call_seconds_count", "Rank"] == 2
    assert found["fancycle_rankings_total", "", "fancycle", "model"] == 1
    assert found[("fancycle_recorded_impressions_total",)] == 2


@pytest.fixture
def slow_disk(monkeypatch):
    """Writes to the log wait until `release` is set."""
    entered, release, append = threading.Event(), threading.Event(), Journal.append

    def waiting(self, rows):
        entered.set()
        assert release.wait(60)
        append(self, rows)

    monkeypatch.setattr(Journal, "append", waiting)
    yield entered, release
    release.set()


def test_a_full_server_sheds_calls_and_stays_healthy(empty, slow_disk):
    entered, release = slow_disk
    with (
        running(changed(empty, serving={"max_in_flight": 1})) as service,
        RankerClient(service.address, timeout=60) as client,
        ThreadPoolExecutor() as pool,
    ):
        slow = pool.submit(client.record, Ranking("u", NOON), ITEMS)
        assert entered.wait(60)
        assert status_of(client.rank, "u", ITEMS) == "RESOURCE_EXHAUSTED"
        assert health(service.address) == "SERVING"
        release.set()
        slow.result()
        assert status_of(client.rank, "u", ITEMS) == "OK"


def test_shutting_down_finishes_the_calls_in_progress(empty, slow_disk):
    entered, release = slow_disk
    with ExitStack() as server, ThreadPoolExecutor() as pool:
        address = server.enter_context(running(empty)).address
        with RankerClient(address, timeout=60) as client, RankerClient(address) as newcomer:
            slow = pool.submit(client.record, Ranking("u", NOON), ITEMS)
            assert entered.wait(60)
            stopping = pool.submit(server.close)
            eventually(lambda: status_of(newcomer.rank, "u", ITEMS) != "OK")
            release.set()
            slow.result()
            stopping.result()
    assert len(recorded(empty)) == len(ITEMS)


def test_a_silent_model_server_gives_a_fallback_within_the_deadline(empty):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {
            "tf_serving": f"127.0.0.1:{silent.getsockname()[1]}",
            "tf_serving_timeout_seconds": 600,
        }
        with (
            running(changed(empty, serving=settings)) as service,
            RankerClient(service.address, timeout=3) as client,
        ):

            def reasons():
                rankings = pool.map(lambda user: client.rank(user, ITEMS), "abc")
                return sorted(ranking.fallback_reason for ranking in rankings)

            with ThreadPoolExecutor(3) as pool:
                assert all("DEADLINE_EXCEEDED" in reason for reason in reasons())
                # From now on only one call at a time waits for it.
                assert ["not answering" in reason for reason in reasons()] == [False, True, True]


def certificate(folder, name, signer=None):
    key, crt = folder / f"{name}.key", folder / f"{name}.crt"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    options += f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    signing = ["-CA", signer[0], "-CAkey", signer[1]] if signer else []
    arguments = ["openssl", *options.split(), "-keyout", key, "-out", crt, *signing]
    subprocess.run(arguments, check=True, capture_output=True)
    return crt, key


def test_tls_admits_only_clients_with_a_signed_certificate(empty, tmp_path):
    ca = certificate(tmp_path, "ca")
    server, friend = (certificate(tmp_path, name, ca) for name in ("server", "friend"))
    files = {"tls_certificate": server[0], "tls_key": server[1], "tls_client_ca": ca[0]}
    with running(changed(empty, serving=files)) as service:
        for tls, code in (
            (Tls(ca[0], *friend), "OK"),
            (Tls(ca[0], *certificate(tmp_path, "stranger")), "UNAVAILABLE"),
            (None, "UNAVAILABLE"),
        ):
            with RankerClient(service.address, tls=tls) as client:
                assert status_of(client.rank, "u", ITEMS) == code
        anonymous = grpc.ssl_channel_credentials(ca[0].read_bytes())
        with grpc.secure_channel(service.address, anonymous) as channel:
            assert status_of(HealthStub(channel).Check, HealthCheckRequest(), 10) == "UNAVAILABLE"
    for key, message in ((friend[1], "matching"), (tmp_path / "none", "Cannot read")):
        with (
            pytest.raises(InputError, match=message),
            running(changed(empty, serving=files | {"tls_key": key})),
        ):
            pass


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "ranker.example"])
def test_beyond_loopback_needs_tls_or_an_explicit_choice(host):
    with pytest.raises(InputError, match="--insecure"):
        check_exposure(ServingConfig(host=host))
    check_exposure(ServingConfig(host=host, insecure=True))
    with pytest.raises(ValueError, match="tls_client_ca"):
        ServingConfig(host=host, tls_certificate="a", tls_key="b")


def test_the_manifests_config_is_valid_and_safe():
    text = (Path(__file__).parents[2] / "deploy/ranker.yaml").read_text(encoding="utf-8")
    config = Config.model_validate(
        tomllib.loads(next(yaml.safe_load_all(text))["data"]["fancycle.toml"])
    )
    assert config.serving.tls_client_ca and config.serving.redis and not config.serving.insecure


def test_serve_and_rank_from_a_shell_then_ctrl_c(config):
    with serve_process(config) as (process, address):
        port = address.rpartition(":")[2]
        second = run("serve", "--port", port, "--workspace", config.workspace)
        assert second.returncode == 2 and "in use" in second.stderr
        assert len(second.stderr.splitlines()) == 1

        asked = ("rank", "user-1", *ITEMS[:3], "--port", port, "--timestamp", NOON)
        best = json.loads(run(*asked, "--json").stdout)["items"][0]
        title, _, first, *_ = run(*asked).stdout.splitlines()
        assert title == "fan version 1"
        assert first.split() == [f"{best['score']:.4f}", f"{best['fatigue']:.4f}", best["item_id"]]

        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert process.stderr.read() == "Stopped.\n"


def test_a_missing_workspace_or_server_is_bad_input(tmp_path):
    for arguments, remedy in (
        (("serve", "--port", 0, "--workspace", tmp_path / "typo"), "--workspace"),
        (("rank", "u", "i", "--port", free_port()), "fancycle serve"),
    ):
        done = run(*arguments)
        assert done.returncode == 2 and remedy in done.stderr and "Traceback" not in done.stderr


def test_the_client_imports_nothing_heavy():
    check = (
        "import sys, fancycle.serving.client; assert not {'tensorflow', 'numpy'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", check], check=True)

"""The manifests against a real API server. `.ci/install-kubernetes` fetches the programs."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from fancycle.core.config import load_config
from fancycle.pipelines.tasks import MOUNT
from fancycle.serving.registry import MODELS_CONFIG

DEPLOY = Path(__file__).parents[2] / "deploy"


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    if not all(map(shutil.which, ("etcd", "kube-apiserver", "kubectl", "openssl"))):
        pytest.skip("etcd, kube-apiserver, kubectl and openssl are not all on PATH")
    folder, (client, peer, secure) = tmp_path_factory.mktemp("kubernetes"), free_ports(3)
    (folder / "tokens.csv").write_text("test-token,admin,1,system:masters\n")
    (folder / "empty").touch()
    subprocess.run(["openssl", "genrsa", "-out", folder / "sa.key", "2048"], check=True)
    etcd = f"""etcd --unsafe-no-fsync --listen-peer-urls=http://127.0.0.1:{peer}
        --listen-client-urls=http://127.0.0.1:{client}
        --advertise-client-urls=http://127.0.0.1:{client}"""
    api = f"""kube-apiserver --etcd-servers=http://127.0.0.1:{client} --secure-port={secure}
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC
        --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
        --service-account-issuer=https://localhost --service-cluster-ip-range=10.0.0.0/24"""
    command = f"""kubectl --kubeconfig=empty --cache-dir=cache --server=https://127.0.0.1:{secure}
        --token=test-token --certificate-authority=certs/apiserver.crt"""

    def call(*arguments, text=None):
        words = [*command.split(), *arguments]
        return subprocess.run(words, cwd=folder, input=text, capture_output=True, text=True)

    with ExitStack() as stack:
        log = stack.enter_context((folder / "servers.log").open("w"))
        for line in (etcd, api):
            server = subprocess.Popen(line.split(), cwd=folder, stdout=log, stderr=log)
            stack.callback(stack.enter_context(server).kill)
        deadline = time.monotonic() + 120
        while call("get", "--raw=/readyz").returncode or call("get", "ns", "default").returncode:
            assert time.monotonic() < deadline, (folder / "servers.log").read_text()[-2000:]
            time.sleep(0.5)
        call(
            "label", "ns", "default", "pod-security.kubernetes.io/warn=restricted"
        ).check_returncode()
        yield call


def dry_run(kubectl, text):
    return kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f", "-", text=text)


@pytest.mark.parametrize("file", sorted(DEPLOY.glob("*.yaml")), ids=lambda file: file.name)
def test_a_manifest_passes_the_dry_run_and_the_restricted_pod_standard(kubectl, file):
    result = dry_run(kubectl, file.read_text())
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("readOnly:", "readonly:"),
        ("port: 8500", "port: 85000"),
        ("runAsUser: 10001", "runAsUser: 0"),
    ],
)
def test_the_dry_run_catches_a_planted_error(kubectl, right, wrong):
    assert dry_run(
        kubectl, (DEPLOY / "tf-serving.yaml").read_text().replace(right, wrong)
    ).returncode


def test_tf_serving_reads_what_the_pipeline_writes(tmp_path):
    deployment, *others = yaml.safe_load_all((DEPLOY / "tf-serving.yaml").read_text())
    pod, config = deployment["spec"]["template"]["spec"], load_config(DEPLOY / "fancycle.toml")
    flags = dict(flag.split("=") for flag in pod["containers"][0]["args"])
    assert flags["--model_config_file"] == str(MOUNT / MODELS_CONFIG)
    assert flags["--allow_version_labels_for_unavailable_models"] == "true"
    assert int(flags["--model_config_file_poll_wait_seconds"]) > 0
    claim = yaml.safe_load((DEPLOY / "workspace.yaml").read_text())["metadata"]["name"]
    assert (
        pod["volumes"][0]["persistentVolumeClaim"]["claimName"] == claim == config.kubeflow.volume
    )
    [headless] = [other for other in others if other["spec"].get("clusterIP") == "None"]
    assert config.registry.server == f"{headless['metadata']['name']}:{flags['--port']}"

    start = [
        word.replace(str(MOUNT), str(tmp_path)) for word in pod["initContainers"][0]["command"]
    ]
    subprocess.run(start, check=True)
    assert (tmp_path / MODELS_CONFIG).read_text() == "model_config_list {}\n"
    (tmp_path / MODELS_CONFIG).write_text("pushed")
    subprocess.run(start, check=True)
    assert (tmp_path / MODELS_CONFIG).read_text() == "pushed"

"""Asking a running model server, in TF Serving's protocol, whether it serves a version."""

import socket
import time
from collections.abc import Callable

import grpc
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
)

from fancycle.core.errors import InputError
from fancycle.serving.export import warmup_requests
from fancycle.serving.push_checks import check_scores
from fancycle.serving.registry import Version

_CALL_SECONDS = 30
_POLL_SECONDS = 0.25
_Status = get_model_status_pb2.ModelVersionStatus

# Returns None once the replica is as wanted, and until then what it is doing instead.
Probe = Callable[[grpc.Channel], str | None]


def confirm_version(server: str, version: Version, seconds: float) -> None:
    """Wait until every replica has loaded `version` and gives its known scores."""

    def probe(channel: grpc.Channel) -> str | None:
        if waiting := _load_state(channel, version):
            return waiting
        stub, answers = prediction_service_pb2_grpc.PredictionServiceStub(channel), []
        for request in warmup_requests(version.path):
            request.model_spec.name = version.model
            request.model_spec.version.value = version.version
            answers.append(tf.make_ndarray(stub.Predict(request, _CALL_SECONDS).outputs["scores"]))
        check_scores(version.path, answers, f"The model server at {server}")
        return None

    _await_replicas(server, probe, seconds, f"load {version.model} version {version.version}")


def confirm_label(server: str, version: Version, label: str, seconds: float) -> None:
    """Wait until every replica resolves `label` to `version`."""
    # GetModelStatus ignores labels. GetModelMetadata names the version that one resolves to.
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": version.model, "version_label": label},
        metadata_field=["signature_def"],
    )

    def probe(channel: grpc.Channel) -> str | None:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        found = stub.GetModelMetadata(request, _CALL_SECONDS).model_spec.version.value
        return None if found == version.version else f"it is still on version {found}"

    _await_replicas(server, probe, seconds, f"move {label} to version {version.version}")


def _load_state(channel: grpc.Channel, version: Version) -> str | None:
    request = get_model_status_pb2.GetModelStatusRequest(
        model_spec={"name": version.model, "version": {"value": version.version}}
    )
    stub = model_service_pb2_grpc.ModelServiceStub(channel)
    [status] = stub.GetModelStatus(request, _CALL_SECONDS).model_version_status
    if status.state == _Status.AVAILABLE:
        return None
    # END is not final: it may be left over from an earlier attempt, until the next poll.
    return f"its state is {_Status.State.Name(status.state)} {status.status.error_message}".strip()


def _await_replicas(server: str, probe: Probe, seconds: float, aim: str) -> None:
    deadline = time.monotonic() + seconds
    while waiting := _first_laggard(server, probe):
        if time.monotonic() > deadline:
            raise InputError(
                f"The model server at {server} did not {aim} within {seconds:g} s: {waiting}. "
                "Check that it runs and polls this workspace's serving/models.config, then try "
                "again."
            )
        time.sleep(_POLL_SECONDS)


def _first_laggard(server: str, probe: Probe) -> str | None:
    try:
        for address in _replicas(server):
            with grpc.insecure_channel(address) as channel:
                if waiting := probe(channel):
                    return waiting
    except grpc.RpcError as error:
        return f"{error.code().name}, {error.details()}"
    except socket.gaierror as error:
        return error.strerror
    return None


def _replicas(server: str) -> list[str]:
    """Every address behind the name, so that a headless Service reaches each replica once."""
    host, _, port = server.rpartition(":")
    found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    ipv4 = [f"{address[0]}:{port}" for family, *_, address in found if family == socket.AF_INET]
    return ipv4 or [f"[{address[0]}]:{port}" for *_, address in found]

"""Opening a server's ports, safely by default."""

import ipaddress
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from prometheus_client import start_http_server

from fancycle.core.config.serving import ServingConfig
from fancycle.core.errors import InputError
from fancycle.serving.guard import MAX_MESSAGE_BYTES, Guard
from fancycle.serving.telemetry import Telemetry

_SPARE_THREADS = 8  # They answer health checks and turn calls away while the rest are busy.


def check_exposure(settings: ServingConfig) -> None:
    try:
        loopback = ipaddress.ip_address(settings.host.strip("[]")).is_loopback
    except ValueError:
        loopback = settings.host == "localhost"
    if not (loopback or settings.tls_certificate or settings.insecure):
        raise InputError(
            f"On {settings.host!r}, anyone who reaches the port could read and write users' "
            "histories. Set serving.tls_certificate, tls_key and tls_client_ca, or pass "
            "--insecure if the network itself keeps strangers out."
        )


@contextmanager
def bound_server(
    settings: ServingConfig, telemetry: Telemetry
) -> Iterator[tuple[grpc.Server, str]]:
    """A gRPC server that holds its port but has not started, and its address."""
    check_exposure(settings)
    threads = settings.max_in_flight + _SPARE_THREADS
    with ThreadPoolExecutor(threads, "grpc") as pool:
        server = grpc.server(
            pool,
            interceptors=[Guard(settings.max_in_flight, telemetry)],
            maximum_concurrent_rpcs=4 * threads,
            options=[
                # By default a second server would quietly take half of the first one's calls.
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ],
        )
        host = f"[{settings.host.strip('[]')}]" if ":" in settings.host else settings.host
        yield server, f"{host}:{_bind(server, f'{host}:{settings.port}', settings)}"


def _bind(server: grpc.Server, address: str, settings: ServingConfig) -> int:
    try:
        if settings.tls_certificate and settings.tls_key and settings.tls_client_ca:
            pair = settings.tls_key.read_bytes(), settings.tls_certificate.read_bytes()
            credentials = grpc.ssl_server_credentials(
                [pair], settings.tls_client_ca.read_bytes(), require_client_auth=True
            )
            return server.add_secure_port(address, credentials)
        return server.add_insecure_port(address)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the serving.tls_ settings."
        ) from error
    except RuntimeError as error:
        tls = " Or the TLS files are not a matching PEM pair." if settings.tls_key else ""
        raise InputError(
            f"Cannot listen on {address}: the port is in use, or the address is not this "
            f"machine's. Stop the other server, or choose another --port or --host.{tls}"
        ) from error


@contextmanager
def metrics_server(host: str, port: int, telemetry: Telemetry) -> Iterator[int]:
    try:
        server, _ = start_http_server(port, host.strip("[]"), telemetry.registry)
    except OSError as error:
        raise InputError(
            f"Cannot serve metrics on port {port}: {error.strerror}. Choose another --metrics-port."
        ) from error
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()

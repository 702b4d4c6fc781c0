"""`fancycle serve`: TF Serving's protocol and the Ranker, on one port."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from fancycle.core.config import Config
from fancycle.core.quiet import load_tensorflow
from fancycle.core.workspace import Workspace
from fancycle.serving.network import bound_server, metrics_server
from fancycle.serving.ranker.journal import Journal
from fancycle.serving.ranker.ranker_pb2_grpc import add_RankerServicer_to_server
from fancycle.serving.ranker.ranking import Rank
from fancycle.serving.ranker.recording import Record
from fancycle.serving.ranker.scorer import Scorer
from fancycle.serving.ranker.situation import Situation
from fancycle.serving.registry import MODELS_CONFIG
from fancycle.serving.state import restore_histories
from fancycle.serving.store.histories import Histories
from fancycle.serving.telemetry import Telemetry

_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Service:
    address: str
    metrics_port: int | None


@contextmanager
def running(config: Config, port: int = 0) -> Iterator[Service]:
    """Serve until the block ends, then let calls in progress finish. Port 0 takes a free one."""
    settings, telemetry = config.serving.model_copy(update={"port": port}), Telemetry()
    with ExitStack() as stack:
        # The port comes first, so that one in use is reported before TensorFlow loads.
        server, address = stack.enter_context(bound_server(settings, telemetry))
        parts = _Parts(config, server, telemetry, stack)
        parts.add_ranker(parts.add_scorer())
        checks = _add_health(server, parts.services)
        server.start()
        stack.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        stack.callback(checks.enter_graceful_shutdown)
        metrics_port = settings.metrics_port
        if metrics_port is not None:
            metrics_port = stack.enter_context(
                metrics_server(settings.host, metrics_port, telemetry)
            )
        yield Service(address, metrics_port)


class _Parts:
    """Builds what answers calls. `stack` takes it all down again."""

    def __init__(
        self, config: Config, server: grpc.Server, telemetry: Telemetry, stack: ExitStack
    ) -> None:
        self._config, self._server, self._telemetry, self._stack = config, server, telemetry, stack
        self._workspace = Workspace.open(config.workspace)
        self._histories = Histories(self._workspace, config.serving.redis)
        stack.callback(self._histories.close)
        self._stopping = threading.Event()
        self.services = ["fancycle.v1.Ranker"]

    def add_scorer(self) -> Scorer:
        load_tensorflow()
        from fancycle.serving.predict.manager import Manager
        from fancycle.serving.predict.services import add_services
        from fancycle.serving.ranker.local import LocalScorer
        from fancycle.serving.ranker.remote import RemoteScorer

        settings = self._config.serving
        if settings.tf_serving:
            remote = RemoteScorer(settings.tf_serving, settings, self._workspace)
            return self._stack.enter_context(closing(remote))
        manager = Manager(self._workspace / MODELS_CONFIG, self._telemetry)
        self._stack.callback(manager.close)
        manager.refresh()
        self._poll("models", manager.refresh)
        self.services += add_services(self._server, manager)
        return LocalScorer(manager)

    def add_ranker(self, scorer: Scorer) -> None:
        config, workspace, telemetry = self._config, self._workspace, self._telemetry
        situation, histories = Situation(config, scorer, telemetry), self._histories

        def restore() -> None:
            for _ in restore_histories(config, histories, situation.caps):
                if self._stopping.is_set():
                    return

        situation.follow_registry()
        self._poll("registry", situation.follow_registry)
        for topic, task in (("catalogue", situation.follow_catalogue), ("history store", restore)):
            self._attempt(topic, task)
            self._poll(topic, task)
        ranker = SimpleNamespace(
            Rank=Rank(workspace, situation, histories, scorer, telemetry),
            Record=Record(config, workspace, situation, histories, Journal(workspace), telemetry),
        )
        add_RankerServicer_to_server(ranker, self._server)

    def _poll(self, topic: str, task: Callable[[], None]) -> None:
        """Each task has a thread, so that loading a large catalogue never delays a rollback."""

        def repeat() -> None:
            while not self._stopping.wait(self._config.serving.poll_seconds):
                self._attempt(topic, task)

        thread = threading.Thread(target=repeat, name=topic, daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(self._stopping.set)

    def _attempt(self, topic: str, task: Callable[[], None]) -> None:
        try:
            task()
        except Exception as error:  # What is loaded goes on serving, and the next poll tries again.
            self._telemetry.warn(topic, f"Cannot refresh the {topic}: {error}")


def _add_health(server: grpc.Server, services: list[str]) -> health.HealthServicer:
    checks = health.HealthServicer()
    for name in services:
        checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    return checks

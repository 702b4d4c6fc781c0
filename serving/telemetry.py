"""A server's Prometheus metrics, and warnings that must not flood its log."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from fancycle.core.progress import logger

_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)
_QUIET_SECONDS = 60


class Telemetry:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._calls = Counter("fancycle_calls", "Calls", ["method", "code"], registry=registry)
        self._seconds = Histogram(
            "fancycle_call_seconds", "Latency", ["method"], buckets=_BUCKETS, registry=registry
        )
        self.in_flight = Gauge("fancycle_calls_in_flight", "Calls at work", registry=registry)
        self.rankings = Counter(
            "fancycle_rankings",
            "Rankings, by what was missing for a fallback",
            ["arm", "model", "fallback"],
            registry=registry,
        )
        self.version = Gauge(
            "fancycle_model_version", "The last version to rank", ["arm"], registry=registry
        )
        self.recorded = Counter(
            "fancycle_recorded_impressions", "Lines added to the log", registry=registry
        )
        self.failed_loads = Counter(
            "fancycle_failed_loads", "Failed loads of a version", ["model"], registry=registry
        )
        self.catalogue_time = Gauge(
            "fancycle_catalogue_timestamp_seconds",
            "The start of the catalogue's day",
            registry=registry,
        )
        self._warned: dict[str, float] = {}

    def count_call(self, method: str, code: str, seconds: float) -> None:
        self._calls.labels(method, code).inc()
        self._seconds.labels(method).observe(seconds)

    def warn(self, topic: str, message: str) -> None:
        """Log at most one message a minute on a topic."""
        now = time.monotonic()
        if now >= self._warned.get(topic, now):
            self._warned[topic] = now + _QUIET_SECONDS
            logger.warning(message)

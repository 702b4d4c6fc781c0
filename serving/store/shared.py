"""Histories in Redis, which any number of Rankers can share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from fancycle.serving.breaker import Breaker
from fancycle.serving.store.backend import Change, StoreError

_PREFIX = "fancycle:"
_TIMEOUT_SECONDS = 2


class Shared:
    def __init__(self, url: str) -> None:
        self._breaker = Breaker(
            lambda error: isinstance(error, redis.TimeoutError),
            lambda: redis.TimeoutError("it is not answering"),
        )
        with _explained():
            self._redis = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                # Once, at once: enough to replace a connection that a restart has broken.
                retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
                max_connections=2048,
            )

    def get(self, key: str) -> bytes | None:
        with _explained(), self._breaker.attempt():
            return cast(bytes | None, self._redis.get(_PREFIX + key))

    def update(self, keys: Sequence[str], change: Change, seconds: int) -> None:
        names = [_PREFIX + key for key in keys]

        def attempt(pipeline: Any) -> None:
            values = change(pipeline.mget(names))
            pipeline.multi()
            for name, value in zip(names, values, strict=True):
                pipeline.set(name, value, ex=seconds)

        with _explained():
            self._redis.transaction(attempt, *names)

    def delete(self, key: str) -> None:
        with _explained():
            self._redis.delete(_PREFIX + key)

    def sweep(self) -> None:
        """Redis drops expired keys itself."""

    def close(self) -> None:
        self._redis.close()


@contextmanager
def _explained() -> Iterator[None]:
    """The URL stays out of the message, since it may hold a password."""
    try:
        yield
    except (redis.RedisError, ValueError) as error:
        raise StoreError(
            f"Cannot use Redis: {str(error).rstrip('.')}. Check that it runs, and serving.redis."
        ) from error

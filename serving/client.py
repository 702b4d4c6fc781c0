"""A client for the Ranker. It needs gRPC, and imports neither TensorFlow nor NumPy."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, Self

import grpc

from fancycle.core.errors import InputError
from fancycle.serving.ranker.ranker_pb2 import RankRequest, RecordRequest
from fancycle.serving.ranker.ranker_pb2_grpc import RankerStub

CHANNEL_OPTIONS = (
    # gRPC would wait up to two minutes to reconnect, and send every call to one replica.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.lb_policy_name", "round_robin"),
)


class RankerError(InputError):
    """A call failed with the gRPC status `code`."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Tls(NamedTuple):
    """PEM files: the authority that signed the server's certificate, and the client's own pair."""

    ca: Path
    certificate: Path
    key: Path


class ScoredItem(NamedTuple):
    item_id: str
    score: float
    fatigue: float | None


@dataclass(frozen=True)
class Ranking:
    """An answer with its question: all that `record` needs, in any process.

    To record impressions that no `rank` produced, make one from a user and a timestamp.
    `replayed` says that the caller set the clock, so a click's time is not the present.
    """

    user_id: str
    timestamp: int
    request_id: str = ""
    items: list[ScoredItem] = field(default_factory=list)
    arm: str = ""
    model: str = ""
    model_version: int = 0
    fallback: bool = False
    fallback_reason: str = ""
    context: Mapping[str, object] = field(default_factory=dict)
    categories: Mapping[str, str] = field(default_factory=dict)
    replayed: bool = True


class RankerClient:
    """Safe to share between threads. `timeout` is each call's deadline, in seconds."""

    def __init__(self, address: str, timeout: float = 10, tls: Tls | None = None) -> None:
        self._address, self._timeout = address, timeout
        if tls:
            credentials = grpc.ssl_channel_credentials(
                tls.ca.read_bytes(), tls.key.read_bytes(), tls.certificate.read_bytes()
            )
            self._channel = grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = RankerStub(self._channel)

    def rank(
        self,
        user_id: str,
        item_ids: Iterable[str],
        context: Mapping[str, object] | None = None,
        timestamp: int | None = None,
        categories: Mapping[str, str] | None = None,
    ) -> Ranking:
        """The items, best first. `categories` gives those of items that are new to the log."""
        with self._explained():
            request = RankRequest(
                user_id=user_id,
                item_ids=_listed(item_ids),
                context=_as_text(context or {}),
                categories=categories,
                timestamp=timestamp,
            )
            answer = self._stub.Rank(request, self._timeout)
        fatigue = answer.fatigue[:] or repeat(None)
        return Ranking(
            user_id=user_id,
            timestamp=answer.timestamp,
            request_id=answer.request_id,
            items=list(map(ScoredItem, answer.item_ids[:], answer.scores[:], fatigue)),
            arm=answer.arm,
            model=answer.model,
            model_version=answer.model_version,
            fallback=answer.fallback,
            fallback_reason=answer.fallback_reason,
            context=dict(context or {}),
            categories=dict(categories or {}),
            replayed=timestamp is not None,
        )

    def record(
        self,
        ranking: Ranking,
        shown: Iterable[str],
        clicked: Iterable[str] = (),
        click_times: Mapping[str, int] | None = None,
    ) -> None:
        """Report the items shown so far, in order, and those clicked. Call again as more happens.

        A click without an entry in `click_times` happened now; in a replay, as it was shown.
        """
        positions = {item: place for place, item in enumerate(dict.fromkeys(_listed(shown)))}
        default_time = ranking.timestamp if ranking.replayed else None
        clicks = {item: (click_times or {}).get(item, default_time) for item in _listed(clicked)}
        scores = {item.item_id: item.score for item in ranking.items}
        with self._explained():
            request = RecordRequest(
                user_id=ranking.user_id,
                request_id=ranking.request_id,
                timestamp=ranking.timestamp,
                context=_as_text(ranking.context),
                arm=ranking.arm,
                model=ranking.model,
                model_version=ranking.model_version,
                fallback=ranking.fallback,
            )
            for item in positions | clicks:
                request.impressions.add(
                    item_id=item,
                    category_id=ranking.categories.get(item),
                    position=positions.get(item),
                    score=scores.get(item),
                    clicked=item in clicks,
                    click_time=clicks.get(item),
                )
            self._stub.Record(request, self._timeout)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            message = f"{error.object!a} is not valid Unicode."
            raise RankerError(grpc.StatusCode.INVALID_ARGUMENT, message) from None
        except grpc.RpcError as error:
            message = f"The Ranker at {self._address} gave {error.code().name}: {error.details()}"
            raise RankerError(error.code(), message) from None


def _listed(ids: Iterable[str]) -> list[str]:
    if isinstance(ids, str):
        raise TypeError(f"Give a list of item ids, not the string {ids!r}.")
    return list(ids)


def _as_text(context: Mapping[str, object]) -> dict[str, str]:
    """As ingest would read each value from a log."""

    def text(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return {name: text(value) for name, value in context.items() if value is not None}

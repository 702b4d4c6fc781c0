"""One user's recent impressions: how they merge, what is kept, and how they are packed.

Merging is a union in which the earliest click wins. So it does not matter how often, or in what
order, the Ranker and the daily load bring the same impression.
"""

import time
import zlib
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson

from fancycle.core.clock import DAY
from fancycle.core.config.features import FeaturesConfig
from fancycle.features.history import NEVER, Clicks, Exposures

MAX_IMPRESSIONS = 20_000
_SLACK = 32  # Beyond the caps, for a request that is older than the newest events.
_MAX_UNSEEN = 1000


class Impression(NamedTuple):
    """`context` maps the columns of categorical context attributes to their values."""

    time: int
    request_id: str
    category_id: str
    item_id: str
    click_time: int
    context: dict[str, str]


@dataclass(frozen=True)
class Caps:
    """The most that any served model reads."""

    clicks: int
    exposures: int
    days: int

    @classmethod
    def covering(cls, *settings: FeaturesConfig) -> "Caps":
        return cls(
            max(each.history for each in settings),
            max(each.exposures for each in settings),
            max(each.lookback_days for each in settings),
        )


_identity = itemgetter(0, 1, 3)
_exposure = itemgetter(0, 1, 2)
_click = itemgetter(4, 3, 2)


def merge(packed: bytes | None, arrived: Iterable[Impression], caps: Caps) -> bytes:
    held = {_identity(row): row for row in _unpack(packed)}
    for row in arrived:
        if old := held.get(_identity(row)):
            row = row._replace(
                click_time=min(row.click_time, old.click_time),
                category_id=row.category_id or old.category_id,
                context=old.context | row.context,
            )
        held[_identity(row)] = row
    return _pack(_trimmed(sorted(held.values(), key=itemgetter(0, 1, 2, 3)), caps))


def news(packed: bytes | None, arrived: list[Impression]) -> list[bool]:
    """For each impression, whether it or its click is missing from the timeline."""
    held = {_identity(row): row.click_time for row in _unpack(packed)}
    return [row.click_time < held.get(_identity(row), NEVER + 1) for row in arrived]


def _trimmed(rows: list[Impression], caps: Caps) -> list[Impression]:
    """A request at the newest time sees nothing from that time on, so that is kept in addition."""
    newest = rows[-1].time
    oldest = min(newest, int(time.time() * 1000)) - (caps.days + 1) * DAY
    exposures = sorted({_exposure(row) for row in rows if row.time >= oldest})
    clicks = sorted(_click(row) for row in rows if oldest <= row.click_time < NEVER)
    first_exposure = _first_kept(exposures, newest, caps.exposures)
    first_click = _first_kept(clicks, newest, caps.clicks)
    kept = [
        row
        for row in rows
        if _exposure(row) >= first_exposure
        or (row.click_time < NEVER and _click(row) >= first_click)
    ]
    return kept[-MAX_IMPRESSIONS:]


def _first_kept(events: list[tuple[Any, ...]], newest: int, cap: int) -> tuple[Any, ...]:
    unseen = len(events) - bisect_left(events, (newest,))
    kept = events[-(cap + _SLACK + min(unseen, _MAX_UNSEEN)) :]
    return kept[0] if kept else (NEVER,)


def _pack(rows: list[Impression]) -> bytes:
    """First what a model reads, then each exposure's items, which only merging needs."""
    exposures, items = [], []
    for key, group in groupby(rows, _exposure):
        shown = list(group)
        context = shown[0].context
        for row in shown[1:]:
            if row.context != context:  # Training takes the least value, as `exposures_query` says.
                context = context | {c: min(v, context.get(c, v)) for c, v in row.context.items()}
        first_click = min(row.click_time for row in shown)
        exposures.append((key[0], key[2], context, len(shown), first_click))
        clicked = {row.item_id: row.click_time for row in shown if row.click_time < NEVER}
        items.append((key[1], [row.item_id for row in shown], clicked))
    clicks = sorted(_click(row) for row in rows if row.click_time < NEVER)
    columns = [list(zip(*events, strict=True)) for events in (clicks, exposures)]
    return b"".join(zlib.compress(orjson.dumps(part), 1) for part in (columns, items))


def _unpack(packed: bytes | None) -> list[Impression]:
    if not packed:
        return []
    stream = zlib.decompressobj()
    _, (times, categories, contexts, _, _) = orjson.loads(stream.decompress(packed))
    items = orjson.loads(zlib.decompress(stream.unused_data))
    return [
        Impression(when, request_id, category, item, clicked.get(item, NEVER), context)
        for when, category, context, (request_id, shown, clicked) in zip(
            times, categories, contexts, items, strict=True
        )
        for item in shown
    ]


class History:
    """A packed timeline, opened for reading."""

    def __init__(self, packed: bytes | None) -> None:
        opened: Any = orjson.loads(zlib.decompressobj().decompress(packed)) if packed else ([], [])
        clicks, self._exposures = opened[0] or [()] * 3, opened[1] or [()] * 5
        self.clicks = Clicks(0, _times(clicks[0]), _texts(clicks[1]), _texts(clicks[2]))
        self.newest: int = max((*clicks[0][-1:], *self._exposures[0][-1:]), default=0)

    def exposures(self, settings: FeaturesConfig) -> Exposures:
        times, categories, contexts, shown, click_times = self._exposures
        column = settings.surface.column if settings.surface else ""
        surfaces = _texts([context.get(column, "") for context in contexts])
        return Exposures(
            0, _times(times), _texts(categories), surfaces, _times(shown), _times(click_times)
        )


def _times(values: Iterable[int]) -> np.ndarray:
    return np.array(values, np.int64)


def _texts(values: Iterable[str]) -> np.ndarray:
    return np.array(values, object)

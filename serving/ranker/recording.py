"""`Record`: what was shown and clicked goes to the log first, then to the history store."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import grpc

from fancycle.core.config import Config
from fancycle.core.workspace import Workspace
from fancycle.ingest import erasure
from fancycle.serving.guard import CallError, Code, invalid
from fancycle.serving.ranker import checks
from fancycle.serving.ranker.journal import Journal, as_impression
from fancycle.serving.ranker.ranker_pb2 import Impression, RecordRequest, RecordResponse
from fancycle.serving.ranker.situation import Situation
from fancycle.serving.store.backend import StoreError
from fancycle.serving.store.histories import Histories
from fancycle.serving.telemetry import Telemetry

Row = dict[str, Any]


@dataclass(frozen=True)
class Record:
    config: Config
    workspace: Workspace
    situation: Situation
    histories: Histories
    journal: Journal
    telemetry: Telemetry

    def __call__(self, request: RecordRequest, _: grpc.ServicerContext) -> RecordResponse:
        user_id = checks.identifier(request.user_id, "user_id")
        rows = self._rows(user_id, request)
        if rows and not erasure.is_erased(self.workspace, user_id):
            try:
                self._keep(user_id, rows)
            except StoreError as error:
                message = f"Logged, but not yet in the user's history; send it again. {error}"
                self.telemetry.warn("record", message)
                raise CallError(Code.UNAVAILABLE, message) from None
        return RecordResponse()

    def _keep(self, user_id: str, rows: list[Row]) -> None:
        """What the store holds is already in a log, so a repeated call writes nothing."""
        attributes = tuple(self.situation.context.values())
        impressions = [as_impression(row, attributes) for row in rows]
        try:
            news = self.histories.news(user_id, impressions)
        except StoreError:
            self._log(user_id, rows)
            raise
        if any(news):
            self._log(user_id, list(compress(rows, news)))
            self.histories.add({user_id: list(compress(impressions, news))}, self.situation.caps)

    def _log(self, user_id: str, rows: list[Row]) -> None:
        try:
            self.journal.append(rows)
        except OSError as error:
            message = f"Nothing was recorded, since the log cannot be written: {error.strerror}."
            self.telemetry.warn("log", message)
            raise CallError(Code.UNAVAILABLE, message) from None
        self.telemetry.recorded.inc(len(rows))
        if erasure.is_erased(self.workspace, user_id):  # An erasure ran since the call began.
            erasure.erase_user(self.config, user_id)

    def _rows(self, user_id: str, request: RecordRequest) -> list[Row]:
        checks.few(len(request.impressions), "impressions")
        timestamp = checks.moment(request.timestamp, "timestamp")
        names = self.situation.context
        context = dict.fromkeys(names) | checks.context(request.context, names)
        origin = {
            "model": checks.text(request.model, "model") or None,
            "model_version": request.model_version or None,
            "fallback": request.fallback,
        }
        identity = {
            "user_id": user_id,
            "timestamp": timestamp,
            "request_id": checks.text(request.request_id, "request_id") or str(timestamp),
            "arm": checks.text(request.arm, "arm") or None,
        }
        items = [checks.identifier(each.item_id, "An item id") for each in request.impressions]
        known = self.situation.lookup.candidates(items, {})["category_id"]
        # A context column may be called "model" or "score". Training reads it, so it wins.
        return [
            {
                **origin,
                "score": each.score if each.HasField("score") else None,
                **context,
                **identity,
                "item_id": item,
                **_outcome(each, category, timestamp),
            }
            for each, item, category in zip(request.impressions, items, known, strict=True)
        ]


def _outcome(given: Impression, category: str, timestamp: int) -> Row:
    click_time = None
    if given.HasField("click_time"):
        if not given.clicked:
            raise invalid(f"{given.item_id} has a click_time, but clicked is not set.")
        click_time = max(checks.moment(given.click_time, "click_time"), timestamp)
    elif given.clicked:
        click_time = max(checks.now(), timestamp)
    if given.HasField("category_id"):
        category = checks.text(given.category_id, "A category")
    return {
        "category_id": category,
        "clicked": given.clicked,
        "click_time": click_time,
        "position": given.position if given.HasField("position") else None,
    }

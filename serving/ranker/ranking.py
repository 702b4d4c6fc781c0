"""`Rank`: from a user and candidate ids to the model's inputs, and on to an order."""

import uuid
from dataclasses import dataclass

import grpc
import numpy as np

from fancycle.core.workspace import Workspace
from fancycle.features.records import Columns
from fancycle.ingest.erasure import is_erased
from fancycle.serving.guard import CallError
from fancycle.serving.ranker import checks
from fancycle.serving.ranker.ranker_pb2 import RankRequest, RankResponse
from fancycle.serving.ranker.scorer import Query, Scored, Scorer
from fancycle.serving.ranker.situation import Situation
from fancycle.serving.store.backend import StoreError
from fancycle.serving.store.histories import Histories
from fancycle.serving.store.timeline import History
from fancycle.serving.telemetry import Telemetry

_CLOCK_SKEW = 5000  # Milliseconds by which another replica's clock may be ahead.
_MODEL_SHARE = 0.8  # Of the caller's remaining time; the rest is for sending a fallback.
_PRIOR_IMPRESSIONS = 20


@dataclass(frozen=True)
class Rank:
    workspace: Workspace
    situation: Situation
    histories: Histories
    scorer: Scorer
    telemetry: Telemetry

    def __call__(self, request: RankRequest, call: grpc.ServicerContext) -> RankResponse:
        faults: dict[str, str] = {}
        query = self._query(request, faults)
        arm, model, label = self.situation.route(query.user_id)
        items = query.candidates["item_id"]
        try:
            if len(items):
                scored = self.scorer.score(
                    model, label, query, call.time_remaining() * _MODEL_SHARE
                )
            else:
                scored = Scored(self.scorer.version(model, label), {"scores": np.zeros(0)})
        except CallError as error:
            faults["model"] = f"Ranking by click rate, without a model. {error}"
            scored = Scored(0, {"scores": click_rates(query.candidates)})
        self._report(arm, model, scored.version, faults)
        order = np.argsort(-scored.outputs["scores"], kind="stable")
        return RankResponse(
            request_id=uuid.uuid4().hex,
            timestamp=query.timestamp,
            arm=arm,
            model=model,
            model_version=scored.version,
            fallback=bool(faults),
            fallback_reason=" ".join(faults.values()),
            item_ids=items[order].tolist(),
            **{name: values[order].tolist() for name, values in scored.outputs.items()},
        )

    def _query(self, request: RankRequest, faults: dict[str, str]) -> Query:
        user_id, lookup = checks.identifier(request.user_id, "user_id"), self.situation.lookup
        item_ids, categories = (
            checks.item_ids(request.item_ids),
            checks.categories(request.categories),
        )
        context = checks.context(request.context, self.situation.context)
        user, history = {}, History(None)
        if not is_erased(self.workspace, user_id):
            user = lookup.user(user_id)
            try:
                history = self.histories.read(user_id)
            except StoreError as error:
                faults["history"] = f"Ranking without the user's history. {error}"
        timestamp = checks.now()
        if request.HasField("timestamp"):
            timestamp = checks.moment(request.timestamp, "timestamp")
        elif timestamp <= history.newest < timestamp + _CLOCK_SKEW:
            timestamp = history.newest + 1  # A request sees only what is strictly before it.
        return Query(
            user_id, timestamp, context, user, history, lookup.candidates(item_ids, categories)
        )

    def _report(self, arm: str, model: str, version: int, faults: dict[str, str]) -> None:
        self.telemetry.rankings.labels(arm, model, max(faults, default="")).inc()
        self.telemetry.version.labels(arm).set(version)
        for topic, message in faults.items():
            self.telemetry.warn(topic, message)


def click_rates(candidates: Columns) -> np.ndarray:
    """The fallback score: each item's recent click rate, shrunk towards its category's."""
    category = candidates["category_clicks"] / (
        candidates["category_impressions"] + _PRIOR_IMPRESSIONS
    )
    clicks = candidates["item_clicks"] + _PRIOR_IMPRESSIONS * category
    return clicks / (candidates["item_impressions"] + _PRIOR_IMPRESSIONS)

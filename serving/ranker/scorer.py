"""What the Ranker asks of a model, and the model's inputs for one request."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fancycle.core.config.features import Attribute, FeaturesConfig
from fancycle.features.history import gather
from fancycle.features.records import Columns
from fancycle.features.statistics import COLUMNS
from fancycle.serving.ranker.checks import Context
from fancycle.serving.store.timeline import History


@dataclass(frozen=True)
class Query:
    """All that is known of a request. Each model takes from it what its settings say."""

    user_id: str
    timestamp: int
    context: Context
    user: Columns
    history: History
    candidates: Columns

    def inputs(self, settings: FeaturesConfig) -> dict[str, Columns]:
        """The signature's inputs by group: one value each for "request", a list for the others."""
        timestamp = np.array([self.timestamp])
        past = gather(self.history.clicks, self.history.exposures(settings), 0, timestamp, settings)
        request = {"user_id": np.array([self.user_id], object), "timestamp": timestamp}
        candidates = {name: self.candidates[name] for name in ("item_id", "category_id", *COLUMNS)}
        for attribute in settings.attributes:
            group = candidates if attribute.side == "item" else request
            group[attribute.column] = self._values(attribute)
        lists = {name: each.columns for name, each in past.items()}
        return {"request": request, "candidates": candidates, **lists}

    def _values(self, attribute: Attribute) -> np.ndarray:
        """A column that the config has since dropped, or given another type, counts as missing."""
        values: np.ndarray | None
        if attribute.side == "context":
            value = self.context.get(attribute.name)
            values = None if value is None else np.array([value], _dtype(isinstance(value, float)))
        else:
            values = (self.user if attribute.side == "user" else self.candidates).get(
                attribute.column
            )
        if values is not None and values.dtype == _dtype(attribute.numeric):
            return values
        size = len(self.candidates["item_id"]) if attribute.side == "item" else 1
        return np.full(size, np.nan if attribute.numeric else "", _dtype(attribute.numeric))


def _dtype(numeric: bool) -> type:
    return np.float32 if numeric else object


class Scored(NamedTuple):
    """`outputs` has `scores`, and `fatigue` where the model has it, one value a candidate."""

    version: int
    outputs: Columns


class Scorer(Protocol):
    """Both methods raise `CallError` when the model cannot answer."""

    def version(self, model: str, label: str) -> int: ...

    def score(self, model: str, label: str, query: Query, seconds: float) -> Scored: ...

"""Scoring with the models that this process has loaded."""

from fancycle.serving.guard import CallError, Code
from fancycle.serving.model_info import INFO_FILE
from fancycle.serving.predict.manager import Manager
from fancycle.serving.ranker.scorer import Query, Scored


class LocalScorer:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager

    def version(self, model: str, label: str) -> int:
        return self._manager.find(model, label=label).version

    def score(self, model: str, label: str, query: Query, seconds: float) -> Scored:
        servable = self._manager.find(model, label=label)
        if servable.info is None:
            raise CallError(Code.FAILED_PRECONDITION, f"{model} has no {INFO_FILE}.")
        inputs = {
            name: values if group == "request" else values[None]
            for group, columns in query.inputs(servable.info.features).items()
            for name, values in columns.items()
        }
        outputs = servable.run(inputs)
        return Scored(servable.version, {name: values[0] for name, values in outputs.items()})

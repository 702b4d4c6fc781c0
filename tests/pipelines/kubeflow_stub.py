"""The part of Kubeflow Pipelines' v2beta1 REST API that `schedule` calls, kept in memory."""

import email
import json
import uuid
from urllib.parse import parse_qsl, urlsplit

_ID_FIELDS = {
    "experiments": "experiment_id",
    "pipelines": "pipeline_id",
    "pipeline_versions": "pipeline_version_id",
    "recurringRuns": "recurring_run_id",
}


class KubeflowStub:
    def __init__(self):
        self.held = {kind: [] for kind in _ID_FIELDS}
        self.tokens, self.refuses_runs = set(), False

    def __call__(self, method, url, headers, body):
        self.tokens.add(headers["Authorization"])
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query))
        match method, parts.path.removeprefix("/apis/v2beta1/").split("/"):
            case "GET", ["healthz"]:
                return 200, {"multi_user": False}
            case "GET", ["experiments" | "pipelines" as kind]:
                return self._list(kind, query)
            case "GET", ["pipelines", pipeline, "versions"]:
                return self._list("pipeline_versions", query, pipeline_id=pipeline)
            case "GET", ["recurringruns"]:
                return self._list("recurringRuns", query, experiment_id=query["experiment_id"])
            case "POST", ["experiments"]:
                return self._add("experiments", json.loads(body))
            case "POST", ["pipelines", "upload"]:
                status, pipeline = self._add("pipelines", {"display_name": query["name"]})
                self._upload(query["name"], pipeline.get("pipeline_id"), headers, body)
                return status, pipeline
            case "POST", ["pipelines", "upload_version"]:
                return self._upload(query["name"], query["pipelineid"], headers, body)
            case "POST", ["recurringruns"] if self.refuses_runs:
                return 403, {"message": "not authorised"}
            case "POST", ["recurringruns"]:
                return self._add("recurringRuns", json.loads(body), unique=False)
            case "DELETE", ["recurringruns", id_]:
                runs = self.held["recurringRuns"]
                runs.remove(next(run for run in runs if run["recurring_run_id"] == id_))
                return 200, {}
        return 404, {"message": f"no route for {method} {parts.path}"}

    def _list(self, kind, query, **wanted):
        for predicate in json.loads(query["filter"])["predicates"]:
            assert predicate["operation"] in ("EQUALS", 1)
            wanted[predicate["key"]] = predicate["stringValue"]
        found = [item for item in self.held[kind] if wanted.items() <= item.items()]
        return 200, {kind: found, "total_size": len(found)} if found else {}  # Empty is left out.

    def _add(self, kind, item, unique=True):
        if unique and any(item["display_name"] == old["display_name"] for old in self.held[kind]):
            return 409, {"message": "the name already exists"}
        self.held[kind].append(item | {_ID_FIELDS[kind]: str(uuid.uuid4())})
        return 200, self.held[kind][-1]

    def _upload(self, name, pipeline, headers, body):
        form = email.message_from_bytes(
            f"Content-Type: {headers['Content-Type']}\n\n".encode() + body
        )
        [file] = form.get_payload()
        assert file.get_param("name", header="Content-Disposition") == "uploadfile"
        version = {"display_name": name, "pipeline_id": pipeline, "yaml": file.get_payload()}
        return self._add("pipeline_versions", version)

"""Compiling a pipeline for Kubeflow, and keeping one recurring run of it."""

import io
import json
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import kfp
import kfp_server_api
import urllib3

from fancycle.components.ingest import SCHEDULED
from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.core.files import digest, staged_file
from fancycle.core.progress import say
from fancycle.models.catalogue import spec_of
from fancycle.pipelines.cron import to_kubeflow
from fancycle.pipelines.graphs import ab_pipeline, daily_pipeline
from fancycle.pipelines.tasks import MOUNT, ClusterTasks
from fancycle.serving.registry import served_name

TOKEN_VARIABLE = "FANCYCLE_KUBEFLOW_TOKEN"


def compile_pipeline(config: Config, out: Path, *, ab: bool = False) -> None:
    """Write the daily pipeline, or with `ab` the A/B report's, as YAML."""
    if out.suffix not in (".yaml", ".yml"):
        raise InputError(f"A compiled pipeline is YAML, and {out} is not. End --out in .yaml.")
    spec_of(config.training)  # A wrong model name fails here, not in tomorrow's run.
    tasks = ClusterTasks(config)
    with staged_file(out) as staging:
        graph = ab_pipeline(tasks) if ab else daily_pipeline(tasks)
        kfp.compiler.Compiler().compile(graph, str(staging))
    if secrets := ", ".join(tasks.settings.secrets):
        say(f"Secrets are left out. The Secret {config.kubeflow.secret} must hold: {secrets}.")
    for source in filter(None, (*config.data.logs, config.data.items, config.data.users)):
        if "://" not in source and not Path(source).is_relative_to(MOUNT):
            say(f"Warning: pods will not find {source}. Give a URL, or a path under {MOUNT}.")


def schedule_pipeline(config: Config, *, ab: bool = False) -> str:
    """Upload a version and make it the only recurring run of its name. Returns that name."""
    cluster, cron = config.kubeflow, to_kubeflow(config.kubeflow.cron)
    name = "fancycle-ab-report" if ab else f"fancycle-daily-{served_name(config)}"
    with tempfile.TemporaryDirectory() as folder, _connected(config) as client:
        package = Path(folder, "pipeline.yaml")
        compile_pipeline(config, package, ab=ab)
        experiment = client.create_experiment(cluster.experiment, namespace=cluster.namespace)
        pipeline_id, version_id = _upload(client, name, package, cluster.namespace)
        replaced = client.list_recurring_runs(
            experiment_id=experiment.experiment_id, filter=_named(name), page_size=100
        )
        # The new run comes first, so a failure never leaves none. The next call removes a double.
        client.create_recurring_run(
            experiment_id=experiment.experiment_id,
            job_name=name,
            cron_expression=cron,
            pipeline_id=pipeline_id,
            version_id=version_id,  # Without a pinned version, the scheduled time is not passed.
            params={"date": SCHEDULED},
            max_concurrency=1,
            no_catchup=True,  # One run trains on every day that was missed.
        )
        for old in replaced.recurring_runs or ():
            client.delete_recurring_run(old.recurring_run_id)
    return name


def _upload(client: kfp.Client, name: str, package: Path, namespace: str | None) -> tuple[str, str]:
    """The ids of the pipeline, and of the version with this content."""
    pipeline_id = client.get_pipeline_id(name, namespace)
    if pipeline_id is None:
        pipeline_id = client.upload_pipeline(str(package), name, namespace=namespace).pipeline_id
    version_name = f"{name}-{digest(package.read_text(encoding='utf-8'))[:10]}"
    same = client.list_pipeline_versions(pipeline_id, filter=_named(version_name)).pipeline_versions
    [version, *_] = same or [
        client.upload_pipeline_version(str(package), version_name, pipeline_id)
    ]
    return pipeline_id, version.pipeline_version_id


def _named(name: str) -> str:
    predicate = {"operation": "EQUALS", "key": "display_name", "stringValue": name}
    return json.dumps({"predicates": [predicate]})


@contextmanager
def _connected(config: Config) -> Iterator[kfp.Client]:
    """A quiet client, for the configured host alone: left to itself it would hunt for a cluster."""
    host, namespace = config.kubeflow.host, config.kubeflow.namespace
    if not host or not host.startswith(("http://", "https://")):
        raise InputError(
            "Give the Kubeflow Pipelines API's URL, with http:// or https://, "
            "as --host or kubeflow.host."
        )
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            token = os.environ.get(TOKEN_VARIABLE)
            yield kfp.Client(host, namespace=namespace or "kubeflow", existing_token=token)
    except kfp_server_api.ApiException as error:
        raise InputError(
            f"Kubeflow at {host} answered {error.status} {error.reason}: {str(error.body)[:300]}\n"
            f"Check kubeflow.namespace, and the token in {TOKEN_VARIABLE}."
        ) from error
    except (urllib3.exceptions.HTTPError, TimeoutError) as error:
        raise InputError(
            f"No Kubeflow Pipelines API answers at {host}. Check --host, any port forward, "
            f"and the token in {TOKEN_VARIABLE}."
        ) from error

"""Turning steps into tasks, and what a task needs on a cluster."""

from collections.abc import Callable
from pathlib import Path

from kfp import dsl, kubernetes

from fancycle.components.alerts import WEBHOOK_VARIABLE
from fancycle.components.settings import pack
from fancycle.core.config import Config

MOUNT = Path("/workspace")

_VERDICTS = ("stop_if_invalid", "stop_if_refused")  # A retry would fail the same way.
_SMALL = (*_VERDICTS, "plan", "finish")
_OBJECT_STORE_KEYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_REGION",
    "AWS_ENDPOINT_URL",
)


class Tasks:
    """Makes the tasks of one local run."""

    scheduled_time = ""

    def __init__(self, config: Config, run_id: str) -> None:
        self.config, self.run_id, self.settings = config, run_id, pack(config)

    def adder(self, settings: object) -> Callable[..., dsl.PipelineTask]:
        """A function that adds a step to the pipeline whose parameter is `settings`."""

        def add(step: Callable[..., object], **inputs: object) -> dsl.PipelineTask:
            image = self._image(step.__name__)
            component = dsl.component(step, base_image=image, install_kfp_package=False)
            task = component(settings=settings, run_id=self.run_id, **inputs)
            # Kubeflow's cache key ignores what a step reads from disk, so would replay yesterday.
            task.set_caching_options(False)
            self._equip(task, step.__name__)
            return task

        return add

    def _image(self, step: str) -> str:
        cluster = self.config.kubeflow
        on_gpu = step == "train" and self.config.training.gpus
        return (cluster.gpu_image if on_gpu else None) or cluster.image

    def _equip(self, task: dsl.PipelineTask, step: str) -> None:
        """A local task has the whole machine, and its user can run it again."""


class ClusterTasks(Tasks):
    """Makes pods, with resources, retries, secrets and the workspace's volume."""

    scheduled_time = dsl.PIPELINE_JOB_SCHEDULE_TIME_UTC_PLACEHOLDER

    def __init__(self, config: Config) -> None:
        mounted = config.model_copy(update={"workspace": MOUNT})
        super().__init__(mounted, dsl.PIPELINE_JOB_ID_PLACEHOLDER)

    def _equip(self, task: dsl.PipelineTask, step: str) -> None:
        cluster, gpus = self.config.kubeflow, self.config.training.gpus
        cpus, memory = (0.25, "1Gi") if step in _SMALL else (cluster.cpus, cluster.memory)
        if step == "train":
            cpus, memory = cluster.train_cpus, cluster.train_memory
            if gpus:
                task.set_accelerator_type(cluster.accelerator).set_accelerator_limit(gpus)
        task.set_cpu_request(f"{round(cpus * 1000)}m")
        task.set_memory_request(memory).set_memory_limit(memory)
        if cluster.retries and step not in (*_VERDICTS, "finish"):
            # The default policy retries a lost pod, but not one that exits with an error.
            task.set_retry(cluster.retries, backoff_duration="60s", policy="Always")
        kubernetes.mount_pvc(task, cluster.volume, str(MOUNT))
        keys = sorted({WEBHOOK_VARIABLE, *self.settings.secrets, *_OBJECT_STORE_KEYS})
        kubernetes.use_secret_as_env(task, cluster.secret, {k: k for k in keys}, optional=True)

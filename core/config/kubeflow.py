from pydantic import Field

from fancycle.core.config.section import Section

_MEMORY = r"^\d+(\.\d+)?[KMGT]i?$"


class KubeflowConfig(Section):
    """`[kubeflow]`: how the pipeline runs on a cluster."""

    host: str | None = Field(
        None, description="The URL of the Kubeflow Pipelines API, for `schedule`."
    )
    namespace: str | None = Field(
        None, description="Your profile's namespace, on a multi-user installation."
    )
    experiment: str = Field("fancycle", description="The experiment that holds the runs.")
    cron: str = Field(
        "0 3 * * *", description="When to run: five-field cron, in the installation's time zone."
    )
    image: str = Field("fancycle:latest", description="The image that every step runs in.")
    gpu_image: str | None = Field(
        None, description="The train step's image when `training.gpus` is set, if not `image`."
    )
    accelerator: str = Field("nvidia.com/gpu", description="The resource name of a GPU.")
    volume: str = Field(
        "fancycle-workspace", description="The ReadWriteMany claim mounted at `/workspace`."
    )
    secret: str = Field(
        "fancycle-secrets", description="The Secret that holds passwords, keys and the webhook."
    )
    cpus: float = Field(2, gt=0, description="The cores that a step which reads data requests.")
    memory: str = Field("8Gi", pattern=_MEMORY, description="The memory that such a step gets.")
    train_cpus: float = Field(4, gt=0, description="The cores that the train step requests.")
    train_memory: str = Field(
        "16Gi", pattern=_MEMORY, description="The memory that the train step gets."
    )
    retries: int = Field(2, ge=0, le=10, description="How often a failed step is tried again.")

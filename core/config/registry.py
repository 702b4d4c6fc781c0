from typing import Literal

from pydantic import Field

from fancycle.core.config.section import Section


class RegistryConfig(Section):
    """`[registry]`: labels and retention of versions."""

    name: str | None = Field(
        None,
        description="The name that the model is served under, if not `training.model`.",
    )
    label: Literal["stable", "canary"] = Field(
        "stable",
        description="The label that a run moves; with `canary`, only `promote` moves `stable`.",
    )
    server: str | None = Field(
        None,
        pattern=r"^\S+:\d{1,5}$",
        description="The `host:port` that must confirm a version before its label moves, if not "
        "`serving.tf_serving`.",
    )
    server_timeout_seconds: float = Field(
        300, gt=0, description="How long that server may take to load a version or move a label."
    )
    mounted_at: str | None = Field(
        None,
        pattern=r"^/",
        description="The path at which TF Serving sees the workspace, if not where runs see it.",
    )
    keep: int = Field(
        7,
        ge=1,
        description="How many recent versions of a model stay, besides live and rollback versions.",
    )
    keep_unused_hours: float = Field(
        72,
        ge=0,
        description="How long features, checkpoints and exports that no version needs stay.",
    )

from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from fancycle.core.config.section import Section


class ServingConfig(Section):
    """`[serving]`: the model server and the Ranker."""

    host: str = Field(
        "127.0.0.1", description="The address to bind; beyond loopback it needs TLS or `insecure`."
    )
    port: int = Field(8500, ge=0, le=65535, description="The gRPC port; 0 takes any free one.")
    metrics_port: int | None = Field(
        None, ge=0, le=65535, description="Serve Prometheus metrics over HTTP on this port."
    )
    tls_certificate: Path | None = Field(None, description="The server's certificate chain (PEM).")
    tls_key: Path | None = Field(None, description="The server's private key (PEM).")
    tls_client_ca: Path | None = Field(
        None, description="The authority (PEM) that must have signed each client's certificate."
    )
    insecure: bool = Field(
        False, description="Allow an address beyond loopback with no encryption or authentication."
    )
    redis: SecretStr | None = Field(
        None,
        description="A `redis://` URL for users' histories, instead of a file in the workspace.",
    )
    tf_serving: str | None = Field(
        None, description="The `host:port` of a TF Serving that scores, instead of this process."
    )
    tf_serving_timeout_seconds: float = Field(
        1.0, gt=0, description="How long the Ranker waits for TF Serving before it falls back."
    )
    tf_serving_width: int = Field(
        100, ge=1, le=1000, description="Candidates in each row of a request to TF Serving."
    )
    max_in_flight: int = Field(
        64, ge=1, le=1024, description="Calls in progress beyond which new ones are shed."
    )
    poll_seconds: float = Field(
        1.0, gt=0, description="How often the server looks for new models and a new catalogue."
    )

    @field_validator("redis")
    @classmethod
    def _check_scheme(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("give a URL such as redis://HOST:6379/0")
        return url

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        files = (self.tls_certificate, self.tls_key, self.tls_client_ca)
        if any(files) and not all(files):
            raise ValueError("TLS needs all of tls_certificate, tls_key and tls_client_ca")
        return self

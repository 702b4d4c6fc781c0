from pydantic import Field, SecretStr, field_validator

from fancycle.core.config.section import Section


class AlertsConfig(Section):
    """`[alerts]`: where failures and refusals are reported."""

    webhook: SecretStr | None = Field(
        None,
        description="The URL that failures and refusals are posted to; "
        "`FANCYCLE_ALERTS_WEBHOOK` in the environment also sets it.",
    )

    @field_validator("webhook")
    @classmethod
    def _check_scheme(cls, webhook: SecretStr | None) -> SecretStr | None:
        if webhook and not webhook.get_secret_value().startswith(("https://", "http://")):
            raise ValueError("a webhook starts with https:// or http://")
        return webhook

from fancycle.core.config.section import Section


class DataConfig(Section):
    """`[data]`: where the logs and tables are, and how to read them."""

    logs: tuple[str, ...] = ()
    items: str | None = None
    users: str | None = None
    timezone: str = "UTC"
    positives_only: bool = False

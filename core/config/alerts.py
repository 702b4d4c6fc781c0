from fancycle.core.config.section import Section


class AlertsConfig(Section):
    """`[alerts]`: where failures and refusals are reported."""

from fancycle.core.config.section import Section


class RegistryConfig(Section):
    """`[registry]`: labels and retention of versions."""

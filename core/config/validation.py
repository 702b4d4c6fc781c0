from fancycle.core.config.section import Section


class ValidationConfig(Section):
    """`[validation]`: what a day of the log must look like."""

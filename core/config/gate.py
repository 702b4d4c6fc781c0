from fancycle.core.config.section import Section


class GateConfig(Section):
    """`[gate]`: what a model must show before it is pushed."""

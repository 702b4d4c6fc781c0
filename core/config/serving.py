from fancycle.core.config.section import Section


class ServingConfig(Section):
    """`[serving]`: the model server and the Ranker."""

from fancycle.core.config.section import Section


class KubeflowConfig(Section):
    """`[kubeflow]`: how the pipeline runs on a cluster."""

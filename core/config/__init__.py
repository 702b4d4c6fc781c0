"""The settings in `fancycle.toml`, one module a table."""

from fancycle.core.config.loading import load_config
from fancycle.core.config.root import Config

__all__ = ["Config", "load_config"]

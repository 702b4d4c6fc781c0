"""How work tells whoever is watching what it is doing."""

import logging

logger = logging.getLogger("fancycle")


def say(message: str) -> None:
    """A line that the user should read."""
    logger.info(message)


def advance(label: str, done: int, total: int) -> None:
    """The state of a progress bar."""
    logger.debug("%s: %d of %d", label, done, total, extra={"progress": (label, done, total)})

from fancycle.core.files import Manifest


class Validation(Manifest):
    """`report` is an HTML page in the workspace. A run with `blockers` must stop."""

    report: str
    blockers: tuple[str, ...]
    warnings: tuple[str, ...]
    override: str | None = None

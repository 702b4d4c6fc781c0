"""Errors that users see as a message and an exit code, never as a traceback."""


class FancycleError(Exception):
    """Our fault."""

    exit_code = 1


class InputError(FancycleError):
    """Bad input or failed validation. The message names the file, the cause and the remedy."""

    exit_code = 2


class RefusedError(FancycleError):
    """The gate refused a model. The message gives the value, the threshold and what to do."""

    exit_code = 3

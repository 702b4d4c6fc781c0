"""What the history store needs of the place that holds its bytes."""

from collections.abc import Callable, Sequence
from typing import Protocol

from fancycle.core.errors import InputError

Change = Callable[[list[bytes | None]], list[bytes]]


class StoreError(InputError):
    """The history store cannot be reached, read or written."""


class Backend(Protocol):
    """Keys and values, safe to use from several threads and processes."""

    def get(self, key: str) -> bytes | None: ...

    def update(self, keys: Sequence[str], change: Change, seconds: int) -> None:
        """Replace the values by `change(values)` in one step; they expire after `seconds`."""

    def delete(self, key: str) -> None: ...

    def sweep(self) -> None:
        """Drop what has expired."""

    def close(self) -> None: ...

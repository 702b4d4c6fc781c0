"""Keeping a dependency that has gone silent from tying up every call."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TIMEOUTS_IN_A_ROW = 3


class Breaker:
    """After a few timeouts in a row, one call at a time tries and the rest fail at once.

    Otherwise they would all wait, and a full server sheds calls that it could answer by fallback.
    """

    def __init__(
        self, is_timeout: Callable[[Exception], bool], refusal: Callable[[], Exception]
    ) -> None:
        self._is_timeout, self._refusal = is_timeout, refusal
        self._timeouts, self._trial = 0, threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        tripped = self._timeouts >= _TIMEOUTS_IN_A_ROW
        if tripped and not self._trial.acquire(blocking=False):
            raise self._refusal()
        try:
            yield
        except Exception as error:
            self._timeouts = self._timeouts + 1 if self._is_timeout(error) else 0
            raise
        else:
            self._timeouts = 0
        finally:
            if tripped:
                self._trial.release()

import signal
from contextlib import suppress

import pytest

from fancycle.core import quiet


def test_a_ctrl_c_that_the_import_would_swallow_still_stops_the_command(monkeypatch):
    def careless_import(name):
        with suppress(BaseException):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(quiet.importlib, "import_module", careless_import)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            quiet.load_tensorflow()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)

import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_raises():
    """A shell's background jobs start with SIGINT ignored, and their children inherit that."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)

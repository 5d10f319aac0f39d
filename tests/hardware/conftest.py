from types import SimpleNamespace

import pytest
from qiskit_ibm_runtime import QiskitRuntimeService

import ibm_stand_in
from hamembed.hardware import _service


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Forbid signing in, and record each wait in place of taking it."""

    def refuse(*_, **__):
        pytest.fail("A test tried to sign in to IBM Quantum.")

    asked = []
    monkeypatch.setattr(QiskitRuntimeService, "__init__", refuse)
    monkeypatch.setattr(_service, "time", SimpleNamespace(sleep=asked.append))
    return asked


@pytest.fixture
def server(tmp_path):
    return ibm_stand_in.Server(tmp_path / "server")


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "run"

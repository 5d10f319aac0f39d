"""Quantum classifiers by Hamiltonian embedding."""

from importlib import import_module
from typing import TYPE_CHECKING

from hamembed import hardware, measurement, solvers
from hamembed._core import __version__
from hamembed.circuits import Circuit
from hamembed.paulis import PauliSum
from hamembed.propagation import Propagator, propagate
from hamembed.states import State

if TYPE_CHECKING:
    from hamembed import bounds, certificates, information, privacy, suites, surrogates
    from hamembed.certificates import certify
    from hamembed.learning._classifier import HamiltonianEmbeddingClassifier
    from hamembed.learning._loading import load
    from hamembed.learning._search import HamiltonianEmbeddingClassifierCV
    from hamembed.learning.private._classifier import PrivateHamiltonianEmbeddingClassifier

# These need scikit-learn, which takes a second to import.
_LAZY = {
    "HamiltonianEmbeddingClassifier": "hamembed.learning._classifier",
    "HamiltonianEmbeddingClassifierCV": "hamembed.learning._search",
    "certify": "hamembed.certificates",
    "PrivateHamiltonianEmbeddingClassifier": "hamembed.learning.private._classifier",
    "load": "hamembed.learning._loading",
}

__all__ = [
    "Circuit",
    "HamiltonianEmbeddingClassifier",
    "HamiltonianEmbeddingClassifierCV",
    "PauliSum",
    "PrivateHamiltonianEmbeddingClassifier",
    "Propagator",
    "State",
    "__version__",
    "bounds",
    "certificates",
    "certify",
    "hardware",
    "information",
    "load",
    "measurement",
    "privacy",
    "propagate",
    "solvers",
    "suites",
    "surrogates",
]


def __getattr__(name: str) -> object:
    if name in {"bounds", "certificates", "information", "privacy", "suites", "surrogates"}:
        return import_module(f"hamembed.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'hamembed' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__

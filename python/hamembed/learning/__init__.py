"""Losses, the training loop and the estimators."""

from hamembed.learning._classifier import HamiltonianEmbeddingClassifier
from hamembed.learning._loading import load
from hamembed.learning._progress import Epoch
from hamembed.learning._search import HamiltonianEmbeddingClassifierCV
from hamembed.learning.private._classifier import PrivateHamiltonianEmbeddingClassifier

__all__ = [
    "Epoch",
    "HamiltonianEmbeddingClassifier",
    "HamiltonianEmbeddingClassifierCV",
    "PrivateHamiltonianEmbeddingClassifier",
    "load",
]

"""Losses, the training loop and the estimators."""

from hamembed.learning._classifier import HamiltonianEmbeddingClassifier
from hamembed.learning._progress import Epoch

__all__ = ["Epoch", "HamiltonianEmbeddingClassifier"]

"""Opening a saved model."""

from hamembed.io._atomic import StrPath
from hamembed.learning._classifier import HamiltonianEmbeddingClassifier
from hamembed.learning._fitted import FittedClassifier
from hamembed.learning._model_file import read_model
from hamembed.learning._search import HamiltonianEmbeddingClassifierCV

_KINDS: tuple[type[FittedClassifier], ...] = (
    HamiltonianEmbeddingClassifier,
    HamiltonianEmbeddingClassifierCV,
)


def load(path: StrPath) -> FittedClassifier:
    """Read a model that ``save`` wrote. Nothing in the file is unpickled or run.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a model, or from a newer version of hamembed.
    """
    return read_model(path, {kind.__name__: kind for kind in _KINDS})

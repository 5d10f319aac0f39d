"""Temperature scaling: probabilities that keep the order of the scores."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from hamembed._arrays import Floats, Integers
from hamembed.learning._losses import class_scores
from hamembed.learning._model import Model
from hamembed.learning._row_readout import RowReadout
from hamembed.learning._rows import Rows

_LOG_RANGE = np.log([1e-2, 1e4])
_MAX_ROWS = 4096
_NOISE = 0.4  # in standard deviations of each feature


def cross_entropies(logits: Floats, labels: Integers) -> Floats:
    return np.asarray(-log_softmax(logits, axis=1)[np.arange(len(labels)), labels])


def fit_inverse_temperature(scores: Floats, labels: Integers, weights: Floats) -> float:
    """Return the ``β`` for which ``softmax(β·scores)`` best explains the labels.

    As in Platt's method, the targets are smoothed by one imagined row per class, so that ``β``
    stays finite when every row is right.
    """
    n_rows, n_classes = scores.shape
    doubt = 1 / (n_rows / n_classes + n_classes)
    own = np.arange(n_classes) == labels[:, None]
    targets = np.where(own, 1 - doubt, doubt / (n_classes - 1)) * (weights / weights.sum())[:, None]

    def cross_entropy(log_beta: float) -> float:
        return float(-(targets * log_softmax(np.exp(log_beta) * scores, axis=1)).sum())

    return float(np.exp(minimize_scalar(cross_entropy, bounds=_LOG_RANGE, method="bounded").x))


def inverse_temperature_on(model: Model, rows: Rows, noise_seed: int | None) -> float:
    """Calibrate on `rows`. Rows that `model` was trained on need a `noise_seed`.

    A model is too sure of its own rows, and noise makes them more like unseen ones.
    """
    rows = rows.spaced(_MAX_ROWS)
    features = rows.features
    # Noise could make a row that a readout function has no answer for.
    if noise_seed is not None and not isinstance(model.embedding, RowReadout):
        noise = np.random.default_rng(noise_seed).standard_normal(features.shape)
        features = features + _NOISE * features.std(axis=0) * noise
    return fit_inverse_temperature(class_scores(model.scores(features)), rows.labels, rows.weights)

"""Losses on a model's scores, with their derivatives.

Scores lie in [-1, 1], one column per class; two classes may share one column ``f``, which stands for
``(f, -f)``. A row's margin is half the lead of its own class, so for one column it is ``±f``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from hamembed._arrays import Floats, Integers

LOSSES = ("energy", "logistic", "hinge")


def class_scores(scores: Floats) -> Floats:
    return np.hstack([scores, -scores]) if scores.shape[1] == 1 else scores


@dataclass(frozen=True)
class Loss:
    """``(1 - interpolation) · energy + interpolation · kind``, as in Eq 19."""

    kind: str
    sharpness: float
    margin: float
    interpolation: float

    def __call__(self, scores: Floats, labels: Integers, signs: Floats) -> tuple[Floats, Floats]:
        """Return each row's loss and its derivative by each score; `signs` are those in ``H``."""
        values, slopes = (1 - (signs * scores).sum(axis=1)) / 2, -signs / 2
        if self.kind == "energy":
            return values, slopes
        halves = class_scores(scores) / 2
        own = np.arange(halves.shape[1]) == labels[:, None]
        other_values, other_slopes = (self._hinge if self.kind == "hinge" else self._logistic)(
            halves, own
        )
        if scores.shape[1] == 1:
            other_slopes = other_slopes[:, :1] - other_slopes[:, 1:]
        share = self.interpolation
        return (
            (1 - share) * values + share * other_values,
            (1 - share) * slopes + share * other_slopes / 2,
        )

    def _logistic(self, halves: Floats, own: np.ndarray) -> tuple[Floats, Floats]:
        # Eq 14 over β, so that the slope does not grow with the sharpness.
        logs = log_softmax(self.sharpness * halves, axis=1)
        return -logs[own] / self.sharpness, np.exp(logs) - own

    def _hinge(self, halves: Floats, own: np.ndarray) -> tuple[Floats, Floats]:
        rival = np.arange(halves.shape[1]) == np.where(own, -np.inf, halves).argmax(axis=1)[:, None]
        shortfall = np.maximum(self.margin - halves[own] + halves[rival], 0)
        return shortfall, (shortfall > 0)[:, None] * (1.0 * rival - own)

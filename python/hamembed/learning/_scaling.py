"""Standardising features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from hamembed._arrays import Bools, Floats
from hamembed.learning._rows import Rows


@dataclass(frozen=True)
class Scaling:
    """The map ``(x - centre) / spread`` from the user's features to the model's."""

    centre: Floats
    spread: Floats

    @classmethod
    def standard(cls, rows: Rows, is_indicator: Bools | None) -> Self:
        # Squares of the raw values could overflow.
        size = np.abs(rows.features).max(axis=0)
        size[size == 0] = 1
        scaler = StandardScaler(copy=False).fit(rows.features / size, sample_weight=rows.weights)
        spread = scaler.scale_ * size
        if is_indicator is not None:
            spread[is_indicator] = 0.5  # as for an even split; a rare level must not loom larger
        return cls(scaler.mean_ * size, spread)

    @classmethod
    def none(cls, n_features: int) -> Self:
        return cls(np.zeros(n_features), np.ones(n_features))

    def __call__(self, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = features - self.centre
            scaled /= self.spread
        if not np.isfinite(scaled).all():
            raise ValueError("X holds a value so large that scaling it overflows.")
        return scaled

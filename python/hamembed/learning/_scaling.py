"""Standardising features."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from hamembed._arrays import Bools, Floats
from hamembed._checks import check_floats, check_number
from hamembed.io._archive import Tree
from hamembed.learning._rows import Rows

_MAX_SIZE = 1e100  # Adam squares the gradient, which grows with the features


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
        if max(scaled.max(initial=0.0), -scaled.min(initial=0.0)) > _MAX_SIZE:
            raise ValueError(
                f"X holds a value too large to use: after any scaling, the limit is {_MAX_SIZE:g}."
            )
        return scaled


@dataclass(frozen=True)
class BoundedScaling(Scaling):
    """A scaling that first clips each feature to its declared bounds."""

    low: Floats
    high: Floats

    def __call__(self, features: Floats) -> Floats:
        return super().__call__(np.clip(features, self.low, self.high))


def restore_scaling(tree: Tree, n_features: int, *, bounded: bool) -> Scaling:
    """Undo ``vars(scaling)``."""
    kind = BoundedScaling if bounded else Scaling
    parts = {f.name: check_floats(f.name, tree[f.name], (n_features,)) for f in fields(kind)}
    check_number("the least spread", parts["spread"].min(), strict=True)
    if bounded and not (parts["low"] < parts["high"]).all():
        raise ValueError("a feature's bounds are the wrong way round")
    return kind(**parts)

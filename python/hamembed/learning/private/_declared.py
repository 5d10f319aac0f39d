"""The public facts about a table, and reading its rows so that none can affect another or fail."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import column_or_1d, validate_data

from hamembed._arrays import Bools, Floats, Integers
from hamembed.learning._column_kinds import level_key, level_keys, to_numbers
from hamembed.learning._columns import Category, ColumnEncoder, Number
from hamembed.learning._inputs import is_frame
from hamembed.learning._labels import check_class_count
from hamembed.learning._rows import Rows

Bounds = tuple[ArrayLike, ArrayLike] | Mapping[str, tuple[float, float]]
Categories = Mapping[str, Sequence[object]]

_MAX_BOUND = 1e100
_NO_CLASSES = (
    "A private fit needs classes=[...], the labels that may occur. Reading them from y would "
    "reveal whether a rare one is present."
)
_NO_BOUNDS = (
    "A private fit needs feature_bounds=(low, high){}. Reading them from X would reveal its most "
    "extreme rows, so take them from what the features mean, or from public data."
)


@dataclass(frozen=True)
class Declared:
    """The classes, and the limits on each encoded feature. `columns` is None for an array."""

    classes: NDArray[Any]
    columns: ColumnEncoder | None
    low: Floats
    high: Floats

    @classmethod
    def check(
        cls,
        estimator: BaseEstimator,
        X: ArrayLike,
        classes: ArrayLike | None,
        bounds: Bounds | None,
        categories: Categories | None,
    ) -> Self:
        """Match the declarations to the names and number of the columns, and to nothing else."""
        labels = _check_classes(classes)
        if bounds is None and not categories:
            raise ValueError(_NO_BOUNDS.format(""))
        if not is_frame(X):
            if categories or isinstance(bounds, Mapping):
                raise ValueError("Bounds or categories by column name need X to be a DataFrame.")
            _as_numbers(estimator, _unquotable(X))
            return cls(labels, None, *_check_bounds(bounds, estimator.n_features_in_))
        validate_data(estimator, X, skip_check_array=True)
        names = [str(name) for name in X.columns]  # type: ignore[union-attr]
        return cls(labels, *_declare_columns(names, bounds, categories or {}))

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    @property
    def half_range(self) -> Floats:
        return (self.high - self.low) / 2

    @property
    def is_indicator(self) -> Bools:
        return np.zeros(len(self.low), bool) if self.columns is None else self.columns.is_indicator

    @property
    def n_columns(self) -> int:
        return len(self.low if self.columns is None else self.columns.columns)

    def rows(self, estimator: BaseEstimator, X: ArrayLike, y: ArrayLike) -> tuple[Rows, Bools]:
        """Return the rows within their bounds, and which cells of `X` were not as declared.

        Rows with an undeclared label have weight 0.
        """
        found = _encoded(estimator, _unquotable(X), self.columns)
        features = _bounded(found, self.low, self.high)
        fits = np.where(self.is_indicator, found == 1, found == features)
        if self.columns is not None:  # a categorical cell fits if it is any one of the levels
            starts = np.unique(self.columns.sources, return_index=True)[1]
            fits = np.logical_or.reduceat(fits, starts, axis=1)
        labels = _positions(y, self.classes)
        if len(labels) != len(features):
            raise ValueError("X and y must have the same number of rows.")
        return Rows(features, np.maximum(labels, 0), (labels >= 0).astype(np.float64)), ~fits


def bounded_features(
    estimator: BaseEstimator, X: ArrayLike, columns: ColumnEncoder | None, low: Floats, high: Floats
) -> Floats:
    """Encode `X`, clip it, and put the middle of the bounds for whatever is not a number."""
    return _bounded(_encoded(estimator, X, columns), low, high)


def _encoded(estimator: BaseEstimator, X: ArrayLike, columns: ColumnEncoder | None) -> Floats:
    """Return the features, with NaN for whatever is not a number."""
    if columns is None:
        return _as_numbers(estimator, X, reset=False)
    import pandas as pd

    frame = pd.DataFrame(X)
    validate_data(estimator, X if is_frame(X) else frame, skip_check_array=True, reset=False)
    if frame.empty:
        raise ValueError("X has no rows.")
    columns.check_size(len(frame))
    features = []
    for column, (_, cells) in zip(columns.columns, frame.items(), strict=True):
        if isinstance(column, Category):
            # Cell by cell, or a first True could decide how every later 1 is read.
            keys = level_keys(cells.astype(object).map(level_key, na_action="ignore"))
            features += [keys.isin(group).to_numpy(np.float64) for group in column.groups]
        else:
            features.append(_column_numbers(cells))
    return np.column_stack(features)


def _column_numbers(cells: Any) -> Floats:
    if cells.dtype.kind in "biufm":
        return to_numbers(cells)[0]
    return np.fromiter(map(_cell_number, cells), np.float64, len(cells))


def _cell_number(cell: object) -> float:
    """Read a cell alone. Grouping equal cells would let a first 1 decide how True is read."""
    try:
        return float(cell if isinstance(cell, Real) else str(cell).replace("_", " "))
    except OverflowError:
        return math.inf if cell > 0 else -math.inf  # type: ignore[operator]
    except (TypeError, ValueError):
        return {"true": 1.0, "false": 0.0}.get(str(cell).strip().lower(), math.nan)


def _bounded(features: Floats, low: Floats, high: Floats) -> Floats:
    return np.asarray(np.clip(np.where(np.isnan(features), (low + high) / 2, features), low, high))


def blank_row(X: Any) -> Any:
    """Return one row of missing values, with the columns of `X`."""
    return X.iloc[:0].reindex([0]) if is_frame(X) else np.full((1, np.shape(X)[-1]), np.nan)


def _as_numbers(estimator: BaseEstimator, X: ArrayLike, *, reset: bool = True) -> Floats:
    checked = validate_data(estimator, X, dtype=np.float64, ensure_all_finite=False, reset=reset)
    return np.asarray(checked)


def _unquotable(X: Any) -> Any:
    """Return private rows in a form about which scikit-learn has no error that quotes a cell."""
    if is_frame(X) or issparse(X):
        return X
    cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if cells.ndim != 2:
        raise ValueError(
            f"Expected a 2D array with rows of equal length, got {cells.ndim}D. Reshape your data."
        )
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")
    if cells.dtype.kind in "biuf":
        return cells
    return np.fromiter(map(_cell_number, cells.flat), np.float64).reshape(cells.shape)


def _check_classes(classes: ArrayLike | None) -> NDArray[Any]:
    if classes is None:
        raise ValueError(_NO_CLASSES)
    given = np.asarray(classes, dtype=object)
    labels = given.tolist() if given.ndim == 1 else []
    is_text = all(isinstance(label, str) for label in labels)
    is_numeric = all(
        isinstance(label, Real | np.bool_) and math.isfinite(label) for label in labels
    )
    if not (is_text or is_numeric) or not 2 <= len(set(labels)) == len(labels):
        raise ValueError(
            "classes must list two or more different labels, all text or all numbers, got "
            f"{classes!r:.200}."
        )
    check_class_count(len(labels))
    return np.array(sorted(labels))


def _positions(y: ArrayLike, classes: NDArray[Any]) -> Integers:
    """Return each label's place among the classes, or -1."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    import pandas as pd

    # The type of an array says nothing about any one row. That of a list would.
    kind = getattr(getattr(y, "dtype", None), "kind", "O")
    is_text = kind in "UT" or isinstance(getattr(y, "dtype", None), pd.StringDtype)
    if (is_text or kind in "biuf") and is_text != (classes.dtype.kind == "U"):
        held = "text" if is_text else "numbers"
        raise ValueError(f"y holds {held}, but the classes are {classes.tolist()!r:.200}.")
    places = {label: place for place, label in enumerate(classes.tolist())}
    labels = column_or_1d(np.asarray(y, dtype=object), dtype=object, warn=True)
    return np.array([places.get(label, -1) for label in labels], np.intp)


def _check_bounds(bounds: Any, count: int, name: str = "feature_bounds") -> tuple[Floats, Floats]:
    try:
        low, high = (np.broadcast_to(np.asarray(side, np.float64), count) for side in bounds)
    except (TypeError, ValueError):
        each = "a number" if count == 1 else f"a number or {count} numbers"
        raise ValueError(f"{name} must be (low, high), each {each}, got {bounds!r:.200}.") from None
    if not ((np.abs([low, high]) <= _MAX_BOUND).all() and (high - low > 1 / _MAX_BOUND).all()):
        raise ValueError(f"{name} must be finite, with low below high, got {bounds!r:.200}.")
    return low.copy(), high.copy()


def _declare_columns(
    names: list[str], bounds: Bounds | None, categories: Categories
) -> tuple[ColumnEncoder, Floats, Floats]:
    if not isinstance(categories, Mapping):
        raise TypeError(f"categories must map columns to their levels, got {categories!r:.200}.")
    levels = {str(name): values for name, values in categories.items()}
    numeric = [name for name in names if name not in levels]
    if bounds is None or isinstance(bounds, Mapping):
        pairs: dict[str, Any] = {str(name): pair for name, pair in (bounds or {}).items()}
    else:
        sides = _check_bounds(bounds, len(numeric))
        pairs = dict(zip(numeric, zip(*sides, strict=True), strict=True))
    if stray := [name for name in (*pairs, *levels) if name not in names]:
        raise ValueError(f"X has no columns {stray!r:.200}, which were declared.")
    if twice := [name for name in pairs if name in levels]:
        raise ValueError(f"The columns {twice!r:.200} have both bounds and categories.")
    if lacking := [name for name in numeric if name not in pairs]:
        raise ValueError(_NO_BOUNDS.format(f" or categories for the columns {lacking!r:.200}"))
    columns: list[Number | Category] = []
    limits = []
    for name in names:
        if name in levels:
            keys = _check_levels(name, levels[name])
            columns.append(Category(name, tuple((key,) for key in keys)))
            limits += [(0.0, 1.0)] * len(keys)
        else:
            low, high = (
                side.item() for side in _check_bounds(pairs[name], 1, f"The bounds of {name!r}")
            )
            columns.append(Number(name, (low + high) / 2))
            limits.append((low, high))
    lows, highs = np.array(limits).T.copy()
    return ColumnEncoder(tuple(columns)), lows, highs


def _check_levels(name: str, levels: Sequence[object]) -> list[str]:
    keys = [level_key(level) for level in levels] if np.ndim(levels) == 1 else []  # type: ignore[arg-type]
    if not keys or len(set(keys)) < len(keys):
        raise ValueError(
            f"The categories of {name!r} must be a list of levels that differ in more than case "
            f"and spacing, got {levels!r:.200}."
        )
    return keys

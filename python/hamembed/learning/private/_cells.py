"""Reading private rows, so that no cell can affect another, or be quoted in an error."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import column_or_1d, validate_data

from hamembed._arrays import Floats, Integers
from hamembed.learning._column_kinds import level_key, level_keys, to_numbers
from hamembed.learning._columns import Category, ColumnEncoder
from hamembed.learning._inputs import is_frame


def bounded_features(
    estimator: BaseEstimator, X: ArrayLike, columns: ColumnEncoder | None, low: Floats, high: Floats
) -> Floats:
    """Encode `X`, clip it, and put the middle of the bounds for whatever is not a number."""
    return bounded(encoded(estimator, X, columns), low, high)


def encoded(estimator: BaseEstimator, X: ArrayLike, columns: ColumnEncoder | None) -> Floats:
    """Return the features, with NaN for whatever is not a number."""
    if columns is None:
        return as_numbers(estimator, X, reset=False)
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


def bounded(features: Floats, low: Floats, high: Floats) -> Floats:
    return np.asarray(np.clip(np.where(np.isnan(features), (low + high) / 2, features), low, high))


def blank_row(X: Any) -> Any:
    """Return one row of missing values, with the columns of `X`."""
    return X.iloc[:0].reindex([0]) if is_frame(X) else np.full((1, np.shape(X)[-1]), np.nan)


def as_numbers(estimator: BaseEstimator, X: ArrayLike, *, reset: bool = True) -> Floats:
    checked = validate_data(estimator, X, dtype=np.float64, ensure_all_finite=False, reset=reset)
    return np.asarray(checked)


def unquotable(X: Any) -> Any:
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


def class_positions(y: ArrayLike, classes: NDArray[Any]) -> Integers:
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

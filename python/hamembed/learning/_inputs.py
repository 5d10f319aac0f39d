"""From what users pass to `fit` and `predict` to arrays of numbers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_X_y, validate_data

from hamembed._arrays import Floats, Integers
from hamembed._checks import check_floats
from hamembed._imports import is_instance_of
from hamembed.learning._columns import ColumnEncoder
from hamembed.learning._labels import ClassWeight, check_class_count, class_factors, plain_labels


@dataclass(frozen=True)
class Examples:
    """The training set as given: unscaled, in order, and with any rows of weight zero."""

    columns: ColumnEncoder | None
    classes: NDArray[Any]
    features: Floats
    labels: Integers
    weights: Floats

    def weighted_by_class(self, class_weight: ClassWeight) -> Floats:
        """Return each row's weight times its class's."""
        totals = np.bincount(self.labels, self.weights, len(self.classes)).astype(np.float64)
        factors = class_factors(class_weight, self.classes, totals)
        factors = _check_weights("class_weight", factors, len(self.classes))
        if (n_left := np.count_nonzero(totals * factors)) < 2:
            raise ValueError(
                f"Training needs rows of positive weight in at least 2 classes, got {n_left} class."
            )
        return np.asarray(self.weights * factors[self.labels])


def read_examples(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> Examples:
    """Check a training set, and record its columns' names and number on `estimator`."""
    columns, y = None, plain_labels(y)
    if is_frame(X):
        validate_data(estimator, X, y, skip_check_array=True)
        columns = ColumnEncoder.fit(X)
        features, targets = check_X_y(columns.transform(X), y, estimator=estimator)
    else:
        features, targets = validate_data(estimator, X, y, dtype=np.float64)
    return label_examples(columns, features, targets, sample_weight)


def label_examples(
    columns: ColumnEncoder | None, features: Floats, y: ArrayLike, sample_weight: ArrayLike | None
) -> Examples:
    features, targets = check_X_y(features, plain_labels(y))
    check_classification_targets(targets)
    classes, labels = np.unique(targets, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"Training needs at least 2 classes, but y holds one class: {classes.tolist()[0]!r}."
        )
    check_class_count(len(classes))
    weights = _check_weights("sample_weight", sample_weight, len(labels))
    return Examples(columns, classes, features, labels, weights)


def read_features(estimator: BaseEstimator, X: ArrayLike, columns: ColumnEncoder | None) -> Floats:
    """Check new rows against the columns that `estimator` was fitted on, and encode them."""
    if columns is None:
        return np.asarray(validate_data(estimator, X, dtype=np.float64, reset=False))
    import pandas as pd

    if not is_frame(X):
        X = check_array(X, dtype=None, ensure_all_finite=False)
    validate_data(estimator, X, skip_check_array=True, reset=False)
    return np.asarray(check_array(columns.transform(pd.DataFrame(X).infer_objects())))


def is_frame(X: object) -> bool:
    return is_instance_of(X, "pandas", "DataFrame")


def _check_weights(name: str, weights: ArrayLike | None, count: int) -> Floats:
    given = np.asarray(1.0 if weights is None else weights)
    values = check_floats(name, np.full(count, given) if given.ndim == 0 else given, (count,))
    if values.min() < 0:
        raise ValueError(f"{name} must not be negative, got {values.min():g}.")
    if not values.any():
        raise ValueError(f"{name} must hold a positive weight, but every weight is zero.")
    # Only ratios matter. A power of two is exact, and keeps sums from overflowing or vanishing.
    return np.asarray(np.ldexp(values, 1 - math.frexp(values.max())[1]))

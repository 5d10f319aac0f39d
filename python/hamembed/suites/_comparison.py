"""Cross-validate a classifier beside classical baselines, on the same columns and folds."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import call
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold

from hamembed._interrupts import on_a_thread
from hamembed.learning._columns import ColumnEncoder
from hamembed.learning._fitted import FittedClassifier
from hamembed.suites._baselines import default_baselines
from hamembed.suites._scores import Scores

if TYPE_CHECKING:
    import pandas as pd

Split = tuple[NDArray[np.intp], NDArray[np.intp]]

SIGNIFICANCE = 0.05


class Trial:
    """How one model did on each row of `y`, while that row was held out."""

    def __init__(self, y: NDArray[Any]) -> None:
        self._y = y
        self.scores = Scores()
        self.correct = np.zeros(len(y), dtype=bool)

    @property
    def balanced_accuracy(self) -> float:
        """The mean over classes of the share of their rows that were predicted correctly."""
        _, labels, counts = np.unique(self._y, return_inverse=True, return_counts=True)
        return float(np.mean(np.bincount(labels, self.correct) / counts))

    def measure(self, model: BaseEstimator, X_train: Any, X_test: Any, split: Split) -> None:
        """Fit `model` to one fold, and record its predictions of the rows held out."""
        train, test = split
        # Ours hears Ctrl-C, and may write a checkpoint. An SVC is deaf for minutes on end.
        run: Callable[..., Any] = call if isinstance(model, FittedClassifier) else on_a_thread
        start = time.perf_counter()
        run(lambda: model.fit(X_train, self._y[train]))
        self.scores.fit_times.append(time.perf_counter() - start)
        self.correct[test] = run(lambda: model.predict(X_test)) == self._y[test]
        self.scores.accuracies.append(float(self.correct[test].mean()))


@dataclass(frozen=True)
class Comparison:
    """Our classifier's trial, and each baseline's by name."""

    ours: Trial
    baselines: dict[str, Trial]

    @property
    def rival(self) -> str:
        """The name of the most accurate baseline."""
        return max(self.baselines, key=lambda name: self.baselines[name].scores.accuracy)

    @property
    def disagreements(self) -> tuple[int, int]:
        """How many rows only our classifier got right, and how many only the rival did."""
        ours, theirs = self.ours.correct, self.baselines[self.rival].correct
        return int((ours & ~theirs).sum()), int((theirs & ~ours).sum())

    @property
    def p_value(self) -> float:
        """McNemar's exact test: the chance of disagreements so lopsided between equal models."""
        won, lost = self.disagreements
        return float(binomtest(won, won + lost).pvalue) if won + lost else 1.0

    @property
    def verdict(self) -> Literal["wins", "ties", "loses"]:
        """How our classifier stands against the rival."""
        if self.p_value >= SIGNIFICANCE:
            return "ties"
        won, lost = self.disagreements
        return "wins" if won > lost else "loses"


def stratified_folds(y: NDArray[Any], n_folds: int, seed: int) -> list[Split]:
    """Return shuffled, stratified folds: `n_folds`, or one per row of the largest class if fewer.

    A class with fewer rows than folds is absent from some test sets. Every row is tested once.
    """
    counts = np.unique(y, return_counts=True)[1]
    # Otherwise some fold would train on a single class.
    if (usable := int((counts >= 2).sum())) < 2:
        raise ValueError(
            f"Cross-validation needs at least 2 classes with 2 or more rows each, got {usable}."
        )
    folds = StratifiedKFold(min(n_folds, int(counts.max())), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(folds.split(y, y))


def compare(
    model_for_fold: Callable[[int], BaseEstimator],
    X: pd.DataFrame,
    y: NDArray[Any],
    folds: Sequence[Split],
    *,
    class_weight: str | None = None,
    after_fold: Callable[[int, BaseEstimator, Comparison], object] | None = None,
) -> Comparison:
    """Run our classifier and the baselines on each fold, learning nothing from its test rows.

    `model_for_fold` takes the fold's index and returns a classifier that accepts DataFrames.
    `class_weight` is for the baselines. `after_fold` gets the index, the fitted classifier and
    the results so far.
    """
    result = Comparison(Trial(y), {name: Trial(y) for name in default_baselines(class_weight)})
    for index, split in enumerate(folds):
        train, test = (X.iloc[rows] for rows in split)
        model = model_for_fold(index)
        result.ours.measure(model, train, test, split)
        encoder = ColumnEncoder.fit(train)  # as our classifier does inside
        encoded_train, encoded_test = encoder.transform(train), encoder.transform(test)
        for name, baseline in default_baselines(class_weight).items():
            result.baselines[name].measure(baseline, encoded_train, encoded_test, split)
        if after_fold is not None:
            after_fold(index, model, result)
    return result

"""Gather every bound on a fitted classifier."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from hamembed import bounds
from hamembed._checks import check_number
from hamembed.bounds._bound import not_applicable
from hamembed.certificates._certificate import Certificate
from hamembed.certificates._from_privacy import privacy_bounds
from hamembed.certificates._from_training import Hypotheses, out_of_scope, why_out_of_scope
from hamembed.certificates._plateau import measure_plateau
from hamembed.certificates._sample import UNSEEN, Sample
from hamembed.learning._fitted import FittedClassifier

_SEEN = (
    "These rows include the model's training rows, so they say little about new ones. "
    "Set some rows aside before training, and certify on those alone."
)
_GRADIENT_ERROR = not_applicable(
    "gradient error",
    "It needs the state's overlap with the exact ground state, which training does not find.",
    source="embedding paper, Eq B11",
)


def certify(
    model: FittedClassifier,
    X: ArrayLike,
    y: ArrayLike,
    *,
    confidence: float = 0.95,
    feature_bound: float | None = None,
) -> Certificate:
    """Limit a fitted classifier's error rate from held-out rows, and try the papers' bounds on it.

    Parameters
    ----------
    model : HamiltonianEmbeddingClassifier or its kin
    X, y : rows and their labels
        They must have played no part in training, or in choosing among models. If they begin or
        end with the whole training set, this warns and certifies no error rate from them. It
        cannot see any other overlap. Labels that training never saw count as errors.
    confidence : float, default 0.95
        Each bound, taken alone, holds with at least this probability.
    feature_bound : float, optional
        A promise that no feature of any row, in training or to come, is larger in size. Only the
        embedding paper's Theorem 2 needs it, along with ``weight_bounds`` and ``scale=False``.

    Returns
    -------
    Certificate
        Print it for the result in words.
    """
    confidence = check_number("confidence", confidence, least=0.5, most=1, strict=True)
    if feature_bound is not None:
        feature_bound = check_number("feature_bound", feature_bound)
    sample, failure = Sample.read(model, X, y), 1 - confidence
    n_rows, n_errors = len(sample.labels), int((sample.labels != sample.predicted).sum())
    limit = bounds.holdout_error(n_errors, n_rows, failure_probability=failure)
    if is_seen := sample.holds_training_rows(model):
        warnings.warn(_SEEN, stacklevel=2)
        limit = not_applicable(
            limit.quantity, _SEEN, source=limit.source, assumptions=limit.assumptions
        )

    if reason := why_out_of_scope(model):
        hypotheses, found = None, out_of_scope(reason)
    else:
        hypotheses = Hypotheses.check(model, sample, feature_bound, failure)
        found = hypotheses.at(model.n_samples_)
    plateau = measure_plateau(model, sample)
    found |= {
        "gradient_variance": plateau.total,
        "steep_weights": plateau.steep,
        "gradient_error": _GRADIENT_ERROR,
    }
    counts = np.bincount(sample.labels[sample.labels != UNSEEN])
    return Certificate(
        error_rate=limit,
        confidence=confidence,
        n_rows=n_rows,
        n_errors=n_errors,
        majority_class=model.classes_.tolist()[counts.argmax()],
        majority_errors=n_rows - int(counts.max()),
        holds_training_rows=is_seen,
        n_training_rows=getattr(model, "n_samples_", None),
        bounds=found | privacy_bounds(model, failure),
        plateau=plateau,
        _hypotheses=hypotheses,
    )

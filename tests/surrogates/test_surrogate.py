import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from hamembed import HamiltonianEmbeddingClassifier, HamiltonianEmbeddingClassifierCV
from hamembed.surrogates import FourierSurrogate, LocalRelaxation, PauliRidge
from surrogate_cases import blobs, fitted

KINDS = [FourierSurrogate, LocalRelaxation, PauliRidge]


def small(n_epochs=8):
    return HamiltonianEmbeddingClassifier(2, n_layers=1, n_epochs=n_epochs, learning_rate=0.2)


@pytest.mark.parametrize(
    "surrogate",
    [FourierSurrogate(small()), LocalRelaxation(small(), train_weights=True), PauliRidge(small())],
    ids=lambda surrogate: type(surrogate).__name__,
)
def test_scikit_learn_checks(surrogate):
    results = check_estimator(surrogate.set_params(random_state=0), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("kind", KINDS)
def test_takes_the_columns_and_classes_of_a_searched_model(kind):
    X, y = blobs(30, 3)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": ["u", "v"] * 15})
    labels = np.array(["x", "y", "z"])[y]
    grid = {"n_layers": [1], "learning_rate": [0.2]}
    model = HamiltonianEmbeddingClassifierCV(
        3, n_epochs=15, param_grid=grid, n_folds=2, random_state=0
    ).fit(table, labels)
    options = {} if kind is FourierSurrogate else {"train_weights": True}
    before = model.decision_function(table)
    surrogate = kind(model, **options).fit(table, labels)
    assert surrogate.score(table, labels) > 0.85
    assert_array_equal(model.decision_function(table), before)
    with pytest.raises(ValueError, match="feature names should match"):
        surrogate.predict(table[["b", "a", "c"]])
    with pytest.raises(ValueError, match=r"also holds \['w'\]"):
        surrogate.fit(table, np.array(["x", "y", "w"])[y])
    assert surrogate.score(table, labels) > 0.85


def test_a_search_keeps_the_fitted_weights():
    model, X, y = fitted(2, 1)
    search = GridSearchCV(PauliRidge(model), {"l2": [0.01, 0.1]}, cv=2).fit(X, y)
    assert_array_equal(search.best_estimator_.weights_, model.weights_)
    clone(PauliRidge(model)).set_params(model__n_layers=9)
    assert model.n_layers == 1


@pytest.mark.parametrize(
    ("surrogate", "error", "message"),
    [
        (PauliRidge(SVC()), TypeError, "model must be"),
        (PauliRidge(l2=0), ValueError, "l2"),
        (PauliRidge(train_weights="yes"), TypeError, "train_weights"),
        (FourierSurrogate(max_frequencies=10**6), ValueError, "max_frequencies"),
        (LocalRelaxation(window=6), ValueError, "consistent=True"),
        (LocalRelaxation(consistent=True, window=2), ValueError, "at least 5"),
    ],
)
def test_bad_options_are_named(surrogate, error, message):
    with pytest.raises(error, match=message):
        surrogate.fit(*blobs(6))


def test_module_loads_on_first_use():
    code = (
        "import sys, hamembed; assert 'sklearn' not in sys.modules; "
        "print(hamembed.surrogates.PauliRidge.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "PauliRidge\n"

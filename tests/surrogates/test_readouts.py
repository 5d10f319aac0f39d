"""The surrogates under readouts that the label or the row chooses."""

import itertools
import pickle
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import Pauli

import oracles
from hamembed import Circuit, HamiltonianEmbeddingClassifier, PauliSum
from hamembed.surrogates import FourierSurrogate, LocalRelaxation, PauliRidge
from surrogate_cases import blobs, dressed

BY_LABEL = [{"IIZ": 0.6, "XII": 0.4}, {"IIZ": -0.5, "III": 0.2}, {"IZZ": 1.0}]
N_VERTICES = 6
SIZES = np.array([0.6, 1.0, 0.8, 0.7, 0.9, 0.65])
BETA = np.array([1, -1, -1, 1, 1, -1])


@pytest.fixture(scope="module")
def by_label():
    X, y = blobs(18, 3)
    readouts = [PauliSum(terms) for terms in BY_LABEL]
    options = {"solver": "exact", "n_epochs": 3, "scale": False, "random_state": 0}
    model = HamiltonianEmbeddingClassifier(3, n_layers=1, readout=readouts, **options)
    return model.fit(X, y), X, y


def test_fourier_series_for_each_label(by_label):
    model, X, y = by_label
    vector, far = model.states_[0].to_vector(), 10 * X
    expected = [
        (dressed(model, model.weights_[0], far, readout.to_dict()) @ vector @ vector.conj()).real
        for readout in model.readout_
    ]
    surrogate = FourierSurrogate(model, max_frequencies=2000).fit(X, y)  # the first has 1,571
    assert surrogate.exact_
    assert_allclose(surrogate.decision_function(far).T, expected, atol=1e-12)


def test_ridge_shares_its_moments_among_the_labels(by_label):
    model, X, y = by_label
    operators = np.concatenate([dressed(model, model.weights_[0], X, a) for a in BY_LABEL])
    constants = np.trace(operators, axis1=1, axis2=2).real / 8
    gram = np.einsum("aij,bji->ab", operators, operators).real / 8 - np.outer(constants, constants)
    targets = np.concatenate([np.where(y == label, 1, -1) for label in range(3)]) - constants
    expected = constants + gram @ np.linalg.solve(gram + 0.01 * 54 * np.eye(54), targets)
    scores = PauliRidge(model, l2=0.01).fit(X, y).decision_function(X)
    assert_allclose(scores.T.ravel(), expected, atol=1e-10)


def test_labels_that_share_a_string_share_its_density_matrix(by_label):
    model, X, y = by_label
    expected = 0.5
    for string in {string for terms in BY_LABEL for string in terms}:
        coeffs = np.array([terms.get(string, 0.0) for terms in BY_LABEL])[y] / len(y)
        mean = np.tensordot(coeffs, dressed(model, model.weights_[0], X, {string: 1.0}), 1)
        expected -= np.linalg.eigvalsh(mean)[-1] / 2
    assert 0 < expected - LocalRelaxation(model).fit(X, y).energy_bound_ < 1e-10


def graph_readout(row):
    """Return the product of ``L_a`` over the active vertices of a cycle (Appendix G)."""
    active = np.flatnonzero(np.abs(row) >= 0.6)
    on = [[a, (a - 1) % N_VERTICES, (a + 1) % N_VERTICES] for a in active]
    return reduce(Pauli.dot, [Pauli(oracles.label("YZZ", qubits, N_VERTICES)) for qubits in on])


def graph_model(alpha):
    return HamiltonianEmbeddingClassifier.paper(
        encoding=Circuit(N_VERTICES, [("Z", [a]) for a in range(N_VERTICES)]),
        readout=graph_readout,
        feature_mask=np.eye(N_VERTICES, 1 + N_VERTICES, 1, bool),
        initial_weights=alpha[:, None],
        validation_fraction=0,
    )


def graph_rows(active_sets, rng):
    active = np.array([np.isin(range(N_VERTICES), members) for members in active_sets])
    X = np.where(active, SIZES, 0.3) * rng.choice([-1, 1], active.shape)
    return X, -np.where(active, BETA * np.sign(X), 1).prod(axis=1)  # the first class scores +1


def test_ridge_on_appendix_g_learns_only_the_active_sets_that_it_saw():
    rng, triples = np.random.default_rng(0), list(itertools.combinations(range(N_VERTICES), 3))
    counts = rng.integers(1, 6, size=15)
    X, y = graph_rows(np.repeat(triples[:15], counts, axis=0), rng)
    surrogate = PauliRidge(graph_model(np.pi / (2 * SIZES)), l2=0.01).fit(X, y)
    X_new, y_new = graph_rows(triples, rng)
    shrinkage = np.append(counts / (counts + 0.01 * len(y)), np.zeros(5))  # Eq G50
    copy = pickle.loads(pickle.dumps(surrogate))
    assert_allclose(copy.decision_function(X_new), y_new * shrinkage, atol=1e-12)


def test_only_the_consistent_relaxation_takes_a_readout_that_the_row_chooses():
    rng, model = np.random.default_rng(0), graph_model(np.pi / (2 * SIZES))
    X, y = graph_rows([*itertools.combinations(range(N_VERTICES), 2), (0, 2, 4)], rng)
    surrogate = LocalRelaxation(model, consistent=True).fit(X, y)
    assert -1e-10 < surrogate.energy_bound_ < 0  # the graph state has energy 0
    X_new, y_new = graph_rows(itertools.combinations(range(N_VERTICES), 4), rng)
    assert_allclose(surrogate.decision_function(X_new), y_new, atol=1e-9)
    for refusing in (LocalRelaxation(model), FourierSurrogate(model.set_params(n_epochs=1))):
        with pytest.raises(ValueError, match="does not depend on the row"):
            refusing.fit(X, y)


def test_trained_weights_keep_the_models_mask():
    X, y = graph_rows(2 * [*itertools.combinations(range(4), 2)], np.random.default_rng(0))
    model = graph_model(np.full(N_VERTICES, 2.0)).set_params(n_epochs=3)
    weights = PauliRidge(model, l2=0.1, train_weights=True).fit(X, y).weights_[0]
    assert (weights[model.feature_mask] != 2).all()
    assert not weights[~model.feature_mask].any()

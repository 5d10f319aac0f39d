import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracles
from hamembed import HamiltonianEmbeddingClassifier
from hamembed.surrogates import LocalRelaxation
from surrogate_cases import as_decision, blobs, dressed, fitted, hamiltonian, register_signs


def dense_relaxation(model, weights, X, signs, X_new):
    """Return Eq 47's energy and scores, with a state of all the qubits for each term."""
    energy, scores = 0.5, 0.0
    for label, coeff in oracles.mean_z(model.n_qubits).items():
        mean = np.tensordot(signs, dressed(model, weights, X, {label: coeff}), 1) / len(X)
        values, vectors = np.linalg.eigh(mean)
        energy -= values[-1] / 2
        top = vectors[:, -1]
        scores += (dressed(model, weights, X_new, {label: coeff}) @ top @ top.conj()).real
    return energy, scores


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separate_matrices_match_dense_eigenproblems(n_classes):
    model, X, y = fitted(4, 2, n_classes)
    X_new = blobs(5, seed=1)[0]
    energies, scores = zip(
        *(
            dense_relaxation(model, weights, X, register_signs(y, r, n_classes), X_new)
            for r, weights in enumerate(model.weights_)
        ),
        strict=True,
    )
    surrogate = LocalRelaxation(model).fit(X, y)
    assert 0 < np.mean(energies) - surrogate.energy_bound_ < 1e-10
    assert_allclose(surrogate.decision_function(X_new), as_decision(scores), atol=1e-9)


def test_consistency_tightens_the_bound_up_to_the_ground_state():
    model, X, y = fitted(5, 2)
    ground = np.linalg.eigvalsh(hamiltonian(model, model.weights_[0], X, 1.0 - 2 * y))[0]
    separate, agreeing, whole = (
        LocalRelaxation(model, **options).fit(X, y)
        for options in ({}, {"consistent": True}, {"consistent": True, "window": 5})
    )
    assert separate.energy_bound_ < agreeing.energy_bound_ <= ground
    assert ground - agreeing.energy_bound_ < 0.2 * (ground - separate.energy_bound_)
    assert 0 < ground - whole.energy_bound_ < 1e-10
    assert_allclose(whole.decision_function(X), model.decision_function(X), atol=1e-6)


def test_training_on_one_window_is_training_with_the_exact_solver():
    X, y = blobs(20)
    model = HamiltonianEmbeddingClassifier(3, n_layers=2, n_epochs=4, solver="exact")
    options = {"consistent": True, "train_weights": True, "random_state": 0}
    surrogate = LocalRelaxation(model, **options).fit(X, y)
    model.set_params(random_state=0).fit(X, y)
    assert_allclose(surrogate.decision_function(X), model.decision_function(X), atol=1e-4)


def test_first_step_follows_the_slope_of_the_relaxed_energy():
    X, y = blobs(8)
    model = HamiltonianEmbeddingClassifier(
        3, n_layers=2, n_epochs=1, loss="energy", input_noise=0, l2=0, scale=False, random_state=0
    )
    start = LocalRelaxation(model).fit(X, y).weights_[0]
    step = LocalRelaxation(model, train_weights=True).fit(X, y).weights_[0] - start
    for index in [(1, 1), (4, 2), (9, 1), (13, 0), (16, 2)]:
        nudge = np.zeros_like(start)
        nudge[index] = 1e-5
        up, down = (
            dense_relaxation(model, w, X, 1.0 - 2 * y, X[:1])[0]
            for w in (start + nudge, start - nudge)
        )
        assert step[index] == pytest.approx(-0.05 * np.sign(up - down), rel=1e-2)  # Adam's first

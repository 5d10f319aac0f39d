import numpy as np
import pytest
from qiskit.circuit import Parameter, QuantumCircuit

import oracles
from hamembed import Circuit, PauliSum
from hamembed.certificates import barren_plateau
from small_fits import blobs, small


def test_reference_variances():
    case = oracles.reference("barren_plateau_last_ry_bias")
    X, y, expected = case["inputs"]["x"], case["inputs"]["y"], case["expected"]
    weights = oracles.reference_weights(24, 2)
    model = small(n_layers=2, scale=False, solver="exact", n_epochs=1, learning_rate=1e-12)
    found = barren_plateau(model.set_params(initial_weights=weights).fit(X, y), X, y)
    assert found.angles.tolist() == case["inputs"]["gates"]
    assert found.variances == pytest.approx(expected["variances"], abs=case["atol"])
    assert found.total.value == pytest.approx(expected["sum_lower_bound"], abs=case["atol"])
    assert found.steep.value == pytest.approx(expected["count_lower_bound"], abs=case["atol"])
    assert (found.variances >= expected["threshold"]).sum() >= found.steep.value


def test_erratum_the_gates_after_the_last_ry_have_no_gradient():
    rng = np.random.default_rng(0)
    angles, state = rng.normal(size=(2, 36)), oracles.random_vector(rng, 3)
    slopes = oracles.slopes(oracles.ring(3, 3), oracles.mean_z(3), angles, state)
    assert np.flatnonzero(np.abs(slopes).max(axis=0) < 1e-14).tolist() == [26, 29, 32, 33, 34, 35]


def test_variances_match_a_scan_of_the_bias_on_any_circuit_that_qualifies():
    rng, (X, y), n_qualified = np.random.default_rng(0), blobs(6), 0
    inputs = np.column_stack([np.ones(len(X)), X])
    for _ in range(40):
        pool = [("X", [0]), ("Y", [1]), ("Y", [2]), ("Z", [1]), ("ZZ", [0, 1]), ("XZ", [1, 2])]
        gates = [pool[k] for k in rng.permutation(len(pool))]
        model = small(encoding=Circuit(3, gates), scale=False, n_epochs=1).fit(X, y)
        found = barren_plateau(model, X, y)
        if found.variances is None:
            assert "last X or Y rotation" in found.total.reason
            continue
        n_qualified += 1
        state = model.states_[0].to_vector()
        for angle, variance in zip(found.angles, found.variances, strict=True):
            scan = []
            for bias in np.arange(5) * 2 * np.pi / 5:
                weights = model.weights_[0].copy()
                weights[angle, 0] = bias
                slopes = oracles.slopes(gates, oracles.mean_z(3), inputs @ weights.T, state)
                scan.append(np.mean((-1.0) ** y * slopes[:, angle]) / 2)
            assert variance == pytest.approx(np.var(scan), abs=1e-12)
        assert found.variances.sum() >= found.total.value * (1 - 1e-12)
    assert 3 <= n_qualified < 40


def shared():
    circuit = QuantumCircuit(3)
    circuit.ry(Parameter("a"), [0, 1, 2])
    return circuit


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"readout": PauliSum({"IIZ": 1.0})}, "mean of Z"),
        ({"encoding": shared()}, "angle of its own"),
        ({"encoding": Circuit(3, [("Y", [0]), ("Y", [1]), ("Z", [2])])}, "on each qubit"),
        ({"frozen_weights": [True, False, False]}, "trainable bias"),
    ],
)
def test_other_models_are_told_what_they_lack(settings, reason):
    found = barren_plateau(small(**settings).fit(*blobs()), *blobs())
    assert (found.variances, found.total.status) == (None, "not applicable")
    assert reason in found.steep.reason


def test_an_energy_above_a_half_has_a_variance_but_no_bound():
    X, y = blobs()
    found = barren_plateau(small().fit(X, y), X, 1 - y)
    assert (found.total.status, found.variances.sum() > 0) == ("not applicable", True)

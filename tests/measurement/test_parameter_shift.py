import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit import ParameterVector, QuantumCircuit

import oracles
from hamembed import Circuit, PauliSum, Propagator, State
from hamembed.measurement import ParameterShift
from state_kinds import KINDS, random_state

MANY = 10**15
# Gate g turns by FACTORS[g] @ row + OFFSETS[g]. One is a Clifford gate, and one is fixed.
ROTATIONS = [("X", [0]), ("Y", [1]), ("X", [1]), ("ZZ", [0, 1]), ("Y", [0]), ("XX", [0, 1])]
FACTORS = np.array([[1, 0], [2, -0.5], [0, 0], [-3, 0], [0, 0], [1, 1.5]])
OFFSETS = np.array([0, 0.4, np.pi / 2, 0, 0.3, -1])
READOUT = {"IZ": 0.7, "YI": -0.4, "II": 0.2}


def affine_circuit():
    qc, p = QuantumCircuit(2), ParameterVector("p", 2)
    for (letters, qubits), factors, offset in zip(ROTATIONS, FACTORS, OFFSETS, strict=True):
        angle = sum((p[k] * float(f) for k, f in enumerate(factors) if f), float(offset))
        getattr(qc, f"r{letters.lower()}")(angle, *qubits)
    return Circuit.from_qiskit(qc)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_many_shots_give_the_dense_answer(kind, seed):
    rng = np.random.default_rng(seed)
    rotations, readout = oracles.random_rotations(rng, 4, 12), oracles.random_terms(rng, 4, 5)
    state, vector = random_state(kind, rng, 4)
    angles = rng.normal(size=(3, 12))
    shifts = ParameterShift(Circuit(4, rotations), PauliSum(readout), shots=MANY)
    values, slopes = shifts.expectation_and_gradient(angles, state, random_state=0)
    expected = oracles.scores(rotations, readout, angles, vector)
    assert_allclose(values, expected, atol=1e-6)
    assert_allclose(shifts.expectation(angles, state, random_state=0), expected, atol=1e-6)
    assert_allclose(slopes, oracles.slopes(rotations, readout, angles, vector), atol=1e-6)


@pytest.mark.parametrize("shots", [1, 30, 3000])
def test_shared_and_affine_angles_have_the_predicted_mean_and_variance(shots):
    vector, row = oracles.random_vector(np.random.default_rng(1), 2), np.array([0.3, -0.8])
    n_draws = 20_000
    shifts = ParameterShift(affine_circuit(), PauliSum(READOUT), shots=shots)
    values, slopes = shifts.expectation_and_gradient(
        np.tile(row, (n_draws, 1)), State.from_vector(vector), random_state=shots
    )

    def score(rows):
        return oracles.scores(ROTATIONS, READOUT, rows @ FACTORS.T + OFFSETS, vector)

    def variance(angles):
        parts = [(c, oracles.scores(ROTATIONS, {p: 1}, angles, vector)) for p, c in READOUT.items()]
        return sum(c**2 * (1 - mean**2) for c, mean in parts) / shots

    angles, turns, step = FACTORS @ row + OFFSETS, np.pi / 2 * np.eye(6), 1e-6 * np.eye(2)
    means = np.append(score(row[None]), (score(row + step) - score(row - step)) / 2e-6)
    by_gate = (variance(angles + turns) + variance(angles - turns)) / 4
    covariance = np.zeros((3, 3))
    covariance[0, 0] = variance(angles[None])[0]
    covariance[1:, 1:] = FACTORS.T @ np.diag(by_gate) @ FACTORS
    spread = np.sqrt(np.diag(covariance))
    draws = (np.column_stack([values, slopes]) - means) / spread
    assert_allclose(draws.mean(axis=0), 0, atol=4 / np.sqrt(n_draws))
    assert_allclose(np.cov(draws.T), covariance / np.outer(spread, spread), atol=0.04)


def test_wide_circuits_match_the_exact_gradient_and_idle_gates_have_no_noise():
    circuit, readout, state = Circuit.ring(70, 2), PauliSum.mean_z(70), State.zeros(70)
    angles = np.random.default_rng(0).normal(size=(2, circuit.n_angles))
    exact = Propagator(circuit, readout).expectation_and_gradient(angles, state)[1]
    shifts = ParameterShift(circuit, readout, shots=MANY)
    slopes = shifts.expectation_and_gradient(angles, state, random_state=0)[1]
    assert_allclose(slopes, exact, atol=1e-7)
    assert not slopes[:, -70:].any()  # the last RZZ gates commute with the readout


def test_the_seed_alone_decides_the_draws():
    angles, state = np.ones((5, 2)), State.zeros(2)
    shifts = ParameterShift(affine_circuit(), PauliSum(READOUT), shots=50, n_jobs=1)
    threaded = ParameterShift(affine_circuit(), PauliSum(READOUT), shots=50, n_jobs=2)
    first = shifts.expectation_and_gradient(angles, state, random_state=0)[1]
    for other in (threaded, pickle.loads(pickle.dumps(shifts))):
        assert_array_equal(other.expectation_and_gradient(angles, state, random_state=0)[1], first)
    assert (shifts.expectation_and_gradient(angles, state, random_state=1)[1] != first).any()


def test_empty_light_cones_and_batches():
    shifts = ParameterShift(Circuit(2, [("Z", [0])]), PauliSum({"IZ": 1.0, "II": 2.0}), shots=3)
    values, slopes = shifts.expectation_and_gradient([[0.4]], State.zeros(2))
    assert (values.tolist(), slopes.tolist()) == ([3.0], [[0.0]])
    assert shifts.expectation_and_gradient(np.zeros((0, 1)), State.zeros(2))[1].shape == (0, 1)


def test_bad_input_is_refused():
    circuit, readout = Circuit.ring(2, 1), PauliSum.mean_z(2)
    with pytest.raises(ValueError, match="shots"):
        ParameterShift(circuit, readout, shots=0)
    with pytest.raises(ValueError, match="readout has 3 qubits"):
        ParameterShift(circuit, PauliSum.mean_z(3), shots=1)
    shifts = ParameterShift(circuit, readout, shots=1)
    with pytest.raises(ValueError, match="angles must have shape"):
        shifts.expectation(np.zeros((1, 3)), State.zeros(2))
    with pytest.raises(ValueError, match="state has 3 qubits"):
        shifts.expectation(np.zeros((1, 8)), State.zeros(3))

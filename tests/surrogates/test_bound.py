import numpy as np
import pytest

import oracles
from hamembed import PauliSum
from hamembed.surrogates import energy_lower_bound


def ring_terms(rng, n_qubits, letters=("XX", "YY", "ZZ", "XZ", "YX", "XI", "ZI")):
    edges = [(q, (q + 1) % n_qubits) for q in range(n_qubits)]
    return {oracles.label(p, edge, n_qubits): rng.normal() for edge in edges for p in letters}


def ground_energy(terms):
    return np.linalg.eigvalsh(oracles.dense(terms))[0]


def heisenberg(n_qubits):
    edges = [[q, (q + 1) % n_qubits] for q in range(n_qubits)]
    return PauliSum.from_sparse([(2 * p, edge, 1.0) for edge in edges for p in "XYZ"], n_qubits)


@pytest.mark.parametrize("seed", range(3))
def test_bound_holds_however_early_it_stops_and_rises_with_effort(seed):
    terms = ring_terms(np.random.default_rng(seed), 7) | {"I" * 7: 0.3}
    h = PauliSum(terms)
    bounds = [energy_lower_bound(h, max_steps=n) for n in (0, 1, 5, 200)]
    bounds.append(energy_lower_bound(h, window=4, max_steps=120))
    assert bounds[0] <= min(bounds[1:3])
    assert max(bounds[1:3]) < bounds[3] < bounds[4] <= ground_energy(terms)


@pytest.mark.parametrize("seed", range(5))
def test_bound_holds_for_terms_of_any_shape(seed):
    rng = np.random.default_rng(seed)
    terms = {oracles.label(*gate, 5): rng.normal() for gate in oracles.random_rotations(rng, 5, 6)}
    assert energy_lower_bound(PauliSum(terms), max_steps=20) <= ground_energy(terms)


def test_one_window_gives_the_ground_energy():
    terms = oracles.random_terms(np.random.default_rng(0), 4, 30)
    assert 0 < ground_energy(terms) - energy_lower_bound(PauliSum(terms), window=4) < 1e-9


def test_classical_chain_is_bounded_tightly():
    # On a tree, marginals that agree on their overlaps come from one distribution.
    rng = np.random.default_rng(1)
    terms = {oracles.label("ZZ", [q, q + 1], 6): rng.normal() for q in range(5)}
    terms |= {oracles.label("Z", [q], 6): rng.normal() for q in range(6)}
    h, exact = PauliSum(terms), ground_energy(terms)
    assert energy_lower_bound(h, max_steps=0) < exact - 0.1
    assert 0 < exact - energy_lower_bound(h) < 1e-6


@pytest.mark.parametrize("n_qubits", [8, 63, 65, 130])
def test_heisenberg_ring_meets_andersons_bounds(n_qubits):
    # A singlet on every bond gives -3; an open chain of three sites gives -4 for two bonds.
    h = heisenberg(n_qubits)
    assert energy_lower_bound(h) == pytest.approx(-3 * n_qubits)
    assert energy_lower_bound(h, window=3) == pytest.approx(-2 * n_qubits)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_bound_scales_with_the_operator(factor):
    h = PauliSum(ring_terms(np.random.default_rng(0), 4))
    assert energy_lower_bound(factor * h) / factor == pytest.approx(energy_lower_bound(h), rel=1e-3)


@pytest.mark.parametrize("terms", [{"II": 2.0}, {"II": 2.0, "XZ": 0.0}])
def test_multiple_of_the_identity(terms):
    assert energy_lower_bound(PauliSum(terms)) == pytest.approx(2.0)


@pytest.mark.parametrize(
    ("h", "options", "error", "message"),
    [
        (PauliSum({"XYZ": 1.0}), {"window": 2}, ValueError, "at least 3"),
        (PauliSum({"X": 1.0}), {"window": 11}, ValueError, "window"),
        (PauliSum({"X": 1.0}), {"max_steps": -1}, ValueError, "max_steps"),
        (PauliSum({"X" * 40: 1.0}), {}, MemoryError, "window of 40 qubits"),
        (heisenberg(50), {"window": 10}, MemoryError, "matrix entries"),
        ({"X": 1.0}, {}, TypeError, "PauliSum"),
    ],
)
def test_bad_input_is_refused(h, options, error, message):
    with pytest.raises(error, match=message):
        energy_lower_bound(h, **options)

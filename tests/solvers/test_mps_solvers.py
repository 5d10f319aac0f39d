"""DMRG and imaginary time against exact diagonalisation and closed forms."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oracles
import spin_models as models
from hamembed import PauliSum, State
from hamembed.solvers import DMRG, Exact, ImaginaryTime, Iterative, MeanField
from state_kinds import KINDS, random_state

both_solvers = pytest.mark.parametrize(
    "solver", [DMRG(random_state=0), ImaginaryTime(random_state=0)], ids=["dmrg", "imaginary"]
)
TERMS = oracles.random_terms(np.random.default_rng(0), 4, 12) | {"IIII": 0.5}


def name(value):
    return getattr(value, "__name__", None)


def check_ground_state(solver, model, n_qubits, tolerance):
    terms = model(n_qubits)
    solution = solver.solve(PauliSum.from_sparse(terms, n_qubits))
    matrix, vector = models.sparse_matrix(terms, n_qubits), solution.state.to_vector()
    assert np.vdot(vector, matrix @ vector).real == pytest.approx(solution.energy, abs=1e-10)
    assert -1e-10 < solution.energy - models.ground_energy(matrix) < tolerance


@pytest.mark.parametrize(
    ("model", "n_qubits"),
    [
        (models.heisenberg, 13),
        (models.majumdar_ghosh, 14),
        (models.critical_ising, 14),
        (models.ferromagnet, 10),
        (models.spin_glass, 10),
        (models.distant_pairs, 12),
        (models.graph_state, 12),
        (models.random_strings, 10),
    ],
    ids=name,
)
def test_dmrg_matches_exact_diagonalisation(model, n_qubits):
    solver = DMRG(max_bond=2 ** (n_qubits // 2), tol=1e-10, random_state=0, n_jobs=1)
    check_ground_state(solver, model, n_qubits, 1e-8)


@pytest.mark.parametrize(
    ("model", "n_qubits"),
    [
        (models.heisenberg, 5),
        (models.majumdar_ghosh, 6),
        (models.critical_ising, 6),
        (models.ferromagnet, 6),
        (models.distant_pairs, 6),
        (models.graph_state, 6),
        (models.random_strings, 4),
    ],
    ids=name,
)
def test_imaginary_time_matches_exact_diagonalisation(model, n_qubits):
    solver = ImaginaryTime(tol=1e-8, max_steps=10_000, random_state=0)
    check_ground_state(solver, model, n_qubits, 1e-6)


def test_imaginary_time_ends_within_a_doublet_that_it_has_no_time_to_split():
    terms = models.spin_glass(5)
    lowest, second, third = np.linalg.eigvalsh(models.sparse_matrix(terms, 5).toarray())[:3]
    assert second - lowest < (third - lowest) / 100
    energy = (
        ImaginaryTime(max_steps=200, random_state=0).solve(PauliSum.from_sparse(terms, 5)).energy
    )
    assert lowest < energy < second


def test_imaginary_time_prepares_a_graph_state_that_a_small_bond_cannot_hold():
    h = PauliSum.from_sparse(models.graph_state(12), 12)
    assert ImaginaryTime(max_bond=64, random_state=0).solve(h).energy == pytest.approx(-12)
    narrow = ImaginaryTime(max_bond=2, random_state=0).solve(h)
    assert narrow.state.max_bond <= 2
    assert narrow.state.expectation(h) == pytest.approx(narrow.energy)
    assert narrow.energy > -11


def test_imaginary_time_takes_a_rotated_string_as_one_exact_gate():
    axes = np.random.default_rng(0).normal(size=(4, 3))
    terms = {
        "".join("XYZ"[i] for i in letters): axes[range(4), letters].prod()
        for letters in np.ndindex(3, 3, 3, 3)
    }
    solver = ImaginaryTime(max_bond=4, time_step=8, max_steps=1, random_state=0)
    assert solver.refine(PauliSum(terms)).energy == pytest.approx(
        -np.linalg.norm(axes, axis=1).prod(), rel=1e-10
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_longest_step_leaves_a_state_of_a_frustrated_sum(seed):
    h = PauliSum({"ZZI": 1.0, "IZZ": 1.0, "ZIZ": 1.0})
    solution = ImaginaryTime(time_step=19.9, random_state=seed).refine(h)
    assert np.linalg.norm(solution.state.to_vector()) == pytest.approx(1)
    assert solution.energy == pytest.approx(-1)


@pytest.mark.parametrize("seed", range(3))
def test_dmrg_finds_the_dimers_of_a_long_frustrated_ring(seed):
    h = PauliSum.from_sparse(models.majumdar_ghosh(66), 66)
    assert DMRG(random_state=seed).solve(h).energy == pytest.approx(-99, abs=1e-6)


def test_dmrg_nears_the_free_fermion_energy_of_a_long_ring_as_the_bond_grows():
    h = PauliSum.from_sparse(models.critical_ising(30), 30)
    exact = -2 / np.sin(np.pi / 60)
    errors = [
        DMRG(max_bond=b, tol=1e-6, random_state=0).solve(h).energy - exact for b in (1, 4, 16)
    ]
    assert errors[0] == pytest.approx(-1.25 * 30 - exact, abs=1e-4)  # mean field
    assert 0 < errors[2] < errors[1] / 10 < errors[0] / 100


@both_solvers
@pytest.mark.parametrize("kind", [None, *KINDS, "mps"])
def test_any_start_leads_to_the_ground_state(solver, kind):
    h, matrix = PauliSum(TERMS), oracles.dense(TERMS)
    initial, before = random_state(kind if kind in KINDS else "dense", np.random.default_rng(0), 4)
    initial = initial.truncate(4) if kind == "mps" else initial
    solution = solver.solve(h, initial if kind else None)
    energies = [
        oracles.expectation(matrix, solution.state.to_vector()),
        solution.state.expectation(h),
    ]
    assert_allclose(energies, solution.energy, rtol=0, atol=1e-12)
    assert solution.energy == pytest.approx(np.linalg.eigvalsh(matrix)[0], abs=1e-4)
    assert_allclose(initial.to_vector(), before, atol=1e-12)


@both_solvers
def test_a_state_known_only_by_its_moments_can_start(solver):
    class Moments(State):
        _n_qubits = 2
        _compute_moments = State.zeros(2)._compute_moments

    assert solver.solve(PauliSum({"XX": 1, "ZZ": 1}), Moments()).energy == pytest.approx(-2)


@both_solvers
def test_a_start_on_an_excited_state_does_not_stay_there(solver):
    terms = models.heisenberg(6)
    energy = solver.solve(PauliSum.from_sparse(terms, 6), State.zeros(6)).energy
    assert energy == pytest.approx(models.ground_energy(models.sparse_matrix(terms, 6)), abs=1e-4)


@pytest.mark.parametrize("solver", [DMRG(max_sweeps=1), ImaginaryTime(max_steps=1)], ids=repr)
def test_a_start_is_never_made_worse(solver):
    h = PauliSum(TERMS)
    best = Exact().solve(h)
    assert solver.solve(h, best.state).energy == pytest.approx(best.energy, abs=1e-12)


@pytest.mark.parametrize(
    "solver", [Exact(), MeanField(), Iterative(), Iterative(basis="mean-field")], ids=repr
)
def test_other_solvers_start_from_a_matrix_product_state(solver):
    h = PauliSum({"IX": 1.0, "ZI": 1.0})
    assert solver.solve(h, DMRG().solve(h).state).energy == pytest.approx(-2)


def test_threads_do_not_change_the_result():
    h = PauliSum.from_sparse(models.random_strings(9), 9)
    one, many = (DMRG(max_bond=3, random_state=4, n_jobs=n).solve(h) for n in (1, 3))
    assert_array_equal(one.state.to_vector(), many.state.to_vector())


@both_solvers
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_units_of_energy_do_not_matter(solver, scale):
    h = PauliSum(TERMS)
    assert solver.solve(scale * h).energy / scale == pytest.approx(solver.solve(h).energy, rel=1e-5)


@both_solvers
@pytest.mark.parametrize(
    ("terms", "energy"),
    [({"II": 0.0}, 0), ({"XY": 0.0}, 0), ({"III": -2.0}, -2), ({"X": 3, "Y": 4}, -5)],
    ids=str,
)
def test_the_smallest_problems(solver, terms, energy):
    cold = solver.solve(PauliSum(terms))
    for solution in (cold, solver.solve(PauliSum(terms), cold.state)):
        assert solution.energy == pytest.approx(energy, abs=1e-5)
        assert np.linalg.norm(solution.state.to_vector()) == pytest.approx(1)


@both_solvers
def test_solvers_and_solutions_pickle(solver):
    h = PauliSum(TERMS)
    solution = solver.solve(h)
    solver_copy, solution_copy = pickle.loads(pickle.dumps((solver, solution)))
    assert solver_copy.solve(h).energy == solution.energy
    assert solver.solve(h, solution_copy.state).energy == solver.solve(h, solution.state).energy


@pytest.mark.parametrize("kind", [DMRG, ImaginaryTime])
def test_bad_problems_are_refused(kind):
    with pytest.raises(ValueError, match="2 qubits, but the operator has 1"):
        kind().solve(PauliSum({"X": 1.0}), State.zeros(2))
    with pytest.raises(MemoryError, match="Lower max_bond"):
        kind(max_bond=4096).solve(PauliSum.mean_z(100))


@pytest.mark.parametrize(
    ("kind", "option", "value", "error"),
    [
        (DMRG, "max_bond", 0, ValueError),
        (DMRG, "max_bond", 8.0, TypeError),
        (DMRG, "n_restarts", -1, ValueError),
        (DMRG, "tol", np.nan, ValueError),
        (DMRG, "max_sweeps", 0, ValueError),
        (ImaginaryTime, "max_bond", 10**6, ValueError),
        (ImaginaryTime, "cutoff", 2, ValueError),
        (ImaginaryTime, "time_step", 0, ValueError),
        (ImaginaryTime, "tol", -1, ValueError),
        (ImaginaryTime, "max_steps", None, TypeError),
    ],
)
def test_bad_options_are_refused(kind, option, value, error):
    with pytest.raises(error, match=option):
        kind(**{option: value})

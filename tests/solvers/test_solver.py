"""What every solver promises."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracles
from hamembed import PauliSum, State
from hamembed.solvers import Exact, Iterative, MeanField, Solver
from state_kinds import KINDS, random_state

every_solver = pytest.mark.parametrize(
    "solver",
    [
        Exact(),
        MeanField(random_state=0),
        Iterative(max_strings=3, warm_max_strings=3),
        Iterative(basis="mean-field", max_strings=3, warm_max_strings=3, random_state=0),
    ],
    ids=["exact", "mean field", "iterative", "rotated iterative"],
)
TERMS = oracles.random_terms(np.random.default_rng(0), 4, 40) | {"IIII": 0.5}


@every_solver
@pytest.mark.parametrize("kind", [None, *KINDS])
def test_the_energy_is_that_of_the_state_from_any_start(solver, kind):
    h, matrix = PauliSum(TERMS), oracles.dense(TERMS)
    initial, before = random_state(kind or "dense", np.random.default_rng(0), 4)
    solution = solver.solve(h, initial if kind else None)
    vector = solution.state.to_vector()
    assert_allclose(np.linalg.norm(vector), 1, rtol=0, atol=1e-12)
    energies = [oracles.expectation(matrix, vector), solution.state.expectation(h)]
    assert_allclose(energies, solution.energy, rtol=0, atol=1e-9)
    assert_allclose(initial.to_vector(), before, atol=1e-12)


@every_solver
@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-20, 1e20, 1e160, 1e300])
def test_the_units_of_energy_do_not_matter(solver, scale):
    h = PauliSum(TERMS)
    assert solver.solve(scale * h).energy / scale == pytest.approx(solver.solve(h).energy, rel=1e-6)


@every_solver
def test_an_energy_that_overflows_is_refused(solver):
    with pytest.raises(ValueError, match="too large"):
        solver.solve(PauliSum({"IZ": -1.5e308, "ZI": -1.5e308}))


@every_solver
@pytest.mark.parametrize("terms", [{"II": 0.0}, {"XY": 0.0}, {"II": -2.0}], ids=str)
def test_multiples_of_the_identity(solver, terms):
    cold = solver.solve(PauliSum(terms))
    for solution in (cold, solver.solve(PauliSum(terms), cold.state)):
        assert solution.energy == terms.get("II", 0)
        assert np.linalg.norm(solution.state.to_vector()) == pytest.approx(1)


@every_solver
def test_solvers_and_solutions_pickle(solver):
    h = PauliSum(TERMS)
    solution = solver.solve(h)
    solver_copy, solution_copy = pickle.loads(pickle.dumps((solver, solution)))
    assert isinstance(solver_copy, Solver)
    assert solver_copy.solve(h).energy == solution_copy.energy == solution.energy
    assert solver.solve(h, solution_copy.state).energy == solver.solve(h, solution.state).energy


@every_solver
def test_bad_problems_are_refused(solver):
    with pytest.raises(TypeError, match="h must be a PauliSum"):
        solver.solve(np.eye(2))
    with pytest.raises(TypeError, match="initial must be a State"):
        solver.solve(PauliSum({"X": 1.0}), [1, 0])
    with pytest.raises(ValueError, match="2 qubits, but the operator has 1"):
        solver.solve(PauliSum({"X": 1.0}), State.zeros(2))


@pytest.mark.parametrize(
    ("kind", "name", "value", "error"),
    [
        (Exact, "tol", 0, ValueError),
        (Exact, "tol", np.nan, ValueError),
        (Exact, "tol", "tight", TypeError),
        (MeanField, "n_restarts", 0, ValueError),
        (MeanField, "n_restarts", 10**9, ValueError),
        (MeanField, "max_sweeps", 2.5, TypeError),
        (MeanField, "tol", -1.0, ValueError),
        (Iterative, "basis", "rotated", ValueError),
        (Iterative, "n_rounds", 0, ValueError),
        (Iterative, "n_applications", -1, ValueError),
        (Iterative, "max_strings", 10**12, ValueError),
        (Iterative, "warm_max_strings", None, TypeError),
    ],
)
def test_bad_options_are_refused(kind, name, value, error):
    with pytest.raises(error, match=name):
        kind(**{name: value})

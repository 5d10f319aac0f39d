import itertools
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit.library import GraphStateGate
from qiskit.quantum_info import Pauli, Statevector

import oracles
from hamembed import PauliSum, State, solvers
from hamembed.suites import run_suite
from hamembed.suites.experiments import (
    _graphs as graphs,
    _parity_task as parity,
    stabilizer_parity as suite,
)
from hamembed.suites.runner._store import Store
from hamembed.suites.runner._suite import Options
from hamembed.suites.runner._workers import Measurement
from hamembed.surrogates import PauliRidge


def graph_vector(graph, flipped):
    state = Statevector.from_int(0, 2 ** len(graph)).evolve(GraphStateGate(graph))
    return state.evolve(Pauli((flipped, np.zeros_like(flipped)))).data


def margins(model, X, y):
    return (2 * y - 1) * model.decision_function(X)


@pytest.mark.parametrize("n", [4, 6, 60])
def test_random_graphs_are_simple_connected_and_cubic(n):
    for seed in range(20):
        graph = graphs.random_cubic(n, np.random.default_rng(seed))
        assert_array_equal(graph, graph.T)
        assert not graph.diagonal().any()
        assert (graph.sum(axis=1) == 3).all()
        assert np.linalg.matrix_power(graph | np.eye(n, dtype=bool), n).all()


@pytest.mark.parametrize("letter", "XY")
def test_products_of_stabilisers_match_qiskit(letter):
    graph = graphs.random_cubic(6, np.random.default_rng(0))
    own = np.eye(6, dtype=bool)
    factors = [Pauli((graph[a] | (own[a] & (letter == "Y")), own[a])) for a in range(6)]
    for members in map(np.array, list(itertools.product([False, True], repeat=6))[1:]):
        expected = reduce(Pauli.dot, itertools.compress(factors, members))
        found = graphs.stabiliser_product(graph, members, letter)
        assert found.to_dict() == PauliSum.from_qiskit(expected).to_dict()


def test_a_graph_state_has_the_moments_and_the_bond_of_its_vector():
    rng = np.random.default_rng(1)
    graph, flipped = graphs.random_cubic(6, rng), np.array([1, 0, 0, 1, 1, 0], bool)
    vector = graph_vector(graph, flipped)
    h = PauliSum({"".join(label): rng.normal() for label in itertools.product("IXYZ", repeat=6)})
    expected = State.from_vector(vector).expectation(h)
    assert graphs.GraphState(graph, flipped).expectation(h) == pytest.approx(expected, abs=1e-10)
    ranks = [np.linalg.matrix_rank(vector.reshape(-1, 2**cut)) for cut in range(1, 6)]
    assert graphs.exact_bond(graph) == max(ranks)


def test_reference_observable_and_score():
    case = oracles.reference("appG_dressed_observable")
    inputs, expected = case["inputs"], case["expected"]
    cycle, signs, row = np.eye(4, k=1) + np.eye(4, k=3), np.array(inputs["beta"]), inputs["x"]
    task = parity.ParityTask(cycle + cycle.T > 0, signs, np.abs(row))
    model = task.model(np.array(inputs["alpha"]), frozen_weights=True, n_epochs=1)
    model = model.set_params(weight_bounds=None).fit([row, row], [0, 1])
    model = model.with_states([graphs.GraphState(task.graph, signs < 0)])
    assert 1 - 2 * task.classes(np.array([row]))[0] == expected["label"]
    assert -model.decision_function([row])[0] == pytest.approx(expected["score"], abs=1e-10)
    found = {label[::-1]: -c for label, c in model.observables([row])[0].to_dict().items()}
    assert found == pytest.approx(expected["coefficients"], abs=1e-10)


def test_reference_rank_and_ridge():
    case = oracles.reference("appG_rank_and_ridge")
    n, n_rows, expected = case["inputs"]["n"], case["inputs"]["N"], case["expected"]
    assert parity.training_size(n) == n_rows
    assert_allclose([parity.detection_rate(n, t) for t in range(1, n + 1)], expected["r_t"])
    assert_allclose(parity.rank_failure(n, n_rows), expected["rank_failure_power"])
    assert_allclose(parity.ridge_accuracy(n, n_rows), expected["ridge_accuracy_g57"])


def test_rows_follow_eq_g23():
    rng = np.random.default_rng(2)
    task = parity.ParityTask.draw(12, rng)
    X, y = task.rows(20_000, rng)
    assert_allclose(np.bincount((X != 0).sum(axis=1)) / len(X), np.r_[0, 0, 4, 2, 1] / 7, atol=0.01)
    assert ((X == 0) | (np.abs(X) == task.radii)).all()
    assert_array_equal(1 - 2 * y, np.where(X == 0, 1, task.signs * np.sign(X)).prod(axis=1))


def test_accuracy_counts_a_small_margin_as_a_half():
    assert parity.accuracy(np.array([0.1, 0.5, 0.09, -0.09, -0.1]), 0.1) == pytest.approx(0.6)


def test_the_optimal_weights_have_the_graph_state_as_their_ground_state():
    rng = np.random.default_rng(3)
    task = parity.ParityTask.draw(8, rng)
    train, (X, y) = task.rows(60, rng), task.rows(40, rng)
    model = task.optimal_model().fit(*train)
    exact = task.optimal_model().set_params(solver=solvers.Exact()).fit(*train)
    assert oracles.phase_distance(exact.states_[0].to_vector(), model.states_[0].to_vector()) < 1e-6
    assert_allclose(margins(model, X, y), 1)


def test_the_solver_knows_only_what_the_rows_show():
    rng = np.random.default_rng(4)
    task = parity.ParityTask.draw(66, rng)
    train, test = task.rows(20, rng), task.rows(200, rng)
    model = task.optimal_model().fit(*train)
    assert model.score(*train) == 1
    assert model.score(*test) < 0.65


def test_the_ridge_has_the_margins_of_eq_g51():
    rng = np.random.default_rng(5)
    task = parity.ParityTask.draw(8, rng)
    train, (X, y) = task.rows(30, rng), task.rows(60, rng)
    ridge = PauliRidge(task.optimal_model().fit(*train), l2=0.01).fit(*train)
    seen = ((X != 0)[:, None] == (train[0] != 0)).all(axis=2).sum(axis=1)
    assert 0 < np.count_nonzero(seen) < len(X)
    assert_allclose(margins(ridge, X, y), seen / (seen + 0.01 * 30), atol=1e-12)


def test_the_budget_caps_the_bond():
    def bonds(n, budget, solver="dmrg"):
        options = Options(
            qubits=[n], seeds=1, first_seed=0, epochs=12, solver=[solver], budget=budget
        )
        return [cell["bond"] for cell in suite.cells(options)]

    assert bonds(12, 0) == [None]
    assert bonds(12, 1e9) == [None, 2, 4, 8, 16, 32, 64]
    assert bonds(60, 1e30)[-1] == 2048
    assert bonds(60, 20)[-1] < bonds(12, 20)[-1]
    assert [bonds(60, budget, "imaginary-time")[-1] for budget in (60, 900)] == [8, 32]


def test_the_suite_needs_a_large_bond_to_beat_the_ridge():
    result = run_suite("stabilizer-parity", qubits=6, seeds=1, epochs=4, n_jobs=1)
    found = {row.name.removeprefix("6 qubits: "): row for row in result.comparisons}
    assert found["stabiliser solver, optimal weights"].ours == found["stabiliser solver"].ours == 1
    for solver in "DMRG", "imaginary time":
        assert found[solver].ours == found[f"{solver}, bond 8"].ours == 1
        assert found[f"{solver}, bond 2"].ours < 0.9
    ridge = found["ridge, optimal weights"]
    assert ridge.ours == pytest.approx(ridge.published, abs=0.08)
    assert found["ridge, own weights"].ours <= ridge.ours
    assert found["ridge, the model's weights"].count == 1
    assert len(result.figures) == 3


def test_the_suite_trains_as_fit_does():
    rng = np.random.default_rng([2, 12])
    task = parity.ParityTask.draw(12, rng)
    train, test = task.rows(parity.training_size(12), rng), task.rows(500, rng)
    solver = solvers.Stabilizer(random_state=2)
    model = task.model(task.first_weights(rng), n_epochs=3, solver=solver).fit(*train)
    ridge = PauliRidge(model, l2=1e-4).fit(*train)
    rows = suite.measure(12, "stabilizer", None, 2, 3)
    for row, fitted in zip(rows, (model, ridge), strict=True):
        assert row["margin"] == pytest.approx(margins(fitted, *test).mean())


def test_no_budget_leaves_the_optimal_weights_and_the_ridges():
    options = {"qubits": 4, "seeds": 1, "epochs": 1, "solver": "dmrg", "budget": 0}
    result = run_suite("stabilizer-parity", n_jobs=1, **options)
    assert len(result.comparisons) == 3
    assert list(result.figures) == ["stabilizer-parity"]


def test_a_folder_from_when_the_solver_was_a_setting_is_kept_and_added_to(tmp_path):
    folder, settings = tmp_path / "stabilizer-parity.cells", {"solver": "dmrg", "epochs": 1}
    folder.mkdir()
    old = Store(folder, "stabilizer-parity", 1, settings)
    old.save({"qubits": 4, "bond": 2, "seed": 0}, Measurement([{"model": "trained MPS"}], 1.0, {}))
    options = {"qubits": 4, "seeds": 1, "epochs": 1, "solver": "stabilizer"}
    result = run_suite("stabilizer-parity", out=tmp_path, n_jobs=1, **options)
    assert (result.n_cells, result.n_reused, len(list(folder.glob("*.npz")))) == (2, 0, 3)


@pytest.mark.parametrize("name", ["stabilizer-parity", "bell-pairs", "graph-states"])
def test_an_odd_size_is_refused(name):
    with pytest.raises(ValueError, match="qubits must be even, got 7"):
        run_suite(name, qubits=[6, 7])

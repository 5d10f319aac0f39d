import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from hamembed import bounds
from hamembed.information import CQState, Learner, capacity, holevo_information
from oracles import reference
from quantum_cases import bloch, random_state, relative_entropy


def test_reference_values():
    case = reference("stability_z_channel")
    best = capacity([CQState(row) for row in case["inputs"]["p_w_given_s"]])
    assert best.lower <= math.log(1.25) <= best.upper <= best.lower + 1e-7
    assert_allclose(best.prior, case["expected"]["prior"], atol=case["atol"])

    case = reference("stability_three_qubit_states")
    states = [bloch(vector) for vector in case["inputs"]["bloch"]]
    actual = {"uniform": holevo_information(states), "stability": capacity(states).upper}
    assert actual == pytest.approx(case["expected"], abs=2e-7)

    case = reference("stability_with_test_system")
    states = case["inputs"]["states"]
    actual = {
        "uniform": holevo_information(states, test_dimension=2),
        "stability": capacity(states, test_dimension=2).upper,
    }
    assert actual == pytest.approx(case["expected"], abs=2e-7)


@pytest.mark.parametrize("seed", range(40))
def test_the_ends_meet_and_a_dense_certificate_agrees(seed):
    rng = np.random.default_rng(seed)
    count, n_outcomes, dimension = rng.integers([2, 1, 1], [25, 5, 4])
    states = [
        CQState(
            rng.dirichlet(np.full(n_outcomes, rng.choice([0.3, 3, 300]))),
            [random_state(rng, dimension, rng.integers(1, 4)) for _ in range(n_outcomes)],
        )
        for _ in range(count)
    ]
    states += states[:2]  # repeats make the Hessian singular
    best = capacity(states)
    assert 0 <= best.upper - best.lower <= 1e-7
    matrices = [block_diag(*state.blocks) for state in states]
    mean = np.tensordot(best.prior, matrices, 1)
    scores = [relative_entropy(matrix, mean) for matrix in matrices]
    assert best.prior @ scores == pytest.approx(best.lower, abs=1e-10)
    assert max(scores) == pytest.approx(best.upper, abs=1e-5)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ([[1, 0]], 0),
        ([[0.6, 0.8]] * 3, 0),
        (np.eye(5), math.log(5)),
        ([[1, 0, 0]] * 500 + [[0, 1, 0]], math.log(2)),
        ([CQState([1, 0, 0])] * 3000 + [CQState([0, 1, 0])], math.log(2)),
        ([CQState([0.7, 0.3, 0]), CQState([0, 0.3, 0.7])], 0.7 * math.log(2)),  # erasure
    ],
)
def test_closed_forms(states, expected):
    best = capacity(states)
    assert best.lower - 1e-13 <= expected <= best.upper <= expected + 1e-7


def test_stability_is_the_upper_end_as_a_bound():
    case = reference("stability_with_test_system")
    bound = bounds.stability(case["inputs"]["states"], test_dimension=2)
    assert 0 <= bound.value - case["expected"]["stability"] <= 1e-6
    assert bound.status == "certified"
    assert bounds.stability(Learner.from_states(np.eye(3))).value == pytest.approx(math.log(3))


def test_a_coarse_search_still_brackets_the_answer():
    best = capacity([CQState([1, 0]), CQState([0.5, 0.5])], precision=0.1)
    assert best.lower < math.log(1.25) - 1e-3 < best.upper - 2e-3


def test_a_learner_brings_its_own_test_system():
    with pytest.raises(ValueError, match="test_dimension"):
        capacity(Learner.from_states(np.eye(4)), test_dimension=2)

"""Eq 36 and Eq 37."""

import math

import numpy as np
import pytest

from hamembed import bounds
from hamembed.information import CQState
from oracles import PAULIS, random_vector, reference


def bloch(r):
    return (PAULIS["I"] + sum(c * PAULIS[p] for c, p in zip(r, "XYZ", strict=True))) / 2


def both(states, prior):
    joint, separated = bounds.joint_gap(states, prior), bounds.separated_gap(states, prior)
    return {"b_mi": joint.value, "b_sep": separated.value}


def test_reference_where_the_joint_bound_is_smaller():
    case = reference("eq36_eq37_mi_smaller")
    inputs = case["inputs"]
    kraus = [np.diag(np.sqrt(diagonal)) for diagonal in inputs["povm_diagonals"]]
    states = [CQState.from_blocks([k @ bloch(r) @ k for k in kraus]) for r in inputs["input_bloch"]]
    assert both(states, inputs["prior"]) == pytest.approx(case["expected"], abs=case["atol"])


def test_erratum_the_separated_bound_can_be_smaller():
    case = reference("eq36_eq37_sep_smaller")
    found = both([bloch(r) for r in case["inputs"]["residue_bloch"]], case["inputs"]["prior"])
    assert found == pytest.approx(case["expected"], abs=case["atol"])
    assert found["b_sep"] < found["b_mi"]


def test_neither_is_below_the_gap_of_the_worst_loss():
    rng = np.random.default_rng(0)
    for _ in range(30):
        prior, outcomes = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(2), 3)
        states = [CQState(p, [random_vector(rng, 1), random_vector(rng, 1)]) for p in outcomes]
        blocks = np.array([state.blocks for state in states])
        excess = np.linalg.eigvalsh(blocks - np.tensordot(prior, blocks, 1)).clip(0)
        assert prior @ excess.sum(axis=(1, 2)) <= min(both(states, prior).values())


def test_without_a_residue_they_agree_and_impossible_cases_drop_out():
    states = [CQState([1, 0, 0]), CQState([0, 1, 0]), CQState([0, 0, 1])]
    expected = dict.fromkeys(["b_mi", "b_sep"], math.sqrt(math.log(2) / 2))
    assert both(states, [0.5, 0.5, 0]) == pytest.approx(expected)


def test_a_very_rare_input_does_not_make_the_bound_infinite():
    assert 0 < bounds.separated_gap([[1, 0], [0, 1]], [1 - 1e-15, 1e-15]).value < 1e-7


@pytest.mark.parametrize("bound", [bounds.joint_gap, bounds.separated_gap])
def test_bad_input_is_named(bound):
    with pytest.raises(ValueError, match=r"states\[1\]"):
        bound([np.eye(2) / 2, np.eye(2)])
    with pytest.raises(ValueError, match="prior"):
        bound([[1, 0], [0, 1]], [0.5, 0.6])

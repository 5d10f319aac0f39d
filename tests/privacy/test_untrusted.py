import sys

import numpy as np
import pytest
from qiskit.quantum_info import Kraus

from hamembed import privacy
from hamembed.information import Instrument, Learner, holevo_information, trace_distance
from oracles import PAULIS, reference
from quantum_cases import bloch, random_kraus, random_state, random_unitary

IDENTITY = Instrument.from_channel(np.eye(2))
MEASURE = Instrument.from_povm([np.diag([1, 0]), np.diag([0, 1])])


def depolarizing(noise):
    weights = np.sqrt([1 - 0.75 * noise] + [noise / 4] * 3)
    return Kraus([weight * pauli for weight, pauli in zip(weights, PAULIS.values(), strict=True)])


@pytest.mark.parametrize(("n", "p"), [(1, 0.2), (2, 0.2), (3, 0.1), (2, 0.5)])
def test_example_5_is_not_what_the_paper_claims(n, p):
    """Errata: with its residue it is admissible only if it hides nothing, and it is not private."""
    expected = reference(f"example5_n{n}_p{p}")["expected"]
    verdict = privacy.admissibility(*privacy.weight_instrument(n, p))
    result = privacy.check(privacy.weight_measurement(n, p), 1.0)
    reordered = result.permutation_invariance.witness
    weight_only = privacy.weight_measurement(n, p, keep_residue=False)
    datasets = privacy.weight_measurement(n, p).rows
    actual = {
        "holevo_in": verdict.input_information,
        "holevo_out": verdict.output_information,
        "holevo_weight_only": holevo_information(map(weight_only.output, datasets)),
        "petz_max_trace_distance": verdict.recovery_error,
        "ita_eq14": verdict.admissible,
        "delta_at_eps_1": result.least_delta,
        "same_type_max_trace_distance": (
            reordered.first_probability - reordered.second_probability if reordered else 0
        ),
    }
    if p != 0.5:
        actual["eps_weight_only"] = privacy.PrivacyCurve(weight_only).epsilon()
        assert privacy.check(weight_only, expected["eps_weight_only"])
    assert actual == pytest.approx(expected, abs=1e-9)


def test_no_epsilon_makes_example_5_private():
    learner = privacy.weight_measurement(2, 0.2)
    assert not privacy.check(learner, 1.0, 0.9).equal_supports
    assert privacy.PrivacyCurve(learner).delta(1000) == pytest.approx(0.32)
    assert privacy.PrivacyCurve(learner).epsilon(0.319) == np.inf


def test_invariance_and_admissibility_together_need_equal_encodings():
    keep = Instrument.from_channel(np.eye(4))
    for second, invariant in ([0.8, 0.6], False), ([1, 0], True):
        learner = Learner.from_instrument(keep, [[1, 0], second], 2)
        assert privacy.check(learner, 1.0).permutation_invariance.holds == invariant


def test_lemma_1_on_commuting_states():
    case = reference("ita_commuting")
    states = [bloch(vector) for vector in case["inputs"]["bloch"]]
    kept, blurred = (privacy.admissibility(n, states) for n in (MEASURE, depolarizing(0.3)))
    actual = {"dephasing": kept.recovery_error, "depolarizing": blurred.recovery_error}
    assert actual == pytest.approx(case["expected"], abs=1e-11)
    assert (bool(kept), bool(blurred), blurred.commuting) == (True, False, True)
    assert "Lemma 1" in str(blurred)
    assert not privacy.admissibility(MEASURE, [*states, bloch([0.1, 0, 0])]).commuting


@pytest.mark.parametrize("seed", range(4))
def test_an_admissible_instrument_is_exactly_as_private_as_its_inputs(seed):
    rng = np.random.default_rng(seed)
    states = [random_state(rng, 2, rank) for rank in (1, 2, 2)]
    embed = Instrument([weight * random_unitary(rng, 3)[:, :2] for weight in (0.6, 0.8)])
    assert privacy.admissibility(embed, states)
    assert privacy.simulation_error(embed, None, states) < 1e-6
    released = privacy.check(Learner.from_instrument(embed, states), 0.7)
    assert released.least_delta == pytest.approx(privacy.check_encoding(states, 0.7).least_delta)


@pytest.mark.parametrize("seed", range(4))
def test_the_best_recovery_lies_between_petz_and_the_lost_distance(seed):
    rng = np.random.default_rng(seed)
    states, lossy = [random_state(rng, 2) for _ in range(2)], Instrument(random_kraus(rng, 2, 2, 2))
    lost = trace_distance(*states) - trace_distance(*map(lossy, states))
    error = privacy.simulation_error(lossy, None, states)
    assert 0 < lost / 2 - 1e-6 <= error <= privacy.admissibility(lossy, states).recovery_error


def test_the_best_recovery_of_example_5():
    # One record has Bloch vector (±0.8, 0, 0.6). Preparing (±sin θ, 0, cos θ) on each outcome,
    # which is right nine times in ten, gives (±0.8 sin θ, 0, cos θ).
    angles = np.linspace(0, np.pi / 2, 10_001)
    best = np.hypot(0.8 * np.sin(angles) - 0.8, np.cos(angles) - 0.6).min() / 2
    for n, expected, atol in (1, best, 1e-6), (2, 0.1225, 5e-5):
        instrument, kets = privacy.weight_instrument(n, 0.2)
        assert privacy.simulation_error(instrument, None, kets) == pytest.approx(expected, abs=atol)


def test_less_noise_is_strictly_more_informative():
    states = [bloch([0, 1, 0]), bloch([0, -1, 0]), bloch([0.3, 0, 0])]
    assert privacy.simulation_error(depolarizing(0.1), depolarizing(0.4), states) < 1e-6
    backwards = privacy.simulation_error(depolarizing(0.4), depolarizing(0.1), states)
    assert backwards == pytest.approx((0.4 - 0.1) / 2, abs=1e-6)


def test_the_papers_two_orderings_differ():
    """Erratum: keeping the state beats Example 5 by Eq 14, but not by Definition 12."""
    instrument, kets = privacy.weight_instrument(1, 0.2)
    keep = Instrument([np.eye(2) / np.sqrt(2)] * 2)
    assert privacy.simulation_error(keep, instrument, kets) < 1e-6
    # Its outcomes have probabilities 0.9 and 0.1, which no channel on the residue can change.
    by_outcome = privacy.simulation_error(keep, instrument, kets, ordering="outcome")
    assert by_outcome == pytest.approx(0.4, abs=1e-6)
    outcome_only = Instrument.from_povm([bloch([1, 0, 0]), bloch([-1, 0, 0])])
    assert privacy.simulation_error(outcome_only, instrument, kets, ordering="outcome") < 1e-6


def test_outcomes_that_never_occur():
    assert privacy.admissibility(MEASURE, [[1, 0]])
    swapped = Instrument.from_povm([np.diag([0, 1]), np.diag([1, 0])])
    assert privacy.simulation_error(MEASURE, swapped, [[1, 0]]) < 1e-6
    error = privacy.simulation_error(MEASURE, swapped, [[1, 0]], ordering="outcome")
    assert error == pytest.approx(1, abs=1e-6)


def test_refusals(monkeypatch):
    instrument, kets = privacy.weight_instrument(4, 0.2)
    with pytest.raises(MemoryError, match="unknowns in the semidefinite program"):
        privacy.simulation_error(instrument, None, kets)
    with pytest.raises(MemoryError, match="81 rows"):
        privacy.simulation_error(Instrument([np.eye(9)]), None, [np.eye(9) / 9])
    with pytest.raises(ValueError, match="source has 2 and target has 1"):
        privacy.simulation_error(MEASURE, IDENTITY, np.eye(2), ordering="outcome")
    with pytest.raises(ValueError, match="ordering must be one of"):
        privacy.simulation_error(MEASURE, IDENTITY, np.eye(2), ordering="any")
    with pytest.raises(TypeError, match="instrument must be an Instrument"):
        privacy.admissibility([np.eye(2)], np.eye(2))
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ImportError, match=r"hamembed\[privacy\]"):
        privacy.simulation_error(MEASURE, IDENTITY, np.eye(2))

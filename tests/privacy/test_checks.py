import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.linalg import block_diag

import quantum_cases as dense
from hamembed import privacy
from hamembed.information import CQState, Instrument, Learner
from quantum_cases import random_state


def are_neighbours(first, second):
    return (Counter(first) - Counter(second)).total() == 1


def chances(learner, witness):
    """Carry out a witness's measurement on whole matrices."""
    projector = block_diag(*witness.measurement)
    assert np.abs(projector @ projector - projector).max() < 1e-12
    outputs = [learner.output(dataset).to_matrix() for dataset in (witness.first, witness.second)]
    first, second = (np.trace(projector @ output).real for output in outputs)
    assert (first, second) == pytest.approx((witness.first_probability, witness.second_probability))
    return first, second


@pytest.mark.parametrize(("n_records", "n_values"), [(1, 4), (3, 2), (2, 3), (3, 3)])
@pytest.mark.parametrize("order_matters", ["never", "sometimes", "always"])
def test_a_check_matches_trying_every_pair_of_data_sets(n_records, n_values, order_matters):
    rng = np.random.default_rng(n_records + 10 * n_values)
    datasets = list(itertools.product(range(n_values), repeat=n_records))
    own = {
        s: CQState(rng.dirichlet([2, 2]), [random_state(rng, 2) for _ in "ab"]) for s in datasets
    }
    share = {"never": 0, "sometimes": 0.5, "always": 1}[order_matters]
    table = {s: own[s if rng.random() < share else tuple(sorted(s))] for s in datasets}
    learner = Learner.from_datasets(table.get, n_records, n_values=n_values)
    matrices = {s: table[s].to_matrix() for s in datasets}
    pairs = [pair for pair in itertools.permutations(datasets, 2) if are_neighbours(*pair)]

    def worst(epsilon):
        return max(dense.hockey_stick(matrices[a], matrices[b], epsilon) for a, b in pairs)

    result = privacy.check(learner, 0.4, 0.01)
    assert result.least_delta == pytest.approx(worst(0.4))
    assert worst(result.least_epsilon) == pytest.approx(0.01)
    attack = result.indistinguishability.witness
    assert are_neighbours(attack.first, attack.second)
    first, second = chances(learner, attack)
    assert first - math.exp(0.4) * second == pytest.approx(worst(0.4))
    assert result.equal_supports
    invariant = all(table[s] is table[tuple(sorted(s))] for s in datasets)
    assert result.permutation_invariance.holds == invariant
    assert privacy.check(learner, result.least_epsilon, 0.01).holds == invariant
    if not invariant:
        witness = result.permutation_invariance.witness
        assert sorted(witness.first) == sorted(witness.second)
        assert np.subtract(*chances(learner, witness)) > 0.01


def test_supports_are_reported_apart_from_the_inequality():
    learner = Learner.from_states([np.diag([0.5, 0.5, 0]), np.diag([0.5, 0.49, 0.01])])
    result = privacy.check(learner, 1.0, 0.02)
    assert result.indistinguishability
    assert result.permutation_invariance
    assert not result
    assert chances(learner, result.equal_supports.witness) == pytest.approx((0.01, 0))
    assert "equality of supports fails" in str(result)
    faint = Learner.from_states([np.diag([1, 0]), np.diag([1 - 1e-9, 1e-9])])
    assert not privacy.check(faint, 1.0)
    assert privacy.check(faint, 1.0, tolerance=1e-8)


def test_a_pure_claim_fails_on_an_outcome_too_rare_for_a_float():
    logs = [-900, -901, -906]
    learner = Learner.from_counts(lambda c: CQState.from_log_probabilities([0, logs[c[1]]]), 2)
    result = privacy.check(learner, 2.0)
    witness = result.indistinguishability.witness
    assert (result.least_epsilon, witness.first, witness.second) == (5, (0, 1), (1, 1))
    assert witness.measurement.ravel().tolist() == [0, 1]
    assert privacy.check(learner, 2.0, 1e-300)


def test_a_rare_outcome_of_one_ordering_is_not_merged_away():
    learner = Learner.from_datasets(lambda s: CQState([1, 1e-20 if s == (1, 0) else 1e-30]), 2)
    assert privacy.PrivacyCurve(learner).epsilon() == pytest.approx(math.log(1e10))


def test_the_test_system_is_not_released():
    encodings = [np.kron(test, np.eye(2) / 2) for test in (np.diag([1, 0]), np.diag([0, 1]))]
    learner = Learner.from_instrument(Instrument([np.eye(2)]), encodings, test_dimension=2)
    assert privacy.check(learner, 0.0)


def test_an_encoding_is_as_private_among_other_records():
    rng = np.random.default_rng(0)
    states = [random_state(rng, 2) for _ in range(3)]
    expected = max(
        dense.hockey_stick(np.kron(a, other), np.kron(b, other), 0.5)
        for a, b, other in itertools.product(states, repeat=3)
    )
    assert privacy.check_encoding(states, 0.5).least_delta == pytest.approx(expected)


def test_a_thousand_records_are_checked_by_type():
    learner = privacy.noisy_count(1000, epsilon=2.0)  # its tails reach e^-2000
    assert privacy.check(learner, 2.0)
    result = privacy.check(learner, 1.999)
    assert not result
    assert len(result.indistinguishability.witness.first) == 1000
    assert len(str(result)) < 400


def test_too_many_neighbours_are_refused_with_their_number():
    rng = np.random.default_rng(0)
    outputs = [CQState(rng.dirichlet([1, 1])) for _ in range(101)]
    learner = Learner.from_datasets(lambda _: outputs[rng.integers(101)], 13)
    with pytest.raises(MemoryError, match=r"\d\d,\d{3},\d{3} ordered pairs.*order of records"):
        privacy.check(learner, 1.0)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((privacy.noisy_count(2, epsilon=1), -1), ValueError, "epsilon"),
        ((privacy.noisy_count(2, epsilon=1), 1, 2), ValueError, "delta"),
        (([[1, 0], [0, 1]], 1), TypeError, "learner must be a Learner"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        privacy.check(*arguments)


def test_the_plot_shows_the_exact_curves(tmp_path):
    kets = Learner.from_states([[1, 0], [0.8, 0.6]])
    curves = {"_$1^$": privacy.randomized_response(epsilon=1.0), "kets": privacy.PrivacyCurve(kets)}
    figure = privacy.plot_curves(curves)
    epsilons, deltas = figure.axes[0].lines[0].get_data()
    assert deltas == pytest.approx((math.e - np.exp(epsilons)) / (1 + math.e), abs=1e-10)
    assert figure.axes[0].lines[1].get_ydata().min() > 0.36
    assert [text.get_text() for text in figure.legends[0].get_texts()] == list(curves)
    figure.savefig(tmp_path / "curves.png")
    with pytest.raises(ValueError, match="curves must be a dict"):
        privacy.plot_curves([kets])

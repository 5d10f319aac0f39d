import itertools
import math
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import binom

from hamembed import bounds, privacy
from hamembed.information import Generalization
from oracles import reference
from quantum_cases import random_state


@pytest.mark.parametrize(("n_records", "n_values"), [(1, 2), (4, 2), (5, 2), (1, 5), (3, 3)])
@pytest.mark.parametrize("noise", [0, 1e-9, 0.3, 0.9, 1])
def test_randomized_response_matches_enumeration(n_records, n_values, noise):
    learner = privacy.randomized_response(n_records, noise=noise, n_values=n_values)
    channel = (1 - noise) * np.eye(n_values) + noise / n_values
    datasets = list(itertools.product(range(n_values), repeat=n_records))
    types = [learner.rows.index(tuple(map(s.count, range(n_values)))) for s in datasets]
    for dataset in datasets:
        expected = np.bincount(types, reduce(np.kron, channel[list(dataset)]))
        assert_allclose(learner.output(dataset).probabilities, expected, rtol=1e-11)


@pytest.mark.parametrize("epsilon", [0.01, 1.0, 30.0])
def test_randomized_response_keeps_its_tails_at_a_thousand_records(epsilon):
    learner, flip = privacy.randomized_response(1000, epsilon=epsilon), 1 / (1 + math.exp(epsilon))
    actual = learner.output([1] * 300 + [0] * 700).log_probabilities
    lost = np.arange(301)
    for ones in (0, 1, 299, 300, 301, 450, 500, 999, 1000):
        terms = binom.logpmf(lost, 300, flip) + binom.logpmf(ones - 300 + lost, 700, flip)
        assert actual[ones] == pytest.approx(logsumexp(terms), abs=1e-9)
    assert privacy.PrivacyCurve(learner).epsilon() == pytest.approx(epsilon, abs=1e-10)


def test_reference_values_of_a_count_and_a_bit():
    expected, learner = (
        reference("geometric_count")["expected"],
        privacy.noisy_count(6, epsilon=0.4),
    )
    information = Generalization(learner, record_loss=np.zeros((2, 7))).mutual_information
    assert privacy.PrivacyCurve(learner).epsilon() == pytest.approx(expected["eps"])
    assert bounds.stability(learner).value == pytest.approx(expected["stability"], abs=1e-6)
    assert information == pytest.approx(expected["mi_fair_bits"])
    expected = reference("eq46_randomized_response")["expected"]
    bit = privacy.randomized_response(epsilon=1)
    assert bounds.stability(bit).value == pytest.approx(expected["stability"], abs=1e-8)


def test_a_count_without_noise_and_with_all_of_it():
    assert privacy.noisy_count(3, noise=0).output([0, 1, 1]).probabilities.tolist() == [0, 0, 1, 0]
    assert_allclose(
        privacy.noisy_count(3, noise=1).output([0, 1, 1]).probabilities, [0.5, 0, 0, 0.5]
    )


def test_depolarized_records_are_shuffled():
    rng = np.random.default_rng(0)
    states = [random_state(rng, 2, 1) for _ in range(3)]
    noisy = [0.7 * state + 0.15 * np.eye(2) for state in states]
    learner = privacy.depolarized_encoding(states, 3, noise=0.3)
    for dataset in [(0, 1, 2), (2, 0, 2), (1, 1, 1)]:
        orders = itertools.permutations(dataset)
        expected = np.mean([reduce(np.kron, [noisy[z] for z in s]) for s in orders], axis=0)
        assert_allclose(learner.output(dataset).to_matrix(), expected, atol=1e-15)
    assert privacy.check(learner, privacy.check_encoding(noisy, 0).least_epsilon)


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 0), (0.2, 0.05), (50, 0), (0, 0.5)])
def test_least_noise_matches_the_closed_form(epsilon, delta):
    def mechanism(noise):
        return privacy.randomized_response(noise=noise, n_values=3)

    noise = privacy.least_noise(mechanism, epsilon, delta)
    assert noise / (3 * (1 - delta) / (2 + math.exp(epsilon))) == pytest.approx(1, abs=2e-7)
    assert privacy.check(mechanism(noise), epsilon, delta)


def test_least_noise_at_the_ends_of_its_range():
    def mechanism(noise):
        return privacy.depolarized_encoding([[1, 0], [0.8, 0.6]], noise=noise)

    assert privacy.least_noise(mechanism, 1.0, 0.5) == 0
    assert privacy.least_noise(mechanism, 0.0) == 1
    with pytest.raises(ValueError, match=r"high=0\.1 misses the target: epsilon is"):
        privacy.least_noise(mechanism, 0.1, high=0.1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: privacy.noisy_count(3), ValueError, "exactly one of epsilon and noise"),
        (lambda: privacy.noisy_count(3, epsilon=-1), ValueError, "epsilon"),
        (lambda: privacy.noisy_count(2.5, epsilon=1), TypeError, "n_records"),
        (lambda: privacy.randomized_response(noise=1.5), ValueError, "noise"),
        (lambda: privacy.weight_measurement(2, 1.5), ValueError, "p must"),
        (
            lambda: privacy.depolarized_encoding([[1, 0], [1, 1]], noise=0),
            ValueError,
            r"encodings\[1",
        ),
        (lambda: privacy.noisy_count(10_000, epsilon=1), MemoryError, "100,020,001 numbers"),
        (lambda: privacy.randomized_response(88, noise=0.5, n_values=3), MemoryError, "steps"),
        (lambda: privacy.weight_measurement(9, 0.2), MemoryError, "1,342,177,280 numbers"),
        (lambda: privacy.weight_measurement(10**9, 0.2), MemoryError, "rows"),
        (
            lambda: privacy.depolarized_encoding(np.eye(2), 40, noise=0.1),
            MemoryError,
            "1.10e12 rows",
        ),
    ],
)
def test_bad_mechanisms_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()

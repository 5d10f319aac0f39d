import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import quantum_cases as dense
from hamembed.information import CQState, Instrument
from hamembed.privacy import least_epsilon
from oracles import reference
from quantum_cases import bloch, random_kraus, random_state, random_unitary


def test_reference_values():
    case = reference("least_epsilon_qubit")
    rho, sigma = bloch(case["inputs"]["rho_bloch"]), bloch(case["inputs"]["sigma_bloch"])
    for pair in ((rho, sigma), (sigma, rho)):
        actual = [least_epsilon(*pair, delta) for delta in case["inputs"]["delta"]]
        assert_allclose(actual, case["expected"]["eps"], atol=1e-10)


@pytest.mark.parametrize("delta", [0, 0.3, 0.3599999])
def test_distinct_kets_have_a_floor_on_delta(delta):
    assert least_epsilon([1, 0], [0.8, 0.6], delta) == math.inf


@pytest.mark.parametrize("delta", [0.3600001, 0.361, 0.5, 0.6])
def test_kets_above_the_floor_follow_the_closed_form(delta):
    expected = math.log(delta * (1 - delta) / (delta - 0.36))
    assert least_epsilon([1, 0], [0.8, 0.6], delta) == pytest.approx(expected, abs=1e-6)


def test_epsilon_is_zero_and_never_negative_when_delta_covers_everything():
    assert least_epsilon([1, 0], [0, 1], 1) == least_epsilon([1, 0], [0.8, 0.6], 0.9) == 0
    rho = random_state(np.random.default_rng(0), 4, 2)
    assert 0 <= least_epsilon(rho, rho, 0) < 1e-13
    assert 0 <= least_epsilon(rho, rho, 1e-30) < 1e-10


def test_a_leak_of_exactly_delta_is_allowed():
    for form in (CQState, np.diag):
        pair = form([0.6, 0.3, 0.1]), form([0.5, 0.5, 0])
        assert least_epsilon(*pair, 0.1) == pytest.approx(math.log(4 / 3))
        assert least_epsilon(*pair, 0.0999) == math.inf


def test_a_shared_kernel_costs_nothing():
    basis = random_unitary(np.random.default_rng(1), 3)
    pair = [basis * p @ basis.conj().T for p in ([0.999, 0.001, 0], [0.001, 0.999, 0])]
    for delta in (0, 1e-30, 1e-3):
        assert least_epsilon(*pair, delta) == pytest.approx(math.log(999 - 1000 * delta))


def test_epsilon_may_be_too_large_to_exponentiate():
    pair = CQState([0.5, 0.5]), CQState.from_log_probabilities([0, -5000])
    assert least_epsilon(*pair, 0.25) == pytest.approx(5000 + math.log(0.25), abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_epsilon_is_enough_and_least_and_never_raised_by_processing(seed):
    rng = np.random.default_rng(seed)
    pair, delta = [random_state(rng, 3) for _ in range(2)], 10 ** rng.uniform(-8, -1)
    epsilon = least_epsilon(*pair, delta)

    def both(epsilon):
        return max(dense.hockey_stick(*pair, epsilon), dense.hockey_stick(*pair[::-1], epsilon))

    assert both(epsilon) <= delta < both(epsilon - 1e-8)
    instrument = Instrument(random_kraus(rng, 2, 3, 2))
    assert least_epsilon(*map(instrument, pair), delta) <= epsilon


@pytest.mark.parametrize("delta", [-0.1, 1.1, math.nan])
def test_delta_out_of_range_is_named(delta):
    with pytest.raises(ValueError, match="delta"):
        least_epsilon([1, 0], [0, 1], delta)


def test_nothing_heavy_is_loaded():
    code = (
        "import sys; from hamembed import bounds, privacy; "
        "privacy.check_encoding([[1, 0], [0, 1]], 1.0); bounds.stability([[1, 0], [0, 1]]); "
        "assert not {'qiskit', 'sklearn', 'cvxpy', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

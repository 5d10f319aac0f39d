"""The embedding paper's bounds and the held-out limit, against dense matrices and enumeration."""

import math

import numpy as np
import pytest
from scipy.stats import binom

import oracles
from hamembed import bounds
from oracles import reference

BOX = {"n_qubits": 4, "n_weights": 240, "weight_bound": 1}


def hamiltonian(weights, x, y, n_qubits=3, n_layers=2):
    angles = np.column_stack([np.ones(len(x)), x]) @ weights.T
    shares = -((-1.0) ** np.asarray(y)) / (2 * len(y))
    gates, readout = oracles.ring(n_qubits, n_layers), oracles.mean_z(n_qubits)
    return np.eye(2**n_qubits) / 2 + oracles.weighted_sum(gates, readout, angles, shares)


def test_reference_holdout():
    case = reference("holdout_bounds")
    for key, expected in case["expected"].items():
        method, rows = key.replace("_", "-"), case["inputs"]["errors_size"]
        found = [bounds.holdout_error(k, n, method=method).value for k, n in rows]
        assert found == pytest.approx(expected, abs=case["atol"])


@pytest.mark.parametrize("n", [1, 7, 60])
@pytest.mark.parametrize("failure", [0.05, 1e-20])
def test_the_held_out_limit_fails_no_more_often_than_it_says(n, failure):
    limits = [bounds.holdout_error(k, n, failure_probability=failure).value for k in range(n + 1)]
    for rate in np.linspace(0.001, 0.999, 100):
        assert binom.pmf(range(n + 1), n, rate)[np.less(limits, rate)].sum() <= failure
    assert limits[0] == pytest.approx(1 - failure ** (1 / n))
    assert bounds.holdout_error(n, n).status == "vacuous"


def test_reference_lemma_5():
    case = reference("lemma5")
    found = [bounds.fixed_deviation(n_qubits=q, n_records=n) for q, n in case["inputs"]["n_N"]]
    assert [b.value for b in found] == pytest.approx(case["expected"]["bound"], abs=case["atol"])
    assert bounds.fixed_deviation(n_qubits=2000, n_records=448).status == "vacuous"


def test_reference_theorem_2_and_corollary_3():
    case = reference("embedding_thm2_cor3")
    bound = bounds.uniform_deviation(n_records=10_000, lipschitz=480, resolution=0.1, **BOX)
    assert bound.value == pytest.approx(case["expected"]["thm2"], abs=case["atol"])
    assert bound.status == "vacuous"
    needed = int(bounds.sample_size(0.1, lipschitz=480, **BOX).value)
    assert needed == case["expected"]["cor3_samples"]
    for n, is_enough in (needed, True), (needed - 1, False):
        deviation = bounds.uniform_deviation(n_records=n, lipschitz=480, resolution=0.1, **BOX)
        assert (bounds.energy_error(0.2, deviation).value <= 0.5) == is_enough


@pytest.mark.parametrize("n_records", [1, 448, 10**12])
@pytest.mark.parametrize("lipschitz", [1e-3, 480])
def test_the_default_resolution_is_the_best(n_records, lipschitz):
    def value(resolution):
        options = {"n_records": n_records, "lipschitz": lipschitz, "resolution": resolution}
        return bounds.uniform_deviation(**options, **BOX).value

    on_a_grid = min(map(value, np.geomspace(1e-7, 4 * lipschitz, 400)))
    assert on_a_grid * (1 - 1e-4) <= value(None) <= on_a_grid * (1 + 1e-12)


def test_our_lipschitz_constant_holds_and_is_attained():
    rng, size = np.random.default_rng(0), 1.5
    for _ in range(20):
        x, first = rng.uniform(-size, size, (1, 2)), rng.normal(size=(24, 3))
        step = 1e-3 * rng.choice([-1, 1], first.shape)
        moved = hamiltonian(first + step, x, [0]) - hamiltonian(first, x, [0])
        assert np.linalg.norm(moved, 2) <= first.size * size / 2 * 1e-3
    turned = [oracles.weighted_sum([("Y", [0])], {"Z": 0.5}, [[a * size]], [1]) for a in (0, 1e-6)]
    assert np.linalg.norm(turned[1] - turned[0], 2) == pytest.approx(size / 2 * 1e-6)
    for given, constant in (size, 240 * size / 2), (0.1, 240 / 2):  # a bias's feature is 1
        ours = bounds.uniform_deviation(n_records=99, feature_bound=given, **BOX)
        same = bounds.uniform_deviation(n_records=99, lipschitz=constant, **BOX)
        assert ours.value == pytest.approx(same.value)


def test_the_relaxation_pays_for_its_light_cones_and_not_for_all_qubits():
    cones = bounds.fixed_deviation(n_qubits=[6] * 50, n_records=448)
    assert cones.value == pytest.approx(math.sqrt(8 / 448 * math.log(2 * 50 * 64 / 0.05)))
    options = {"n_records": 10**6, "n_weights": 9, "weight_bound": 2, "feature_bound": 1}
    split = bounds.uniform_deviation(n_qubits=(3, 3, 4), **options)
    assert split.value == pytest.approx(bounds.uniform_deviation(n_qubits=5, **options).value)
    assert "Theorem 2 for Eq 47" in bounds.energy_error(0.1, split).source


@pytest.mark.parametrize("limits", [{}, {"weight_bound": 1}, {"feature_bound": 1}])
def test_unbounded_models_get_no_bound(limits):
    deviation = bounds.uniform_deviation(n_qubits=4, n_records=10**9, n_weights=5, **limits)
    rows = bounds.sample_size(0.1, n_qubits=4, n_weights=5, **limits)
    for bound in deviation, rows, bounds.energy_error(0.1, deviation):
        assert (bound.status, bound.value) == ("not applicable", math.inf)


def test_lemma_5_fails_for_an_unbounded_trained_weight():
    """One weight fits random labels on the rows 2^-i, though the population's H is 1/2."""
    n = 1000
    labels = np.random.default_rng(0).integers(2, size=n)
    # With the weight π·Σ y_i·2^i, row i has the angle π·(y_i + y_(i-1)/2 + ...), up to 2π·k.
    angles = np.pi * np.convolve(labels, 0.5 ** np.arange(60))[:n]
    deviation = np.mean((-1.0) ** labels * np.sin(angles)) / 2
    assert deviation > 1.5 * bounds.fixed_deviation(n_qubits=1, n_records=n).value


def test_reference_gradient_error():
    case = reference("gradient_error_b11")
    x, y, expected = np.array(case["inputs"]["x"]), case["inputs"]["y"], case["expected"]
    weights, step = oracles.reference_weights(24, 2), np.zeros((24, 3))
    step[1, 1] = 1e-5
    h = hamiltonian(weights, x, y)
    slope = (hamiltonian(weights + step, x, y) - hamiltonian(weights - step, x, y)) / 2e-5
    levels, vectors = np.linalg.eigh(h)
    norm = np.linalg.norm(slope, 2)
    bound = bounds.gradient_error(norm, fidelity=abs(vectors[0, 0]) ** 2)
    assert bound.value == pytest.approx(expected["bound"], abs=case["atol"])
    assert expected["error"] < bound.value
    assert norm <= np.abs(x[:, 0]).mean() / 2

    rng = np.random.default_rng(0)
    for _ in range(20):
        state = vectors[:, 0] + 0.1 * oracles.random_vector(rng, 3)
        state /= np.linalg.norm(state)
        error = oracles.expectation(slope, state) - oracles.expectation(slope, vectors[:, 0])
        excess, gap = oracles.expectation(h, state) - levels[0], levels[1] - levels[0]
        exact = bounds.gradient_error(norm, fidelity=abs(np.vdot(state, vectors[:, 0])) ** 2)
        by_gap = bounds.gradient_error(norm, excess_energy=excess, spectral_gap=gap)
        assert abs(error) <= exact.value <= by_gap.value


def test_gradient_error_at_its_limits():
    assert bounds.gradient_error(0.5, fidelity=0).status == "vacuous"
    assert bounds.gradient_error(0.5, excess_energy=2, spectral_gap=1).status == "vacuous"
    assert bounds.gradient_error(0.5, excess_energy=0, spectral_gap=0).status == "not applicable"


def test_reference_barren_plateau():
    case = reference("barren_plateau_last_ry_bias")
    expected = case["expected"]
    energy = 0.5 - expected["gamma"]
    total = bounds.gradient_variance(energy, n_qubits=3)
    count = bounds.steep_weights(energy, n_qubits=3)
    assert total.value == pytest.approx(expected["sum_lower_bound"], abs=case["atol"])
    assert count.value == pytest.approx(expected["count_lower_bound"], abs=case["atol"])
    assert f"{expected['threshold']:.4g}" in count.quantity
    assert bounds.gradient_variance(energy, n_qubits=3, n_weights=72).value == total.value / 72
    for bound in bounds.gradient_variance(0.5, n_qubits=3), bounds.steep_weights(0.9, n_qubits=3):
        assert (bound.status, bound.value) == ("not applicable", -math.inf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_qubits": 0}, "n_qubits must"),
        ({"n_qubits": []}, "n_qubits must"),
        ({"n_weights": 0}, "n_weights must"),
        ({"weight_bound": 0}, "weight_bound must"),
        ({"feature_bound": math.inf}, "feature_bound must"),
        ({"lipschitz": 3}, "not both"),
        ({"resolution": 481}, "resolution must be at most .* 480"),
        ({"failure_probability": 95}, "failure_probability must"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        bounds.uniform_deviation(**BOX | {"n_records": 9, "feature_bound": 1} | options)


def test_other_bad_parameters():
    with pytest.raises(ValueError, match="n_errors must be from 0 to 4"):
        bounds.holdout_error(5, 4)
    with pytest.raises(ValueError, match="deviation must bound the energy gap"):
        bounds.energy_error(0.1, bounds.holdout_error(1, 4))
    with pytest.raises(ValueError, match="either fidelity, or both"):
        bounds.gradient_error(0.5, excess_energy=0.1)
    with pytest.raises(ValueError, match="excess must"):
        bounds.sample_size(0, lipschitz=1, **BOX)

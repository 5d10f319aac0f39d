import math
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

from hamembed.privacy import PrivacySpent, Release, _noise
from hamembed.privacy._budget import Curator, Need, calibrate
from oracles import reference
from private_fits import seed_noise

REACH = {"add-remove": 1, "replace-one": 2}


def gaussian_delta(mu, epsilon):
    tail = math.exp(epsilon + stats.norm.logcdf(-mu / 2 - epsilon / mu))
    return stats.norm.cdf(mu / 2 - epsilon / mu) - tail


def spent(*ledger, delta=1e-5, neighbours="replace-one"):
    return PrivacySpent.from_ledger(ledger, delta=delta, neighbours=neighbours)


@pytest.mark.parametrize("neighbours", REACH)
@pytest.mark.parametrize("noise", [0.7, 8.0, 3000.0])
def test_full_batches_match_the_closed_form_and_never_fall_below_it(neighbours, noise):
    found = spent(
        Release(name="a", noise_multiplier=noise, count=3),
        Release(name="b", noise_multiplier=2 * noise, count=20),
        neighbours=neighbours,
    )
    mu = REACH[neighbours] * math.sqrt(3 + 20 / 4) / noise
    exact = brentq(lambda epsilon: gaussian_delta(mu, epsilon) - 1e-5, 0, 200, xtol=1e-14)
    assert found.mu == pytest.approx(mu)
    assert exact * (1 - 1e-9) <= found.epsilon <= exact * 1.001
    assert found.delta_at(0) == pytest.approx(2 * stats.norm.cdf(mu / 2) - 1, rel=1e-6)


@pytest.mark.parametrize("neighbours", REACH)
def test_composition_matches_the_reference(neighbours):
    case = reference("gaussian_composition")
    given = case["inputs"]
    found = spent(
        Release(name="H", noise_multiplier=given["h_multiplier"], count=given["h_releases"]),
        Release(
            name="g", noise_multiplier=given["gradient_multiplier"], count=given["gradient_steps"]
        ),
        neighbours=neighbours,
    )
    expected = case["expected"][f"eps_{neighbours.replace('-', '_')}"]
    assert found.epsilon == pytest.approx(expected, abs=case["atol"])


@pytest.mark.parametrize("index", range(3))
def test_calibration_matches_the_reference(index):
    case = reference("gaussian_calibration")
    given, expected = case["inputs"], case["expected"]
    plan = calibrate((Need("H", 1.0),), given["eps"][index], given["delta"], "replace-one")
    assert spent(*plan).mu == pytest.approx(expected["mu"][index], rel=1e-3)
    deviation = Curator(plan).deviation("H", 1 / (2 * given["N"] * math.sqrt(given["n"])))
    assert 1 <= deviation / expected["coefficient_std"][index] <= 1.001


@pytest.mark.parametrize(("neighbours", "other"), [("add-remove", 0), ("replace-one", -1)])
def test_one_sampled_step_matches_an_integral(neighbours, other):
    x, rate = np.linspace(-15, 15, 300_001), 0.3
    p, q = ((1 - rate) * stats.norm.pdf(x) + rate * stats.norm.pdf(x, at) for at in (1, other))
    exact = np.trapezoid(np.maximum(p - math.exp(0.8) * q, 0), x)
    found = spent(Release(name="g", noise_multiplier=1, sampling_rate=rate), neighbours=neighbours)
    assert found.delta_at(0.8) == pytest.approx(exact, rel=2e-3)
    assert found.mu is None


def test_many_sampled_steps_match_the_reference():
    release = Release(name="g", noise_multiplier=4 / math.sqrt(2), sampling_rate=0.1, count=80)
    assert spent(release, neighbours="add-remove").epsilon == pytest.approx(1.33, abs=0.005)


def test_much_noise_and_a_large_delta_give_an_epsilon_of_zero():
    release = Release(name="g", noise_multiplier=100, sampling_rate=0.1, count=10)
    assert spent(release, delta=0.5).epsilon == 0
    assert spent().epsilon == 0


@pytest.mark.parametrize(
    ("epsilon", "delta", "neighbours"),
    [
        (50, 1e-5, "replace-one"),
        (50, 1e-5, "add-remove"),
        (1e-3, 1e-8, "add-remove"),
        (1, 0.5, "replace-one"),
    ],
)
def test_calibration_meets_the_target_from_below(epsilon, delta, neighbours):
    plan = calibrate((Need("H", 0.1, 2), Need("g", 0.9, 50, 0.1)), epsilon, delta, neighbours)
    assert 0.998 * epsilon <= spent(*plan, delta=delta, neighbours=neighbours).epsilon <= epsilon


def test_the_curator_refuses_a_release_beyond_its_plan():
    curator = Curator((Release(name="H", noise_multiplier=1, count=2),))
    assert curator.ledger == ()
    for count in (1, 2):
        curator.release("H", np.zeros(1), 1.0)
        assert curator.ledger[0].count == count
    with pytest.raises(RuntimeError, match="no release of the H left"):
        curator.release("H", np.zeros(1), 1.0)


def test_noise_is_gaussian_independent_and_on_a_grid(monkeypatch):
    seed_noise(monkeypatch)
    noised = _noise.add_noise(np.full((20_000, 2), 1 / 3), 3.0)
    assert stats.kstest(noised.ravel(), "norm", (1 / 3, 3)).pvalue > 0.01
    assert abs(np.corrcoef(noised.T)[0, 1]) < 0.03
    assert not (noised * 2**18 % 1).any()


def test_batches_are_poisson(monkeypatch):
    seed_noise(monkeypatch)
    batches = [_noise.poisson_batch(50, 0.2) for _ in range(4000)]
    assert np.bincount(np.concatenate(batches)) / 4000 == pytest.approx([0.2] * 50, abs=0.025)
    assert np.var([len(batch) for batch in batches]) == pytest.approx(50 * 0.2 * 0.8, rel=0.1)
    assert len(_noise.poisson_batch(1000, 1.0)) == 1000


@pytest.mark.parametrize("byte", [b"\x00", b"\xff"])
def test_noise_comes_from_the_operating_system_and_stays_finite(monkeypatch, byte):
    monkeypatch.setattr("os.urandom", lambda count: byte * count)
    assert abs(_noise.add_noise(np.zeros(2), 1.0)) == pytest.approx([16.42] * 2, abs=0.01)


def test_a_missing_accountant_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dp_accounting", None)
    with pytest.raises(ImportError, match=r"hamembed\[privacy\]"):
        spent(Release(name="never priced before", noise_multiplier=1))

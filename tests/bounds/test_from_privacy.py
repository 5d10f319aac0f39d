"""Group privacy, Theorem 4 and its kin."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import rel_entr
from scipy.stats import binom

from hamembed import bounds
from oracles import reference


def stability(n, d, epsilon, method="best", delta=0.0, **options):
    return bounds.private_stability(
        epsilon, delta, n_records=n, n_values=d, method=method, **options
    )


def information(prior, channel):
    return float(prior @ rel_entr(channel, prior @ channel).sum(axis=1))


def geometric(n, epsilon):
    """Return the channel from a count to that count plus two-sided geometric noise, clamped."""
    ratio, counts = math.exp(-epsilon), np.arange(n + 1)
    ends = np.where(counts % n == 0, 1, 1 - ratio) / (1 + ratio)
    return ratio ** np.abs(counts[:, None] - counts) * ends


def test_reference_group_privacy():
    case = reference("group_privacy")
    rows = case["inputs"]["k_eps_delta"]
    found = [bounds.group_privacy(e, delta, group_size=k).value for k, e, delta in rows]
    assert found == pytest.approx(case["expected"]["g"], abs=case["atol"])


def test_group_privacy_neither_overflows_nor_cancels():
    assert bounds.group_privacy(1, 0, group_size=10**6).value == 0
    assert bounds.group_privacy(1, 1e-5, group_size=10**6).status == "vacuous"
    assert bounds.group_privacy(720, 1e-320, group_size=2).value == pytest.approx(4.92e-8, rel=1e-2)
    assert bounds.group_privacy(1e-300, 0.01, group_size=7).value == pytest.approx(0.07)
    assert bounds.group_privacy(math.inf, 0.01, group_size=2).value == math.inf


@pytest.mark.parametrize(
    ("method", "key"), [("paper", "printed"), ("covering", "covering"), ("types", "log_types")]
)
def test_reference_pure_privacy(method, key):
    case = reference("thm4_pure")
    found = [stability(*row, method).value for row in case["inputs"]["n_d_eps"]]
    assert found == pytest.approx(case["expected"][key], abs=case["atol"])


def test_each_range_of_epsilon_names_its_result():
    sources = [stability(10, 2, e, "paper").source.split(", ")[1] for e in (0.05, 0.1, 1, 1.01)]
    assert sources == ["Corollary 3", "Theorem 4", "Theorem 4", "Corollary 4"]


def test_reference_approximate_privacy_is_never_certified_as_printed():
    case = reference("thm4_approximate")
    expected = case["expected"]
    printed = stability(10, 2, 0.2, "paper", 1e-4, m=0.1)
    assert printed.nominal == pytest.approx(expected["printed"], abs=case["atol"])
    assert (printed.status, printed.value) == ("not applicable", math.inf)
    assert stability(10, 2, 0.2, "paper", 1e-4).nominal is None
    for delta, key in (1e-4, "g"), (0.05, "g_at_bad_delta"):
        group = bounds.group_privacy(0.2, delta, group_size=10)
        assert group.value == pytest.approx(expected[key], abs=case["atol"])
        best = stability(10, 2, 0.2, delta=delta, m=1)
        assert (best.status, best.value) == ("certified", pytest.approx(math.log(11)))
    assert "Eq 12 fails" in stability(10, 2, 0.2, "paper", 0.05, m=0.1).reason


def test_eq_12_leaves_almost_no_room_for_delta():
    assert stability(448, 2, 0.5, "paper", 3.3e-98, m=1).nominal is not None
    assert stability(448, 2, 0.5, "paper", 3.5e-98, m=1).nominal is None


def test_reference_geometric_count():
    case = reference("geometric_count")
    expected = case["expected"]
    keys = {"paper": "thm4", "covering": "covering", "independent": "independent_records_bound"}
    for method, key in keys.items():
        assert stability(6, 2, 0.4, method).value == pytest.approx(expected[key], abs=case["atol"])
    fair = information(binom.pmf(range(7), 6, 0.5), geometric(6, 0.4))
    assert fair == pytest.approx(expected["mi_fair_bits"], abs=case["atol"])
    assert expected["stability"] < stability(6, 2, 0.4).value


def test_reference_eq_46():
    case = reference("eq46_randomized_response")
    bound = bounds.local_privacy_information(1)
    assert bound.value == pytest.approx(case["expected"]["eq46"], abs=case["atol"])
    assert case["expected"]["stability"] < bound.value
    assert bounds.local_privacy_information(1, 1e-9).status == "not applicable"


@pytest.mark.parametrize("n", [1, 2, 7, 40])
@pytest.mark.parametrize("epsilon", [0.01, 0.1, 0.5, 3.0])
def test_no_bound_is_below_the_information_of_a_noisy_count(n, epsilon):
    channel, prior = geometric(n, epsilon), np.full(n + 1, 1 / (n + 1))
    for _ in range(200):
        prior *= np.exp(rel_entr(channel, prior @ channel).sum(axis=1))
        prior /= prior.sum()
    values = [stability(n, 2, epsilon, m).value for m in ("types", "covering", "group", "paper")]
    assert information(prior, channel) <= stability(n, 2, epsilon).value == min(values)
    fair = information(binom.pmf(range(n + 1), n, 0.5), channel)
    assert fair <= stability(n, 2, epsilon, "independent").value


def test_the_bound_for_independent_records_is_no_stability():
    ends = np.array([0.5, *[0] * 39, 0.5])
    bound = stability(40, 2, 0.02, "independent")
    assert information(ends, geometric(40, 0.02)) > bound.value
    assert bound.quantity == "mutual information"


def test_the_covering_is_the_least_over_all_radii_and_proves_theorem_4():
    for n, epsilon in itertools.product([*range(1, 40), 448], np.geomspace(1e-3, 2, 25)):
        least = min(epsilon * r + math.log(math.ceil((n + 1) / (2 * r + 1))) for r in range(n + 1))
        assert stability(n, 3, epsilon, "covering").value == pytest.approx(2 * least)
        assert 2 * least <= stability(n, 3, epsilon, "paper").value + 1e-12


@pytest.mark.parametrize(("n", "d"), [(10**12, 2), (10**9, 5), (448, 10**18), (1000, 1000)])
def test_types_are_counted_precisely_at_any_size(n, d):
    exact = math.log(math.comb(n + d - 1, min(n, d - 1)))
    assert stability(n, d, math.inf).value == pytest.approx(exact, rel=1e-12)


def test_counting_one_record_s_types_is_vacuous():
    assert stability(1, 3, 1, "types").status == "vacuous"


def test_erratum_no_fixed_m_reverses_pinsker_s_inequality():
    """Eq 42 would have D ≤ (2/m)·‖ρ - σ‖₁², which is at most 2/m for these states."""
    for m in 1, 0.1, 0.01:
        t = math.exp(-4 / m - 2)
        assert rel_entr([0.5, 0.5], [1 - t, t]).sum() > 2 / m


def test_erratum_the_paper_s_grid_has_a_whole_number_of_cells():
    whole = 2 * math.log(2)  # n·ε
    on_a_real_grid = min(whole / t + math.log(t) for t in range(1, 10))
    printed = stability(100, 2, whole / 100, "paper").value
    assert on_a_real_grid - printed == pytest.approx(0.0597, abs=1e-4)
    assert stability(100, 2, whole / 100, "covering").value < printed


def test_erratum_stability_does_not_imply_privacy():
    majority = np.eye(2)[(np.arange(6) > 2).astype(int)]  # of five bits
    assert information(np.full(6, 1 / 6), majority) == pytest.approx(math.log(2))
    assert majority[2] @ majority[3] == 0  # neighbours that are told apart with certainty


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epsilon", -1),
        ("epsilon", math.nan),
        ("delta", 1.5),
        ("n_records", 10**13),
        ("n_values", 1),
        ("method", "theorem"),
        ("m", 0),
        ("m", 2),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        bounds.private_stability(**{"epsilon": 1, "n_records": 5, "n_values": 2, name: value})

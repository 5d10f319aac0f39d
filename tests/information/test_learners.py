import itertools
import math
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.special import logsumexp
from scipy.stats import binom

import quantum_cases as dense
from hamembed.information import CQState, Generalization, Instrument, Learner
from hamembed.information._sub_gaussian import least_alpha
from oracles import reference
from quantum_cases import lueders_case, random_kraus, random_observable, random_state

BIT = Learner.from_states([CQState([0.8, 0.2]), CQState([0.2, 0.8])])


def mismatch(value, outcome):
    return value != outcome


def test_reference_values_of_an_instrument():
    inputs, effects, loss, prior = lueders_case()
    learner = Learner.from_instrument(Instrument.from_povm(effects, keep_residue=True), inputs)
    exact = Generalization(learner, record_loss=loss, prior=prior)
    expected = reference("instrument_losses_thm1")["expected"]
    assert_allclose(
        [exact.empirical_loss, exact.true_loss, exact.gap, exact.mutual_information],
        [expected[name] for name in ("empirical", "true", "gap", "mutual_information")],
        atol=1e-11,
    )
    expected = reference("instrument_thm3_cor6")["expected"]
    assert exact.renyi_information(2) == pytest.approx(expected["sandwiched"], abs=1e-11)
    expected = reference("instrument_subgaussian")["expected"]
    assert expected["alpha_min"] <= exact.alpha <= expected["alpha_min"] + 1e-4
    assert exact.record_alpha == pytest.approx(exact.alpha)
    assert np.ptp(exact.loss_limits) / 2 == pytest.approx(expected["alpha_half_range"])


def test_types_and_data_sets_give_the_reference_values():
    def vote(ones):
        return CQState([0.2, 0.8] if ones > 2 else [0.8, 0.2])

    expected = reference("noisy_majority_cor7_thm2")["expected"]
    for learner in (
        Learner.from_counts(lambda counts: vote(counts[1]), 5),
        Learner.from_datasets(lambda dataset: vote(sum(dataset)), 5),
    ):
        exact = Generalization(learner, record_loss=mismatch)
        assert_allclose(
            [exact.gap, exact.mutual_information, exact.renyi_information(2)],
            [expected[name] for name in ("gap", "mutual_information", "renyi")],
            atol=1e-11,
        )
        assert exact.record_alpha == exact.conditional_alpha == 0.5
        assert exact.alpha == pytest.approx(0.5 / math.sqrt(5), rel=1e-4)
        assert learner.output([1, 0, 1, 1, 0]).probabilities == pytest.approx([0.2, 0.8])


def test_types_weigh_a_larger_alphabet_as_data_sets_do():
    rng = np.random.default_rng(0)
    rows = Learner.from_counts(lambda _: [1], 3, n_values=3).rows
    table = {
        row: CQState(rng.dirichlet([1, 1]), [random_state(rng, 2) for _ in range(2)])
        for row in rows
    }
    assert len(table) == 10
    loss = [[random_observable(rng, 2) for _ in range(2)] for _ in range(3)]
    first, second = (
        Generalization(learner, record_loss=loss, record_prior=[0.7, 0, 0.3])
        for learner in (
            Learner.from_counts(table.get, 3, n_values=3),
            Learner.from_datasets(lambda s: table[tuple(map(s.count, range(3)))], 3, n_values=3),
        )
    )
    for name in ("empirical_loss", "true_loss", "mutual_information", "alpha", "record_alpha"):
        assert getattr(first, name) == pytest.approx(getattr(second, name))
    assert first.renyi_information(3) == pytest.approx(second.renyi_information(3))


def reordered(matrix, dimensions, order):
    axes = [*order, *(len(order) + axis for axis in order)]
    return matrix.reshape(dimensions * 2).transpose(axes).reshape(matrix.shape)


@pytest.mark.parametrize("own_share", [False, True])
def test_test_systems_match_the_definitions_on_whole_matrices(own_share):
    rng = np.random.default_rng(1)
    encodings, record_prior = [random_state(rng, 4, 2) for _ in range(2)], [0.35, 0.65]
    datasets = list(itertools.product(range(2), repeat=2))
    kraus = {s: random_kraus(rng, 2, 4, 4) for s in datasets}
    local = [[random_observable(rng, 4 if own_share else 8) for _ in range(2)] for _ in range(2)]
    learner = Learner.from_instrument(
        lambda s: Instrument(kraus[s]), encodings, 2, test_dimension=2
    )
    exact = Generalization(learner, record_loss=local, record_prior=record_prior)

    def padded(operator, record):  # onto test 0, test 1, residue 0, residue 1
        if own_share:
            order = [[0, 2, 1, 3], [2, 0, 3, 1]][record]
            return reordered(np.kron(operator, np.eye(4)), [2] * 4, order)
        return reordered(np.kron(operator, np.eye(2)), [2, 4, 2], [[0, 2, 1], [2, 0, 1]][record])

    joint, tests, losses = [], [], []
    for s in datasets:
        rho = reordered(reduce(np.kron, [encodings[z] for z in s]), [2] * 4, [0, 2, 1, 3])
        rho = rho * record_prior[s[0]] * record_prior[s[1]]
        tests.append(np.einsum("abcb->ac", rho.reshape(4, 4, 4, 4)))
        for w in range(2):
            joint.append(dense.apply_kraus([[np.kron(np.eye(4), k) for k in kraus[s][w]]], rho))
            losses.append(sum(padded(local[z][w], i) for i, z in enumerate(s)) / 2)
    means = np.einsum("swabad->wbd", np.reshape(joint, (4, 2, 4, 4, 4, 4)))
    product = block_diag(*[np.kron(test, mean) for test in tests for mean in means])
    joint, loss = block_diag(*joint), block_diag(*losses)

    assert exact.empirical_loss == pytest.approx(np.trace(loss @ joint).real)
    assert exact.true_loss == pytest.approx(np.trace(loss @ product).real)
    assert exact.mutual_information == pytest.approx(dense.relative_entropy(joint, product))
    assert exact.renyi_information(2) == pytest.approx(dense.renyi(joint, product, 2))
    values, vectors = np.linalg.eigh(loss)
    on_a_grid = grid_alpha(values, np.log(np.diag(vectors.conj().T @ product @ vectors).real))
    assert on_a_grid <= exact.alpha <= on_a_grid + 1e-4
    # A mean of losses is at least as concentrated as the least concentrated of them.
    assert exact.alpha <= exact.record_alpha <= 0.5


def grid_alpha(values, log_weights):
    centred = values - np.exp(log_weights) @ values
    tilts = np.outer([1, -1], np.geomspace(1e-2, 1e5, 700)).ravel()
    return math.sqrt(max(2 * logsumexp(log_weights + t * centred) / t**2 for t in tilts))


@pytest.mark.parametrize("p", [0.4, 0.1, 1e-3, 1e-30, 1e-300])
def test_alpha_of_a_coin_is_just_above_the_closed_form(p):
    least = math.sqrt((1 - 2 * p) / (2 * math.log((1 - p) / p)))  # Kearns and Saul
    assert least <= least_alpha(np.array([0.0, 1.0]), np.log([1 - p, p])) <= least + 1e-4


def test_alpha_counts_atoms_too_rare_for_a_float():
    n = 5000  # more atoms than are kept, and most of them underflow
    alpha = least_alpha(np.arange(n + 1) / n, binom.logpmf(np.arange(n + 1), n, 0.01))
    least = math.sqrt(0.98 / (2 * math.log(99)) / n)
    assert least <= alpha <= least + 1e-4


def test_a_constant_loss_has_no_gap():
    exact = Generalization(BIT, loss=lambda dataset, outcome: 3)
    assert (exact.gap, exact.alpha, *exact.loss_limits) == pytest.approx((0, 0, 3, 3))


def never(_):
    raise AssertionError("The size is known before any output is needed.")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Learner.from_datasets(never, 1000), r"1\.07e301 data sets.*from_counts"),
        (lambda: Learner.from_datasets(never, 10**12), "e301029995663 data sets"),
        (lambda: Learner.from_counts(never, 1000, n_values=3), "501,501 types"),
        (lambda: Learner.from_counts(never, 10**9, n_values=10**9), "types"),
        (lambda: Learner.from_instrument(never, np.eye(2), 12), "4,096 rows"),
        (lambda: Learner.from_counts(lambda _: np.eye(256) / 256, 1000), "65,601,536 numbers"),
    ],
)
def test_a_case_too_large_is_refused_with_its_size(call, message):
    with pytest.raises(MemoryError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Learner.from_counts(lambda _: np.eye(2), 2), r"counts \(2, 0\) is not a state"),
        (lambda: Learner.from_datasets(lambda s: np.eye(2 + s[0])[0], 1), r"\(1,\) has .* 3"),
        (lambda: Learner.from_counts(never, 0), "n_records"),
        (lambda: Learner.from_counts(never, 2, n_values=1), "n_values"),
        (lambda: Learner.from_states([[1, 0]]), "at least 2 values"),
        (lambda: Learner.from_instrument(never, [[1, 0], [1, 0, 0]]), "one dimension"),
        (lambda: Learner.from_instrument(Instrument([np.eye(2)]), np.eye(2), 2), "dimension 4"),
        (lambda: BIT.output([2]), "from 0 to 1"),
        (lambda: Generalization(BIT), "exactly one of record_loss and loss"),
        (lambda: Generalization(BIT, record_loss=[[0, -1], [1, 0]]), "record_loss .* not negative"),
        (lambda: Generalization(BIT, record_loss=[0, 1]), "record_loss must give a number"),
        (lambda: Generalization(BIT, record_loss=lambda *_: np.eye(2)), "dimension 2"),
        (lambda: Generalization(BIT, loss=lambda *_: np.eye(2)), "dimension 2"),
        (lambda: Generalization(BIT, loss=lambda *_: -np.eye(2)), r"loss\[0\]\[0\] is not a loss"),
        (lambda: Generalization(BIT, loss=np.eye(2), record_prior=[1, 1]), "record_prior must"),
        (lambda: Generalization(BIT, loss=np.eye(2), prior=[1, 0], record_prior=[1, 0]), "both"),
    ],
)
def test_bad_descriptions_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

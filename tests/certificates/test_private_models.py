import json

import numpy as np
import pytest
from scipy import stats

from hamembed import certify
from hamembed.certificates._from_privacy import gap_of_one_run
from private_fits import blobs, private


def test_full_batches_give_the_guarantee_and_a_gap_of_a_quarter_of_mu():
    model = private(epsilon=1.0, sampling_rate=1.0).fit(*blobs())
    certificate = certify(model, *blobs(seed=1))
    found = certificate.bounds
    assert (found["privacy"].status, found["privacy"].value) == (
        "certified",
        model.privacy_spent_.epsilon,
    )
    assert found["expected_gap"].value == pytest.approx(0.0670127808, rel=1e-3)
    assert found["group_privacy"].value == pytest.approx(1e-5 * (1 + 2.718), rel=1e-3)
    assert found["private_stability"].status == "not applicable"
    assert "Epsilon of differential privacy" in str(certificate)
    json.dumps(certificate.to_dict(), allow_nan=False)


@pytest.mark.parametrize(("neighbours", "mu"), [("replace-one", 0.268), ("add-remove", 0.536)])
def test_sampled_batches_give_the_total_variation_for_a_replaced_row(neighbours, mu):
    model = private(epsilon=1.0, neighbours=neighbours).fit(*blobs())
    gap = certify(model, *blobs(seed=1)).bounds["expected_gap"]
    assert gap.status == "certified"
    assert gap.value == pytest.approx(2 * stats.norm.cdf(mu / 2) - 1, rel=0.06)


def test_the_gap_of_one_run_needs_the_number_of_rows():
    def gap(n_rows, confidence=0.95, **settings):
        model = private(epsilon=1.0, **settings).fit(*blobs(n_rows))
        return certify(model, *blobs(seed=1), confidence=confidence).bounds["probable_gap"]

    bound = gap(10_000)
    assert (bound.status, bound.value) == ("certified", pytest.approx(0.35, abs=0.01))
    assert bound.value < gap(300).value < gap(300, 0.999).value
    assert "keeps secret" in gap(300, neighbours="add-remove").reason


@pytest.mark.parametrize("n_rows", [10, 1000, 10**6])
@pytest.mark.parametrize("epsilon", [0.0, 0.1, 1.0, 3.0])
def test_the_gap_of_one_run_covers_a_learner_that_overfits_all_it_may(epsilon, n_rows):
    """It errs on each possible row by a coin, whose odds are e^(ε/2) lower for a training row."""
    seen, unseen = (1 / (1 + np.exp(sign * epsilon / 4)) for sign in (1, -1))
    limit = gap_of_one_run(np.array([epsilon]), np.zeros(1), n_rows, 0.05)
    errors = np.arange(n_rows + 1)
    beyond = errors[np.abs(errors / n_rows - unseen) > limit]
    assert stats.binom.pmf(beyond, n_rows, seen).sum() <= 0.05
    if n_rows == 10**6:
        assert limit == pytest.approx(np.tanh(epsilon / 2), abs=0.003)


def test_the_gap_of_one_run_is_vacuous_for_a_learner_that_too_often_memorises():
    """Keeping every row with chance δ is (0, δ)-private, and then the gap is 1."""
    assert gap_of_one_run(np.zeros(1), np.array([0.051]), 10**6, 0.05) >= 1
    assert gap_of_one_run(np.zeros(1), np.array([0.001]), 10**6, 0.05) < 0.05

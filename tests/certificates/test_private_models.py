import json

import pytest
from scipy import stats

from hamembed import certify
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

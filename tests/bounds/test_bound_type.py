import io
import json
import math
import subprocess
import sys

import numpy as np
import pytest

from hamembed import bounds
from hamembed.bounds._bound import not_applicable, proven


def test_importing_loads_nothing_heavy():
    code = "import sys; from hamembed import bounds; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"qiskit", "sklearn", "matplotlib", "pandas", "cvxpy"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("value", "side", "status"),
    [
        (0.9, "upper", "certified"),
        (1.0, "upper", "vacuous"),
        (math.inf, "upper", "vacuous"),
        (1.1, "lower", "certified"),
        (1.0, "lower", "vacuous"),
    ],
)
def test_a_bound_is_vacuous_from_the_trivial_limit_on(value, side, status):
    bound = proven("x", value, source="s", trivial=1.0, side=side)
    assert (bound.status, bool(bound.reason)) == (status, status == "vacuous")


@pytest.mark.parametrize(("side", "value"), [("upper", math.inf), ("lower", -math.inf)])
def test_a_bound_that_does_not_apply_is_still_true_and_fits_in_json(side, value):
    bound = not_applicable("x", "Why.", source="s", assumptions=["a"], nominal=0.5, side=side)
    assert bound.value == value
    stored = json.loads(json.dumps(bound.to_dict(), allow_nan=False))
    assert stored == bound.to_dict()
    assert (stored["value"], stored["nominal"], stored["reason"]) == (None, 0.5, "Why.")


def test_text_rounds_outwards():
    assert "<= 0.1235:" in str(proven("x", 0.12341, source="s"))
    assert ">= 0.1234:" in str(proven("x", 0.12349, source="s", side="lower"))
    assert "<= 0.3:" in str(proven("x", 0.1 + 0.2, source="s"))
    assert "<= inf: vacuous" in str(proven("x", math.inf, source="s"))


def test_the_plot_shows_each_value_in_the_style_of_its_status():
    def lemma(n):
        return bounds.fixed_deviation(n_qubits=10, n_records=n)

    def unproven(n):
        return bounds.private_stability(0.1, 1e-9, n_records=n, n_values=2, method="paper", m=1)

    sizes = [10, 20, 100, 1000]
    figure = bounds.plot_bounds({"$lemma_": lemma, "printed": unproven}, sizes=sizes)
    lines = {line.get_label(): line for line in figure.axes[0].lines}
    assert {name: line.get_linestyle() for name, line in lines.items()} == {
        "$lemma_: certified": "-",
        "$lemma_: vacuous": ":",
        "printed: not applicable": "--",
    }
    expected = [np.nan, np.nan, lemma(100).value, lemma(1000).value]
    np.testing.assert_array_equal(lines["$lemma_: certified"].get_ydata(), expected)
    expected = [*(unproven(n).nominal for n in sizes[:3]), np.nan]  # Eq 12 fails at the last
    np.testing.assert_array_equal(lines["printed: not applicable"].get_ydata(), expected)
    figure.savefig(io.BytesIO(), dpi=30)


def test_a_plot_needs_bounds():
    with pytest.raises(ValueError, match="at least one curve"):
        bounds.plot_bounds({})
    with pytest.raises(TypeError, match="'root' must be a Bound"):
        bounds.plot_bounds({"root": math.sqrt})

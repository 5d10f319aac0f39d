import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hamembed import HamiltonianEmbeddingClassifier
from hamembed.evaluation.baselines import _classical
from hamembed.evaluation.baselines._methods import METHODS
from hamembed.solvers import SKQD
from hamembed.suites import load_fashion_mnist, run_suite
from hamembed.suites.datasets import _splits
from hamembed.suites.datasets._splits import split_rows
from hamembed.suites.experiments import accuracy_sweep, hardware
from hamembed.suites.experiments._fashion_mnist import run_fashion_mnist
from hamembed.suites.runner._suite import Options
from idx_files import write_dataset


def sweep(**options):
    return run_suite("accuracy-sweep", n_jobs=1, **options)


@pytest.fixture
def _small_grids(monkeypatch):
    grids = {"PENALTIES": (1.0,), "BANDWIDTHS": (1.0,), "TREES": (3,), "HIDDEN_UNITS": (10,)}
    for name, grid in grids.items():
        monkeypatch.setattr(_classical, name, grid)


@pytest.mark.usefixtures("_small_grids")
def test_every_method_learns_and_is_plotted():
    result = sweep(methods=["all"], qubits=[3], seeds=1)
    assert result.table["method"].tolist() == list(METHODS)
    assert result.table["accuracy"].min() > 0.6
    lines = [line for f in result.figures.values() for axes in f.axes for line in axes.lines]
    assert {line.get_label() for line in lines} == {f"{m.label} (1 seed)" for m in METHODS.values()}


@pytest.mark.usefixtures("_small_grids")
def test_sweep_agrees_with_the_main_benchmark_and_quotes_the_paper():
    result = sweep(methods=["paper", "svc-rbf"], qubits=[2], seeds=2, first_seed=7)
    accuracies = run_fashion_mnist(n_qubits=2, seeds=[7, 8], recipe="paper").model.accuracies
    assert result.table.query("method == 'paper'")["accuracy"].tolist() == accuracies
    ours, svc, gap = result.comparisons
    assert (ours.ours, ours.published) == (pytest.approx(np.mean(accuracies)), 0.880)
    assert svc.published is None
    assert gap.ours == pytest.approx(ours.ours - svc.ours)


@pytest.mark.usefixtures("_small_grids")
def test_methods_skip_the_sizes_beyond_their_reach():
    table = sweep(methods=["e1-fidelity", "e3-fidelity"], qubits=[18, 2], seeds=1).table
    cells = [("e1-fidelity", 2), ("e3-fidelity", 2), ("e1-fidelity", 18)]
    assert list(zip(table["method"], table["n_qubits"], strict=True)) == cells


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"training_pca": True}, "needs the images' pixels"),
        ({"qubits": [52]}, "need a folder of IDX files"),
        ({"qubits": []}, "at least one value"),
        ({"methods": "svm"}, "methods must be one of"),
        ({"methods": "e3-fidelity", "qubits": 18}, "runs at 1 to 16 qubits"),
    ],
)
def test_impossible_sweep_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sweep(**options)


def test_training_pca_learns_nothing_from_other_images(monkeypatch):
    rng = np.random.default_rng(0)
    pixels, y = rng.integers(256, size=(900, 12)), np.arange(900) % 2
    monkeypatch.setattr(_splits, "_pixels", lambda _: (pixels, y))
    X, *_ = _splits.load_split(3, 0, training_pca=True)
    assert_allclose(np.cov(X[:560].T, bias=True), np.eye(3), atol=1e-12)
    pixels[np.setdiff1d(range(900), split_rows(y, 0)[0])] //= 2
    changed, *_ = _splits.load_split(3, 0, training_pca=True)
    assert_allclose(changed[:560], X[:560], atol=1e-12)
    assert not np.allclose(changed[560:], X[560:])


@pytest.mark.usefixtures("_small_grids")
@pytest.mark.parametrize("training_pca", [False, True])
def test_changed_files_are_measured_again(tmp_path, training_pca):
    rng, labels = np.random.default_rng(0), np.tile([3, 6], 400)
    images = np.zeros((800, 28, 28), int)
    images[:, 0] = rng.integers(50, size=(800, 28)) + 30 * labels[:, None]
    options = {"methods": "svc-linear", "qubits": 2, "seeds": 1, "training_pca": training_pca}

    def measure(labels):
        write_dataset(tmp_path, images, labels)
        result = sweep(data_dir=tmp_path, out=tmp_path / "out", **options)
        return result.table["accuracy"].item(), result.n_reused

    assert measure(labels) == (1, 0)
    assert measure(rng.permutation(labels)) == (pytest.approx(0.5, abs=0.1), 0)
    assert measure(labels) == (1, 1)
    with pytest.raises(ValueError, match="not those that the run started with"):
        _splits.load_split(2, 0, images=_splits.Images(str(tmp_path), "another hash"))


def test_transfer_tests_each_model_on_each_split():
    result = run_suite("transfer", qubits=2, seeds=3, first_seed=5, n_jobs=1)
    X, y = load_fashion_mnist(2)
    train, test = split_rows(y, 6)[0], split_rows(y, 7)[1]
    model = HamiltonianEmbeddingClassifier.paper(random_state=6).fit(X[train], y[train])
    unseen = np.setdiff1d(test, train)
    row = result.table.set_index(["trained_on", "tested_on"]).loc[6, 7]
    assert row["accuracy"] == model.score(X[test], y[test])
    assert row["accuracy_unseen"] == model.score(X[unseen], y[unseen])
    matrix = result.table["accuracy"].to_numpy().reshape(3, 3)
    own, others, *_ = result.comparisons
    assert own.ours == pytest.approx(np.trace(matrix) / 3)
    assert others.ours == pytest.approx((matrix.sum() - np.trace(matrix)) / 6)


@pytest.mark.usefixtures("_small_grids")
def test_hardware_pairs_the_seeds_of_best_validation_accuracy():
    pytest.importorskip("qiskit_ibm_runtime")
    sampling = {"protocol": "default", "sample_every": 80}
    result = run_suite("hardware", qubits=2, seeds=3, trials=1, first_seed=0, n_jobs=1, **sampling)
    X, y = load_fashion_mnist(2)

    def fit(seed, **options):
        train, test = split_rows(y, seed)
        model = HamiltonianEmbeddingClassifier.paper(random_state=seed, **options)
        model.fit(X[train], y[train])
        return max(e.validation_accuracy for e in model.history_), model.score(X[test], y[test])

    validation, accuracy = zip(*map(fit, range(3)), strict=True)
    best = int(np.argmax(validation))
    assert set(result.table.query("method == 'skqd'")["seed"]) == {best}
    _, sampled = fit(best, solver=SKQD("aer", every=80, random_state=best))
    ours = {finding.name: finding.ours for finding in result.comparisons}
    assert ours["Paper's recipe, simulated SKQD"] == sampled
    assert ours["Gain of SKQD over the iterative solver"] == sampled - accuracy[best]
    assert all(finding.published is None for finding in result.comparisons)


def test_each_baseline_keeps_its_own_best_seeds():
    baselines = "svc-rbf", "e1-projected-1", "e2-banded", "e1-fidelity"
    rows = [("paper", 0, 0.9, 0.8), ("paper", 1, 0.7, 0.5), ("skqd", 0, 0.6, 0.85)]
    rows += [row for m in baselines for row in [(m, 0, 0.6, 0.75), (m, 1, 0.7, 0.55)]]
    table = pd.DataFrame(rows, columns=["method", "seed", "validation_accuracy", "accuracy"])
    sampling = {"backend": "aer", "protocol": "paper", "sample_every": 1}
    report = hardware.report(table, Options(trials=1, seeds=2, qubits=50, **sampling))
    ours = [finding.ours for finding in report.comparisons]
    assert ours[:7] == pytest.approx([0.55, 0.85, 0.8, 0.55, 0.55, 0.55, 0.05])


def test_the_lead_over_the_kernels_needs_every_size():
    curves = {
        "paper": lambda n: 0.9,
        "e1-projected-1": lambda n: 0.8 + n / 1000,
        "e2-banded": lambda n: 0.6,
        "e1-fidelity": lambda n: 0.88 if n == 2 else 0.5,
    }
    rows = [(m, n, 0, curve(n)) for m, curve in curves.items() for n in range(2, 51, 2)]
    table = pd.DataFrame(rows, columns=["method", "n_qubits", "seed", "accuracy"])

    def leads(table):
        found = accuracy_sweep.report(table, Options(training_pca=False)).comparisons
        return [(round(f.ours, 9), f.published) for f in found if f.name.startswith("Lead")]

    assert leads(table) == [(0.02, 0.018), (0.096, 0.067)]
    assert leads(table[:-1]) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [({"backend": "a real device"}, "backend must be one of"), ({"seeds": 4}, "5 trials of 4")],
)
def test_hardware_refuses(options, message):
    pytest.importorskip("qiskit_ibm_runtime")
    with pytest.raises(ValueError, match=message):
        run_suite("hardware", **options)

"""Test the possible causes of the gap between our baselines and the published ones."""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from hamembed._support import Floats, Integers
from hamembed.evaluation import METHODS
from hamembed.evaluation.baselines import _kernels as kernels
from hamembed.evaluation.baselines._classical import BANDWIDTHS, _svm_path
from hamembed.suites import load_fashion_mnist
from hamembed.suites.datasets._images import DRESS_AND_SHIRT, read_classes
from hamembed.suites.datasets._splits import N_TRAIN, load_split, split_rows
from hamembed.suites.experiments._summaries import mean_finding


def gaussians(distances: Floats) -> list[Floats]:
    """Return the kernel at each of the paper's bandwidths."""
    variance = distances[:N_TRAIN, :N_TRAIN].mean() / 2
    return [np.exp(-gamma * distances / variance) for gamma in BANDWIDTHS]


# Each method's kernels, and its sizes with their numbers of seeds.
GRIDS: dict[str, tuple[Callable[[Floats], list[Floats]], dict[int, int]]] = {
    "svc-rbf": (lambda X: gaussians(kernels.squared_distances(X)), {14: 100}),
    "e1-projected-1": (lambda X: gaussians(kernels.product_distances(X, 1)), {10: 20, 50: 20}),
    "e2-banded": (lambda X: gaussians(kernels.banded_distances(X, 4)), {50: 20}),
    "e1-fidelity": (lambda X: [kernels.product_fidelities(X)], {2: 100, 50: 20}),
}


def grid_accuracies(method: str, n_qubits: int, seed: int) -> list[float]:
    """Return the test accuracy at every bandwidth and penalty."""
    X, y, y_test = load_split(n_qubits, seed)
    return [
        np.mean(guess == y_test)
        for kernel in GRIDS[method][0](X)
        for guess in _svm_path(kernel[:N_TRAIN, :N_TRAIN], y, kernel[N_TRAIN:, :N_TRAIN])
    ]


def pool_accuracy(X: Floats, y: Integers, seed: int) -> float:
    """Tune the SVC as the paper does, and test it on every image that it was not trained on."""
    train, test = split_rows(y, seed)
    best = METHODS["svc-rbf"].run(X[np.r_[train, test]], y[train], seed).settings
    assert best is not None
    svc = SVC(C=best["C"], gamma=best["gamma"] / X[train].var(axis=0).sum()).fit(X[train], y[train])
    return float(svc.score(np.delete(X, train, axis=0), np.delete(y, train)))


def show(name: str, values: Floats | list[float]) -> None:
    """Print a mean with its 95% interval."""
    found = mean_finding(name, values)
    assert found.interval is not None
    print(f"{name}: {found.ours:.4f} ± {found.interval[1] - found.ours:.4f}", flush=True)


def choose_on_test_rows() -> None:
    """Print what the grid gives at best: chosen for each seed, and once for all of them."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    for method, (_, sizes) in GRIDS.items():
        for n, n_seeds in sizes.items():
            grid = np.array([grid_accuracies(method, n, seed) for seed in range(n_seeds)])
            show(f"{method}, {n} qubits, each seed's best point", grid.max(axis=1))
            show(f"{method}, {n} qubits, the best single point", grid[:, grid.mean(0).argmax()])


def rescale_the_angles() -> None:
    """Print what other conventions give: rotations by half the angle, or E2's pairs taken twice."""
    for method, n in ("e1-fidelity", 2), ("e1-fidelity", 50), ("e2-banded", 50):
        for scale in 0.5, 0.5**0.5, 2**0.5:
            accuracies = []
            for seed in range(20):
                X, y, y_test = load_split(n, seed)
                accuracies.append(METHODS[method].run(scale * X, y, seed).row(y_test)["accuracy"])
            show(f"{method}, {n} qubits, features times {scale:.2f}", accuracies)


def score_on_the_pool(data_dir: Path | None) -> None:
    """Print the SVC's accuracy without the noise of a test set of 240 images."""
    X, y = load_fashion_mnist(50)
    features = {f"{n} components": X[:, :n] for n in (10, 14, 20, 30, 50)}
    if data_dir is not None:
        raw = PCA(30, svd_solver="covariance_eigh").fit_transform(
            read_classes(data_dir, DRESS_AND_SHIRT)[0] / 255.0
        )
        features["30 components in double precision"] = raw / raw.std(axis=0)
        features["30 components, not standardised"] = raw
    for name, rows in features.items():
        seeds = range(40 if name == "14 components" else 10)  # more at the best size
        show(f"svc-rbf, {name}", [pool_accuracy(rows, y, seed) for seed in seeds])


def main() -> None:
    """Run one of the experiments."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["grid", "angles", "pool"])
    parser.add_argument("--data-dir", type=Path, help="a folder of the four IDX files, for pool")
    args = parser.parse_args()
    if args.experiment == "grid":
        choose_on_test_rows()
    elif args.experiment == "angles":
        rescale_the_angles()
    else:
        score_on_the_pool(args.data_dir)


if __name__ == "__main__":
    main()

"""The gain from a second thread, by the clock. It needs two cores with nothing else to do."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import workload
from hamembed import HamiltonianEmbeddingClassifier, solvers
from hamembed.suites import load_fashion_mnist

_TARGET = 1.7


def gain(job: Callable[[int], object], n_rounds: int) -> float:
    """Return the best time of ``job(1)`` over the best of ``job(2)``, taking turns."""
    times = np.empty((n_rounds, 2))
    for index, column in np.ndindex(times.shape):
        start = time.perf_counter()
        job(column + 1)
        times[index, column] = time.perf_counter() - start
    one, two = times.min(axis=0)
    return one / two


def main() -> None:
    """Print each job's gain, after that of two calls which share nothing."""
    plans = {n_jobs: workload.compile_plan(n_jobs) for n_jobs in (1, 2)}
    angles, weights = workload.in_ring_order(workload.ANGLES), workload.WEIGHTS
    h = plans[1].weighted_sum(angles, weights)
    state = solvers.MeanField(random_state=0).solve(h).state
    few, many = (
        solvers.Iterative(max_strings=size, n_rounds=1).solve(h).state.bitstrings
        for size in (3000, 30_000)
    )
    X, y = load_fashion_mnist(50)

    def apart(n_jobs: int) -> None:
        with ThreadPoolExecutor(n_jobs) as pool:
            list(pool.map(lambda _: plans[1].expectation(angles, state), range(40)))

    def fit(n_jobs: int) -> None:
        HamiltonianEmbeddingClassifier(50, random_state=0, n_jobs=n_jobs).fit(X[:560], y[:560])

    print(f"{gain(apart, 10):.2f}x  Separate calls: what this machine's second core gives")
    for name, job, n_rounds in (
        ("Build H", lambda n: plans[n].weighted_sum(angles, weights), 100),
        ("Values and gradients", lambda n: plans[n].expectation_and_gradient(angles, state), 100),
        (f"Solve on {len(few):,} strings", lambda n: solvers.diagonalize(h, few, n_jobs=n), 50),
        (f"Solve on {len(many):,} strings", lambda n: solvers.diagonalize(h, many, n_jobs=n), 10),
        ("Whole default fit", fit, 5),
    ):
        ratio = gain(job, n_rounds)
        print(f"{ratio:.2f}x  {name}: {'met' if ratio >= _TARGET else 'MISSED'} ({_TARGET}x)")


if __name__ == "__main__":
    main()

"""CPU time of exact privacy checks: 1,000 binary records, and a pair of 10-qubit states.

Each answer is checked against a plain calculation, and the script fails if one differs.
"""

import math
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.special import entr
from threadpoolctl import threadpool_limits

from hamembed import bounds, privacy
from hamembed.information import Learner

T = TypeVar("T")
N_RECORDS = 1000
N_QUBITS = 10


def timed(job: str, call: Callable[[], T]) -> tuple[T, float]:
    """Run a job once and print its CPU time."""
    start = time.process_time()
    result = call()
    seconds = time.process_time() - start
    print(f"  {job:<44}{seconds:7.2f} s", flush=True)
    return result, seconds


def blahut_arimoto(learner: Learner, seconds: float) -> tuple[float, float]:
    """Return the ends that the textbook iteration reaches in the given CPU time."""
    datasets = ([1] * ones + [0] * (N_RECORDS - ones) for ones in range(N_RECORDS + 1))
    channel = np.array([learner.output(dataset).probabilities for dataset in datasets])
    channel[channel < 1e-100] = 0  # subnormal numbers would slow it down unfairly
    entropies, prior = entr(channel).sum(axis=1), np.full(len(channel), 1 / len(channel))
    deadline = time.process_time() + seconds
    while True:
        scores = -entropies - channel @ np.log(prior @ channel + 1e-300)
        if time.process_time() > deadline:
            return prior @ scores, scores.max()
        prior = np.maximum(prior * np.exp(scores - scores.max()), 1e-100)
        prior /= prior.sum()


def many_records(mechanism: Callable[..., Learner]) -> None:
    """Time everything about one mechanism at ε = 1."""
    print(f"{mechanism.__name__}, {N_RECORDS:,} binary records")
    result, _ = timed(
        "build and check at (0.5, 1e-6)",
        lambda: privacy.check(mechanism(N_RECORDS, epsilon=1.0), 0.5, 1e-6),
    )
    learner = mechanism(N_RECORDS, epsilon=1.0)
    stability, seconds = timed("stability", lambda: bounds.stability(learner))
    report, _ = timed(
        "analyze, with a squared loss",
        lambda: privacy.analyze(learner, record_loss=lambda z, w: (z - w / N_RECORDS) ** 2),
    )
    lower, upper = blahut_arimoto(learner, 10 * seconds)
    print(f"  Blahut-Arimoto's ends after 10 times as long are {upper - lower:.0e} apart")
    assert lower <= stability.value <= upper + 1e-7
    assert math.isclose(report.curve.epsilon(), 1.0)
    assert math.isclose(report.curve.delta(result.least_epsilon), 1e-6, rel_tol=1e-3)


def wide_pair() -> None:
    """Time two random complex states of full rank."""
    print(f"two states of {N_QUBITS} qubits")
    rng, size = np.random.default_rng(0), 2**N_QUBITS
    roots = rng.normal(size=(2, size, 2 * size)) + 1j * rng.normal(size=(2, size, 2 * size))
    roots[0, : size // 2] *= 2  # without this the best prior is uniform, which is the first guess
    rho, sigma = (root @ root.conj().T / np.linalg.norm(root) ** 2 for root in roots)
    values, _ = timed("NumPy: eigenvalues of one matrix", lambda: np.linalg.eigvalsh(rho - sigma))
    distance, _ = timed("hockey_stick", lambda: privacy.hockey_stick(rho, sigma, 0.0))
    timed("least_epsilon at 0", lambda: privacy.least_epsilon(rho, sigma, 0.0))
    epsilon, _ = timed("least_epsilon at 1e-5", lambda: privacy.least_epsilon(rho, sigma, 1e-5))
    timed("check_encoding at (1, 0)", lambda: privacy.check_encoding([rho, sigma], 1.0))
    timed("stability", lambda: bounds.stability([rho, sigma]))
    assert math.isclose(distance, values.clip(0).sum())
    excesses = (a - math.exp(epsilon) * b for a, b in ((rho, sigma), (sigma, rho)))
    delta = max(np.linalg.eigvalsh(excess).clip(0).sum() for excess in excesses)
    assert math.isclose(delta, 1e-5, rel_tol=1e-5)


if __name__ == "__main__":
    with threadpool_limits(1):
        many_records(privacy.noisy_count)
        many_records(privacy.randomized_response)
        wide_pair()

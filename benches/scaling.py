"""How time and memory grow with the rows, the qubits and a subspace, on one thread.

Each size runs in a fresh process, so that the peak of memory is its own.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

import workload
from default_fit import peak_bytes
from hamembed import HamiltonianEmbeddingClassifier, solvers
from hamembed.suites import load_fashion_mnist

_ROWS, _QUBITS = 1000, 50
_N_EPOCHS = 4
_MAX_EXPONENT = 1.15


def epoch_seconds(n_rows: int, n_qubits: int) -> float:
    """Return the least CPU time between two epochs' ends, at 50 features."""
    X, y = load_fashion_mnist(50)
    rows = np.resize(np.arange(len(X)), n_rows)
    X = np.random.default_rng(0).normal(X[rows], 0.1)  # a fit would merge equal rows
    ends: list[float] = []
    HamiltonianEmbeddingClassifier(
        n_qubits,
        n_epochs=_N_EPOCHS,
        callback=lambda _: ends.append(time.process_time()),
        random_state=0,
        n_jobs=1,
    ).fit(X, y[rows])
    return float(np.diff(ends).min())


def solve_seconds(n_strings: int) -> float:
    """Return the CPU time to solve the workload's H among the bitstrings with the fewest ones."""
    angles = workload.in_ring_order(workload.ANGLES)
    h = workload.compile_plan().weighted_sum(angles, workload.WEIGHTS)
    flips = np.uint64(1) << np.arange(workload.N_QUBITS, dtype=np.uint64)
    shell = masks = np.zeros(1, np.uint64)
    while len(masks) < n_strings:
        shell = np.concatenate([shell[shell < flip] | flip for flip in flips])
        masks = np.append(masks, shell[: n_strings - len(masks)])
    bitstrings = np.concatenate([workload.unpack(part) for part in np.array_split(masks, 100)])
    start = time.process_time()
    solvers.diagonalize(h, bitstrings, n_jobs=1)
    return time.process_time() - start


def measure(axis: str, size: int) -> tuple[float, int]:
    """Return the seconds and the peak of memory at one size."""
    with threadpool_limits(1):
        if axis == "bitstrings":
            return solve_seconds(size), peak_bytes()
        sizes = (size, _QUBITS) if axis == "rows" else (_ROWS, size)
        return epoch_seconds(*sizes), peak_bytes()


def main() -> None:
    """Fit ``time ∝ size^exponent`` along each axis, and fail if an epoch is not about linear."""
    axes = {
        "rows": (1_000, 10_000, 100_000),
        "qubits": (50, 150, 500),
        "bitstrings": (10_000, 100_000, 1_000_000),
    }
    exponents = {}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for axis, sizes in axes.items():
            seconds, peaks = zip(*pool.map(measure, [axis] * len(sizes), sizes), strict=True)
            for size, taken, peak in zip(sizes, seconds, peaks, strict=True):
                print(f"{size:9,} {axis}: {taken:7.3f} s, {peak / 1e6:5.0f} MB")
            exponents[axis] = np.polyfit(np.log(sizes), np.log(seconds), 1)[0]
            print(f"Time grows as {axis}^{exponents[axis]:.2f}\n", flush=True)
    if max(exponents["rows"], exponents["qubits"]) > _MAX_EXPONENT:
        sys.exit("An epoch's time is not linear.")


if __name__ == "__main__":
    main()

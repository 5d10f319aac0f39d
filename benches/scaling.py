"""How the time of an epoch grows with the rows and with the qubits, on one thread."""

import sys
import time

import numpy as np

from hamembed import HamiltonianEmbeddingClassifier
from hamembed.suites import load_fashion_mnist

_ROWS, _QUBITS = 448, 50
_FACTORS = (1, 2, 5, 10)
_N_EPOCHS = 6
_MAX_EXPONENT = 1.15


def epoch_seconds(n_rows: int, n_qubits: int) -> float:
    """Return the least CPU time between two epochs' ends, at 50 features."""
    X, y = load_fashion_mnist(50)
    ends: list[float] = []
    HamiltonianEmbeddingClassifier(
        n_qubits,
        n_epochs=_N_EPOCHS,
        callback=lambda _: ends.append(time.process_time()),
        random_state=0,
        n_jobs=1,
    ).fit(X[:n_rows], y[:n_rows])
    return float(np.diff(ends).min())


def main() -> None:
    """Fit ``time ∝ size^exponent`` along each axis, and fail if it is not about linear."""
    axes = {
        "rows": [(factor * _ROWS, _QUBITS) for factor in _FACTORS],
        "qubits": [(_ROWS, factor * _QUBITS) for factor in _FACTORS],
    }
    exponents = []
    for name, sizes in axes.items():
        seconds = [epoch_seconds(*size) for size in sizes]
        for (n_rows, n_qubits), taken in zip(sizes, seconds, strict=True):
            print(f"{n_rows:5} rows, {n_qubits:3} qubits: {1000 * taken:4.0f} ms per epoch")
        exponents.append(np.polyfit(np.log(_FACTORS), np.log(seconds), 1)[0])
        print(f"Time grows as {name}^{exponents[-1]:.2f}\n")
    if max(exponents) > _MAX_EXPONENT:
        sys.exit("Time is not linear.")


if __name__ == "__main__":
    main()

"""The rivals on the workload, each driven the fastest way we know. Constructors are not timed."""

import numpy as np
from monoprop import Circuit, ExpGate, Pauli, PauliOperator, PauliPropagator
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh

from workload import ANGLES, GATES, N_LAYERS, N_QUBITS, OFFSET, WEIGHTS, Terms

# monoprop rounds labelled coefficients to 1e-12. Scaling by a power of two hides that, exactly.
_SCALE = 2.0**40


class MonopropBuilder:
    """Builds H by replaying monoprop's stored graph on each row and adding coefficient arrays."""

    def __init__(self) -> None:
        self._graph = _graph(_SCALE)
        self._rows = ANGLES.tolist()
        # The fast call returns bare numbers. One labelled call reveals which string each is.
        probe = np.random.default_rng(1).normal(size=len(GATES)).tolist()
        terms = self._graph.evolved_operator(probe, atol=0.0).terms
        labelled = sorted((c.real, _masks(pauli)) for pauli, c in terms.items() if pauli.qubits)
        rank = np.argsort(np.argsort(self._graph.contract_partially(probe, inplace=False)))
        masks = [(0, 0), *(labelled[i][1] for i in rank)]
        self._x, self._z = np.array(masks, np.uint64).T.copy()

    def __call__(self) -> Terms:
        """Return H."""
        coeffs = np.zeros(len(self._x))
        coeffs[0] = OFFSET
        for row, weight in zip(self._rows, WEIGHTS / _SCALE, strict=True):
            coeffs[1:] += weight * self._graph.contract_partially(row, inplace=False)
        return Terms(self._x, self._z, coeffs)


class MonopropGradient:
    """Reverse mode in all zeros, on a graph pared to the paths that reach that state."""

    def __init__(self) -> None:
        self._graph = _graph(1.0)
        self._evaluate = self._graph.expectation_value_and_gradient_functional(1e-300)
        self._rows = ANGLES.tolist()

    def __call__(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every row's value and slopes."""
        values, slopes = zip(*map(self._evaluate, self._rows), strict=True)
        return np.array(values), np.array(slopes)


def numpy_ground_energy(h: Terms, states: np.ndarray) -> float:
    """Project `h` on sorted `states` with one lookup per X-mask, then solve with ARPACK."""
    size, blocks = len(states), []
    for x in np.unique(h.x):
        flipped = states ^ x
        rows = np.searchsorted(states, flipped).clip(max=size - 1)
        columns = np.flatnonzero(states[rows] == flipped)
        blocks.append((h.entries(x, states[columns]), rows[columns], columns))
    entries, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
    matrix = csr_array((entries, (rows, columns)), shape=(size, size))
    start = np.random.default_rng(0).normal(size=size).astype(complex)
    energies, _ = eigsh(matrix, k=1, which="SA", tol=1e-10, v0=start)
    return float(energies[0])


def _graph(scale: float) -> PauliPropagator:
    readout = PauliOperator({Pauli("Z", q): scale / N_QUBITS for q in range(N_QUBITS)}, N_QUBITS)
    gates = [ExpGate(PauliOperator({Pauli(*gate): -0.5}, N_QUBITS)) for gate in GATES]
    graph = PauliPropagator(readout, [], cutoff=2 * N_LAYERS - 1)  # no string is heavier
    graph.build_graph(Circuit(gates, N_QUBITS))
    return graph


def _masks(pauli: Pauli) -> tuple[int, int]:
    letters = list(zip(pauli.string, pauli.qubits, strict=True))
    x = sum(1 << q for letter, q in letters if letter in "XY")
    z = sum(1 << q for letter, q in letters if letter in "YZ")
    return x, z

"""What every kind of state can do."""

from __future__ import annotations

from numpy.typing import ArrayLike

from hamembed._arrays import Complexes, Floats
from hamembed._checks import check_qubit_count, check_type
from hamembed._core import Strings
from hamembed._threads import count_threads
from hamembed.paulis import PauliSum

# A vector of this many qubits takes 1 GiB.
MAX_DENSE_QUBITS = 26


class State:
    """A quantum state, kept in whichever form its solver found it. States do not change.

    Examples
    --------
    >>> State.from_vector([0, 1, 0, 0]).expectation(PauliSum({"IZ": 1.0}))
    -1.0
    """

    _n_qubits: int
    _last_moments: tuple[Strings, Floats] | None = None

    @staticmethod
    def zeros(n_qubits: int) -> State:
        """Return ``|0...0⟩``."""
        from hamembed.states._product import ProductState

        return ProductState.all_zeros(check_qubit_count(n_qubits))

    @staticmethod
    def from_vector(vector: ArrayLike) -> State:
        """Return the state with these amplitudes, in Qiskit's order. Their norm must be 1."""
        from hamembed.states._vectors import DenseState

        return DenseState.checked(vector)

    @property
    def n_qubits(self) -> int:
        """The number of qubits."""
        return self._n_qubits

    def expectation(self, operator: PauliSum, *, n_jobs: int | None = -1) -> float:
        """Return ``⟨ψ|operator|ψ⟩``."""
        strings = check_type("operator", operator, PauliSum)._strings
        moments = self._moments(strings, count_threads(n_jobs))
        return float((moments * operator._coeffs).sum() + operator._constant)

    def to_vector(self) -> Complexes:
        """Return the amplitudes in Qiskit's order, where qubit ``q`` is bit ``q`` of the index."""
        check_dense_size(self.n_qubits)
        return self._vector()

    def _moments(self, strings: Strings, n_threads: int) -> Floats:
        """Return ``⟨P⟩`` for each string. The batches of an epoch all ask for the same ones."""
        known = self._last_moments
        if known is None or known[0] is not strings:
            check_same_qubits(self, strings.n_qubits)
            known = self._last_moments = strings, self._compute_moments(strings, n_threads)
        return known[1]

    def _compute_moments(self, strings: Strings, n_threads: int) -> Floats:
        raise NotImplementedError

    def _vector(self) -> Complexes:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_last_moments"}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.n_qubits} qubits>"


def check_same_qubits(state: State, n_qubits: int) -> None:
    if state.n_qubits != n_qubits:
        raise ValueError(f"The state has {state.n_qubits} qubits, but the operator has {n_qubits}.")


def check_dense_size(n_qubits: int, limit: int = MAX_DENSE_QUBITS) -> None:
    if n_qubits > limit:
        raise MemoryError(
            f"A dense state of {n_qubits} qubits is too large for memory: "
            f"the limit is {limit} qubits."
        )

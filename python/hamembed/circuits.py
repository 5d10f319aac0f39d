"""Circuits of Pauli rotations."""

from collections.abc import Iterable, Sequence
from typing import Self

from hamembed._checks import check_integer, check_qubit_count
from hamembed.paulis import strings_from_letters

__all__ = ["Circuit"]

_MAX_GATES = 1 << 20


class Circuit:
    """A sequence of rotations ``exp(-iθP/2)`` whose angles are given later, one row at a time.

    Parameters
    ----------
    n_qubits : int
    rotations : iterable of (str, sequence of int)
        In time order, the letters of each ``P`` and the qubits on which they act. Rotation ``k``
        takes column ``k`` of the angles.

    Examples
    --------
    >>> Circuit(3, [("Y", [0]), ("XZ", [0, 2])]).n_angles
    2
    """

    def __init__(self, n_qubits: int, rotations: Iterable[tuple[str, Sequence[int]]]) -> None:
        self._generators = strings_from_letters(n_qubits, rotations)

    @classmethod
    def ring(cls, n_qubits: int, n_layers: int = 3) -> Self:
        """Return the encoding of the embedding paper.

        Each layer is RZ, RY, RZ on qubit 0, then on qubit 1 and so on, and then RZZ on each
        ``(q, q + 1)`` round the ring. Two qubits have their one edge twice, and one has none.
        """
        n_qubits = check_qubit_count(n_qubits)
        n_layers = check_integer("n_layers", n_layers, most=_MAX_GATES // (4 * n_qubits))
        singles = [(letter, [q]) for q in range(n_qubits) for letter in "ZYZ"]
        pairs = [("ZZ", [q, (q + 1) % n_qubits]) for q in range(n_qubits) if n_qubits > 1]
        return cls(n_qubits, (singles + pairs) * n_layers)

    @property
    def n_qubits(self) -> int:
        """The number of qubits."""
        return self._generators.n_qubits

    @property
    def n_angles(self) -> int:
        """The number of angles in one row."""
        return len(self._generators)

    def __repr__(self) -> str:
        return f"<Circuit with {self.n_angles} angles on {self.n_qubits} qubits>"

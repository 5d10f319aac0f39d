"""Product states, and the rotated basis in which one is all zeros."""

from collections.abc import Iterable
from functools import reduce
from typing import Self

import numpy as np

from hamembed import _core
from hamembed._arrays import Complexes, Floats
from hamembed.paulis import PauliSum
from hamembed.states._state import State

_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class ProductState(State):
    """One unit Bloch vector ``(⟨X⟩, ⟨Y⟩, ⟨Z⟩)`` per qubit."""

    def __init__(self, bloch: Floats) -> None:
        self.bloch = np.ascontiguousarray(bloch)
        self._n_qubits = len(bloch)

    @classmethod
    def all_zeros(cls, n_qubits: int) -> Self:
        return cls(np.tile([0.0, 0.0, 1.0], (n_qubits, 1)))

    @classmethod
    def nearest(cls, state: State, n_threads: int) -> "ProductState":
        """Point each qubit along its Bloch vector in `state`, or along Z if it has none."""
        if isinstance(state, ProductState):
            return state
        n_qubits = state.n_qubits
        singles = [(letter, [q], 1.0) for q in range(n_qubits) for letter in "XYZ"]
        strings = PauliSum.from_sparse(singles, n_qubits)._strings
        bloch = state._compute_moments(strings, n_threads).reshape(n_qubits, 3)
        bloch[np.linalg.norm(bloch, axis=1) < 1e-12] = 0, 0, 1
        return cls(bloch / np.linalg.norm(bloch, axis=1, keepdims=True))

    def polar_angles(self) -> tuple[Floats, Floats]:
        """Return each qubit's angle from Z, and its angle about Z from X."""
        x, y, z = self.bloch.T
        return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)

    def unitaries(self) -> Complexes:
        """Return for each qubit the shortest rotation ``V`` that takes ``|0⟩`` to its state."""
        polar, azimuth = self.polar_angles()
        cos, sin = np.cos(polar / 2), np.sin(polar / 2) * np.exp(1j * azimuth)
        return np.array([[cos, -sin.conj()], [sin, cos]]).transpose(2, 0, 1)

    def frames(self) -> Floats:
        """Return ``F`` with ``V†σ_aV = Σ_b F[q, a, b] σ_b`` on each qubit ``q``."""
        v = self.unitaries()[:, None]
        turned = v.conj().swapaxes(2, 3) @ _PAULIS @ v
        return np.ascontiguousarray(np.einsum("qaij,bji->qab", turned, _PAULIS).real / 2)

    def rotate(self, operator: PauliSum) -> PauliSum:
        """Return ``V†HV``: the operator in the basis where this state is all zeros."""
        coeffs = operator._strings.rotate_coeffs(operator._coeffs, self.frames())
        return PauliSum._from_parts(operator._strings.closure(), coeffs, operator._constant)

    def _compute_moments(self, strings: _core.Strings, n_threads: int) -> Floats:
        return _core.product_moments(strings, self.bloch)

    def _vector(self) -> Complexes:
        return np.asarray(reduce(np.kron, self.unitaries()[::-1, :, 0]), np.complex128)


def are_products(states: Iterable[State]) -> bool:
    """Return whether each is held as one state per qubit, and so cannot be entangled."""
    return all(isinstance(state, ProductState) or state.n_qubits == 1 for state in states)

"""Where a subspace solver starts: a basis, and a sparse state in it."""

import numpy as np

from hamembed._arrays import n_words, pack
from hamembed.paulis import PauliSum
from hamembed.solvers._mean_field import MeanField
from hamembed.states._product import ProductState
from hamembed.states._state import State
from hamembed.states._vectors import DenseState, SparseState

BASES = ("computational", "mean-field")


def reference_state(
    h: PauliSum, initial: State | None, basis: str, mean_field: MeanField
) -> tuple[PauliSum, SparseState]:
    """Return `h` in the chosen basis, and `initial` as nearly as bitstrings there can give it."""
    n_qubits = h.n_qubits
    zeros, one = np.zeros((1, n_words(n_qubits)), np.uint64), np.ones(1, np.complex128)
    if basis == "mean-field":
        if isinstance(initial, SparseState) and initial.basis is not None:
            # The basis moves little between epochs, so the same flips remain the likely ones.
            product = mean_field._descend(h, initial.basis)[1]
            words, amplitudes = initial.words, initial.amplitudes
            if not (words == 0).all(axis=1).any():
                words, amplitudes = zeros, one
            return product.rotate(h), SparseState(n_qubits, words, amplitudes, product)
        product = mean_field._descend(h, initial)[1]
        return product.rotate(h), SparseState(n_qubits, zeros, one, product)
    if initial is None:
        return h, SparseState(n_qubits, zeros, one)
    if isinstance(initial, SparseState) and initial.basis is None:
        return h, initial
    if isinstance(initial, DenseState):
        indices = np.flatnonzero(initial.amplitudes)
        words = indices.astype(np.uint64)[:, None]
        return h, SparseState(n_qubits, words, initial.amplitudes[indices])
    likeliest = ProductState.nearest(initial, 1).bloch[None, :, 2] < 0
    return h, SparseState(n_qubits, pack(likeliest), one)

"""Numbers that take the place of a state."""

import numpy as np

from hamembed._arrays import Floats, Integers, Words
from hamembed._core import Strings
from hamembed.paulis import PauliSum
from hamembed.states import State


class Moments(State):
    """A value of ``⟨P⟩`` for each string of `values`, and 0 for any other.

    Scores and gradients ask a state for nothing else, so no real state need have these values.
    """

    def __init__(self, values: PauliSum) -> None:
        self.values = values
        self._n_qubits = values.n_qubits

    def _compute_moments(self, strings: Strings, n_threads: int) -> Floats:
        known = self.values._strings
        if strings is known:
            return self.values._coeffs
        return np.append(self.values._coeffs, 0.0)[positions(strings.words(), known.words())]


def positions(wanted: Words, known: Words) -> Integers:
    """Return where each row of `wanted` stands in `known`, or -1."""
    if len(known) == 0:
        return np.full(len(wanted), -1)
    wanted_keys, known_keys = (
        np.ascontiguousarray(words).view(f"V{8 * words.shape[1]}").ravel()
        for words in (wanted, known)
    )
    order = np.argsort(known_keys)
    found = order[np.searchsorted(known_keys[order], wanted_keys) % len(known)]
    return np.where(known_keys[found] == wanted_keys, found, -1)

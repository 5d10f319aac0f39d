"""Lanczos diagonalisation, in the whole space or in the span of some bitstrings."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hamembed import _core
from hamembed._arrays import Complexes, Words, distinct_rows, pack
from hamembed._checks import check_bitstrings, check_number
from hamembed._threads import count_threads
from hamembed.paulis import PauliSum, scaled_coeffs
from hamembed.solvers._solver import Solution, check_problem
from hamembed.states._pure import with_amplitudes
from hamembed.states._state import State, check_dense_size
from hamembed.states._vectors import DenseState, SparseState

_TOLERANCE = 1e-12
MAX_STRINGS, _MAX_EXACT_QUBITS = 1 << 24, 24  # as in the core


@dataclass(frozen=True, kw_only=True)
class Exact:
    """The true ground state, by Lanczos on the full vector without a matrix. Up to 24 qubits.

    Parameters
    ----------
    tol : float, default 1e-12
        The residual to reach, relative to the size of ``H`` without its identity term.
    n_jobs : int, default -1
        The number of threads; -1 is every core.

    Examples
    --------
    >>> round(Exact().solve(PauliSum({"XX": 1.0, "ZZ": 1.0})).energy, 10)
    -2.0
    """

    tol: float = _TOLERANCE
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        check_number("tol", self.tol, most=1, strict=True)

    def solve(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Find the ground state of `h`, starting from `initial` if it is given."""
        check_problem(h, initial)
        start = None
        if initial is not None:
            check_dense_size(h.n_qubits, _MAX_EXACT_QUBITS)
            start = with_amplitudes(initial).to_vector()
        energy, vector, residual = _lowest(h, None, start, self.tol, count_threads(self.n_jobs))
        state = DenseState(vector)
        return Solution(energy=energy, state=state, residual=residual, dimension=len(vector))


def diagonalize(h: PauliSum, bitstrings: ArrayLike, *, n_jobs: int | None = -1) -> Solution:
    """Find the lowest state of `h` in the span of `bitstrings`.

    Parameters
    ----------
    h : PauliSum
    bitstrings : array of bool, shape (count, n_qubits)
        Column ``q`` is qubit ``q``. They may come in any order, and may repeat.
    n_jobs : int, default -1
        The number of threads; -1 is every core.

    Examples
    --------
    >>> solution = diagonalize(PauliSum({"IX": -1.0}), [[0, 0], [1, 0], [0, 0]])
    >>> round(solution.energy, 10), solution.dimension
    (-1.0, 2)
    """
    check_problem(h, None)
    words = pack(check_bitstrings(bitstrings, h.n_qubits))
    return solve_in_span(h, words, None, _TOLERANCE, count_threads(n_jobs))[0]


def solve_in_span(
    h: PauliSum, words: Words, start: Complexes | None, tol: float, n_threads: int
) -> tuple[Solution, SparseState]:
    """Diagonalise on packed bitstrings. `start` holds amplitudes for the first of them."""
    words, positions = distinct_rows(words)
    spread = None
    if start is not None:
        spread = np.zeros(len(words), np.complex128)
        spread[positions[: len(start)]] = start
    energy, amplitudes, residual = _lowest(h, words, spread, tol, n_threads)
    state = SparseState(h.n_qubits, words, amplitudes)
    return Solution(energy=energy, state=state, residual=residual, dimension=len(words)), state


def _lowest(
    h: PauliSum, words: Words | None, start: Complexes | None, tol: float, n_threads: int
) -> tuple[float, Complexes, float]:
    coeffs, exponent = scaled_coeffs(h)
    value, vector, residual, converged = _core.lowest_eigenpair(
        h._strings, coeffs, words, start, float(tol), n_threads
    )
    residual = math.ldexp(residual, exponent)
    if not converged:
        message = f"Lanczos did not reach tol={tol:g}; it stopped at a residual of {residual:.2g}."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return math.ldexp(value, exponent) + h._constant, vector, residual

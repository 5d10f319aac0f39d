"""The embedding paper's classical solver (Appendix H)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hamembed import _core
from hamembed._checks import check_choice, check_integer, check_number
from hamembed._threads import count_threads
from hamembed.paulis import PauliSum
from hamembed.solvers._diagonalize import MAX_STRINGS, solve_in_span
from hamembed.solvers._mean_field import MeanField
from hamembed.solvers._reference import BASES, reference_state
from hamembed.solvers._solver import Solution, check_problem
from hamembed.states._state import State
from hamembed.states._vectors import SparseState


@dataclass(frozen=True, kw_only=True)
class Iterative:
    """Grow a subspace by applying ``H`` to a reference state, and diagonalise in it.

    A round applies ``H`` several times, keeps the largest amplitudes after each, and diagonalises
    on all the bitstrings seen so far. Its ground state is the next round's reference. From an
    initial state there is one round of one application. The defaults are the paper's.

    Parameters
    ----------
    basis : {"computational", "mean-field"}
        Start from all zeros, as the paper does, or from the best product state, in the basis where
        that state is all zeros. The second usually reaches a much lower energy.
    n_rounds, n_applications, max_strings : int, default 3, 5, 8000
        Without an initial state: the rounds, the applications in each, and the amplitudes kept.
    warm_max_strings : int, default 3000
        The amplitudes kept of an initial state, and of ``H`` times it.
    tol : float, default 1e-10
        The residual to reach, relative to the size of ``H`` without its identity term.
    random_state : int or None
        Seeds the search for the mean-field basis.
    n_jobs : int, default -1
        The number of threads; -1 is every core.
    """

    basis: str = "computational"
    n_rounds: int = 3
    n_applications: int = 5
    max_strings: int = 8000
    warm_max_strings: int = 3000
    tol: float = 1e-10
    random_state: int | None = None
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        check_choice("basis", self.basis, BASES)
        for name in ("n_rounds", "n_applications", "max_strings", "warm_max_strings"):
            check_integer(name, getattr(self, name), most=MAX_STRINGS)
        check_number("tol", self.tol, most=1, strict=True)

    def solve(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Find a low-energy state of `h`, starting from `initial` if it is given."""
        check_problem(h, initial)
        n_threads = count_threads(self.n_jobs)
        mean_field = MeanField(random_state=self.random_state, n_jobs=self.n_jobs)
        h, state = reference_state(h, initial, self.basis, mean_field)
        basis = state.basis
        n_rounds, n_applications, keep = self.n_rounds, self.n_applications, self.max_strings
        if initial is not None:
            n_rounds, n_applications, keep = 1, 1, self.warm_max_strings
            state = SparseState(h.n_qubits, *state.largest(keep))
        # Amplitudes are ranked by their squares, which must neither overflow nor vanish.
        exponent = math.frexp(np.abs(h._coeffs).max(initial=abs(h._constant)))[1]
        coeffs, constant = np.ldexp(h._coeffs, -exponent), math.ldexp(h._constant, -exponent)
        for _ in range(n_rounds):
            collected = [state.words]
            words, amplitudes = state.largest(keep)
            for _ in range(n_applications):
                vector = words, amplitudes / np.abs(amplitudes).max(initial=0.0)
                words, amplitudes = _core.apply_and_truncate(
                    h._strings, coeffs, constant, vector, keep, n_threads
                )
                collected.append(words)
            if basis is not None:  # so that the result is never worse than the product state
                collected.append(np.zeros_like(state.words[:1]))
            span = np.vstack(collected)
            solution, state = solve_in_span(h, span, state.amplitudes, self.tol, n_threads)
        state = SparseState(h.n_qubits, state.words, state.amplitudes, basis)
        return replace(solution, state=state)

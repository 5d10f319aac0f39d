"""The best product state."""

from dataclasses import dataclass

import numpy as np

from hamembed import _core
from hamembed._checks import check_integer, check_number
from hamembed._threads import count_threads
from hamembed.paulis import PauliSum
from hamembed.solvers._solver import Solution, check_problem
from hamembed.states._product import ProductState
from hamembed.states._state import State


@dataclass(frozen=True, kw_only=True)
class MeanField:
    """The product state of lowest energy, found by turning one qubit at a time.

    A descent can stop in a local minimum, so several start at random and the best is kept.

    Parameters
    ----------
    n_restarts : int, default 16
        The number of random starts. With an initial state there is one descent, from that state.
    tol : float, default 1e-12
        A descent ends when a sweep gains less than this, relative to the qubits' local fields.
    max_sweeps : int, default 1000
        The most sweeps over the qubits in one descent.
    random_state : int or None
        Seeds the starts.
    n_jobs : int, default -1
        The number of threads; -1 is every core.

    Examples
    --------
    >>> round(MeanField(random_state=0).solve(PauliSum({"XX": 1.0, "ZZ": 1.0})).energy, 10)
    -1.0
    """

    n_restarts: int = 16
    tol: float = 1e-12
    max_sweeps: int = 1000
    random_state: int | None = None
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        check_integer("n_restarts", self.n_restarts, most=10_000)
        check_number("tol", self.tol)
        check_integer("max_sweeps", self.max_sweeps, most=1 << 31)

    def solve(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Find a low product state of `h`, starting from `initial` if it is given."""
        energy, state = self._descend(h, initial)
        return Solution(energy=energy, state=state)

    def _descend(self, h: PauliSum, initial: State | None) -> tuple[float, ProductState]:
        check_problem(h, initial)
        n_threads = count_threads(self.n_jobs)
        rng = np.random.default_rng(self.random_state)
        if initial is None:
            starts = rng.normal(size=(self.n_restarts, h.n_qubits, 3))
        else:
            # A symmetric start, such as all zeros under XX, feels no field until it is nudged.
            nudge = rng.normal(scale=1e-4, size=(1, h.n_qubits, 3))
            starts = ProductState.nearest(initial, n_threads).bloch + nudge
        starts /= np.linalg.norm(starts, axis=2, keepdims=True)
        energy, bloch = _core.mean_field(
            h._strings, h._coeffs, starts, float(self.tol), self.max_sweeps, n_threads
        )
        return energy + h._constant, ProductState(bloch.reshape(-1, 3))

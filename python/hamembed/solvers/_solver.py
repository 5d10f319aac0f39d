"""What solvers have in common."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from hamembed._checks import check_type
from hamembed.paulis import PauliSum
from hamembed.states._state import State, check_same_qubits


@dataclass(frozen=True, kw_only=True)
class Solution:
    """A low-energy state.

    Attributes
    ----------
    energy : float
        The state's expectation of ``H``, and so an upper bound on the ground energy.
    state : State
    residual : float or None
        ``‖Hv - energy·v‖`` within the space that was diagonalised, if one was.
    dimension : int or None
        The dimension of that space.
    """

    energy: float
    state: State
    residual: float | None = None
    dimension: int | None = None


@runtime_checkable
class Solver(Protocol):
    """Anything that finds a low-energy state."""

    def solve(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Find a low-energy state of `h`, starting from `initial` if it is given."""


def check_problem(h: PauliSum, initial: State | None) -> None:
    check_type("h", h, PauliSum)
    with np.errstate(over="ignore"):
        if np.isinf(np.abs(h._coeffs).sum() + abs(h._constant)):
            raise ValueError("The coefficients of h are too large: its energy could overflow.")
    if initial is not None:
        check_same_qubits(check_type("initial", initial, State), h.n_qubits)

"""Solvers whose state is a matrix-product state: DMRG and imaginary-time evolution."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hamembed import _core
from hamembed._support import Complexes, check_integer, check_number, count_threads, progress_bar
from hamembed.paulis import PauliSum, scaled_coeffs
from hamembed.solvers._mean_field import MeanField
from hamembed.solvers._solver import Solution, check_problem, energy_scale, lowest
from hamembed.states import MatrixProductState, ProductState, State, mpo_of, with_amplitudes

_MAX_BOND = 4096
_MAX_STATES = 256
_TIE = 1e-10
# Two mean-field descents to equally low states can stop this far apart.
_MEAN_FIELD_TIE = 1e-4


@dataclass(frozen=True, kw_only=True)
class DMRG:
    """A low matrix-product state, found by optimising one qubit's tensor at a time.

    Any Pauli sum will do, with rings and long-range terms. The chain follows the qubits' order,
    and the matrix-product operator may have 2²⁴ entries.

    The arithmetic is real, which takes half the memory and under half the time, if ``H`` and the
    start are real. The mean-field start is real unless a complex product state is lower.

    Parameters
    ----------
    max_bond : int, default 8
        The largest bond dimension. 1 gives a product state, and ``2**(n_qubits // 2)`` any state.
    n_restarts : int, default 2
        The random states that are tried beside the mean-field state. Each gets two sweeps at a
        quarter of the bond, or at 4, and the lowest goes on.
    tol : float, default 1e-8
        Stop when a sweep moves the energy by less than this, relative to the root of the sum of
        the squared coefficients, without the identity's.
    max_sweeps : int, default 50
        The most sweeps, each along the chain and back.
    random_state : int or None
        Seeds the starts.
    n_jobs : int, default -1
        The number of starts to try at once, as far as `max_memory` allows; -1 is every core.
    max_memory : int, default 2**31
        The most bytes to work in. A solve that could need more, with every bond at `max_bond`,
        raises `MemoryError` before it starts. It changes no result, and is not saved with a model.

    Examples
    --------
    >>> h = PauliSum({"XIX": 1.0, "ZIZ": 1.0})
    >>> round(DMRG(max_bond=2, random_state=0).solve(h).energy, 8)
    -2.0
    """

    max_bond: int = 8
    n_restarts: int = 2
    tol: float = 1e-8
    max_sweeps: int = 50
    random_state: int | None = None
    n_jobs: int | None = -1
    max_memory: int = 1 << 31

    def __post_init__(self) -> None:
        check_integer("max_bond", self.max_bond, most=_MAX_BOND)
        check_integer("n_restarts", self.n_restarts, least=0, most=100)
        check_number("tol", self.tol)
        check_integer("max_sweeps", self.max_sweeps, most=1 << 31)
        check_integer("max_memory", self.max_memory, most=1 << 62)

    def solve(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Find a low matrix-product state of `h`. `initial`, if it is given, is one more start."""
        found = [] if initial is None else [self.refine(h, initial)]
        found += self._sweep(h, self._product_start(h), self.n_restarts)
        return lowest(h, found, _TIE)

    def solve_lowest(self, h: PauliSum, k: int) -> list[Solution]:
        """Find `k` low, orthogonal matrix-product states of `h`, lowest first.

        Each is searched for as `solve` does, under a penalty on its overlap with those before it.
        What overlap is left is then subtracted, to within 1e-8, which can take a state's bond
        past `max_bond`. A degenerate level appears as often as it is degenerate. As with `solve`,
        a bond that is too small gives energies that are too high, and can miss a level.

        Parameters
        ----------
        h : PauliSum
        k : int
            The number of states, up to 256 and to ``2**n_qubits``.

        Examples
        --------
        >>> h = PauliSum({"XX": 1.0, "YY": 1.0, "ZZ": 1.0})
        >>> [round(found.energy, 8) for found in DMRG(random_state=0).solve_lowest(h, 3)]
        [-3.0, 1.0, 1.0]
        """
        check_problem(h, None)
        k = check_integer("k", k, most=min(1 << h.n_qubits, _MAX_STATES))
        return self._sweep(h, self._product_start(h), self.n_restarts, k)

    def refine(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Sweep from `initial` alone, if it is given, as training does."""
        check_problem(h, initial)
        if initial is None:
            return self._sweep(h, self._product_start(h, thorough=False), self.n_restarts)[0]
        return self._sweep(h, initial, 0)[0]

    def _product_start(self, h: PauliSum, *, thorough: bool = True) -> State:
        """Return the mean-field state, or a real product state that is as low."""
        mean_field = MeanField(tol=1e-6, random_state=self.random_state, n_jobs=self.n_jobs)
        best = mean_field.solve(h) if thorough else mean_field.refine(h)
        if self.max_bond == 1:
            return best.state
        # Under a real H, a descent from the XZ plane stays in it.
        bloch = ProductState.nearest(best.state, 1).bloch
        nudge = np.random.default_rng(self.random_state).normal(scale=1e-4, size=bloch.shape)
        flat = mean_field._best_from(h, (bloch + nudge)[None] * [1, 0, 1])
        is_real = not ProductState.nearest(flat.state, 1).bloch[:, 1].any()
        is_as_low = flat.energy <= best.energy + _MEAN_FIELD_TIE * energy_scale(h)
        return flat.state if is_real and is_as_low else best.state

    def _sweep(self, h: PauliSum, initial: State, n_random: int, k: int = 1) -> list[Solution]:
        coeffs, exponent = scaled_coeffs(h)
        seed = _seed(self.random_state)
        with progress_bar(desc="DMRG", unit=" sweeps") as advance:
            found = mpo_of(h._strings).dmrg(
                coeffs,
                with_amplitudes(initial)._as_mps(self.max_bond).tensors,
                k,
                (self.max_bond, float(self.tol), self.max_sweeps, n_random, self.max_memory, seed),
                count_threads(self.n_jobs),
                advance,
            )
        return [_solution(h, math.ldexp(energy, exponent), tensors) for energy, tensors in found]


@dataclass(frozen=True, kw_only=True)
class ImaginaryTime:
    """Apply ``exp(-τH)`` to a matrix-product state, as the embedding paper's Appendix G does.

    Terms on the same qubits that differ in one letter are merged, which can make one of a whole
    rotated string. They act one at a time, in order and then in reverse, with a truncation after
    each. The step is halved whenever the energy settles. This suits sums of few terms that nearly
    commute, such as stabilisers; on others `DMRG` is much faster.

    Parameters
    ----------
    max_bond : int, default 8
        The largest bond dimension.
    cutoff : float, default 1e-8
        Singular values under this share of the largest are dropped, as in the paper. Those under
        3e-8 are always dropped between terms, where rounding hides them.
    time_step : float, default 1.0
        The first ``τ``, in units of one over the largest merged coefficient. `solve` also tries
        a quarter. No step is longer than 8.
    tol : float, default 1e-6
        Stop when halving the step gains less than this, relative to the root of the sum of the
        squared coefficients, without the identity's.
    max_steps : int, default 1000
        The most steps.
    random_state : int or None
        Seeds the start, a random product state, which has a part in every symmetry sector.
    max_memory : int, default 2**31
        The most bytes to work in. A solve that could need more, with every bond at `max_bond`,
        raises `MemoryError` before it starts. It changes no result, and is not saved with a model.

    Examples
    --------
    >>> h = PauliSum({"XIX": 1.0, "ZIZ": 1.0})
    >>> round(ImaginaryTime(random_state=0).solve(h).energy, 6)
    -2.0
    """

    max_bond: int = 8
    cutoff: float = 1e-8
    time_step: float = 1.0
    tol: float = 1e-6
    max_steps: int = 1000
    random_state: int | None = None
    max_memory: int = 1 << 31

    def __post_init__(self) -> None:
        check_integer("max_bond", self.max_bond, most=_MAX_BOND)
        check_number("cutoff", self.cutoff, most=1)
        check_number("time_step", self.time_step, most=20, strict=True)
        check_number("tol", self.tol)
        check_integer("max_steps", self.max_steps, most=1 << 31)
        check_integer("max_memory", self.max_memory, most=1 << 62)

    def solve(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Find a low matrix-product state of `h`. `initial`, if it is given, is one more start."""
        found = [] if initial is None else [self.refine(h, initial)]
        # The error of a long step can favour the wrong symmetry sector until no other is left.
        careful = replace(self, time_step=self.time_step / 4)
        return lowest(h, [*found, self.refine(h), careful.refine(h)], _TIE)

    def refine(self, h: PauliSum, initial: State | None = None) -> Solution:
        """Evolve `initial` alone, if it is given, as training does."""
        check_problem(h, initial)
        coeffs, exponent = scaled_coeffs(h)
        seed = _seed(self.random_state)
        start = None if initial is None else with_amplitudes(initial)._as_mps(self.max_bond)
        with progress_bar(desc="Imaginary time", unit=" sweeps") as advance:
            energy, tensors = _core.imaginary_time(
                h._strings,
                coeffs,
                None if start is None else start.tensors,
                (self.max_bond, float(self.cutoff)),
                (float(self.time_step), float(self.tol), self.max_steps, self.max_memory, seed),
                advance,
            )
        return _solution(h, math.ldexp(energy, exponent), tensors)


def _solution(h: PauliSum, energy: float, tensors: list[Complexes]) -> Solution:
    """`energy` is without the constant of `h`."""
    return Solution(energy=energy + h._constant, state=MatrixProductState(tensors), hamiltonian=h)


def _seed(random_state: int | None) -> int:
    return int(np.random.default_rng(random_state).integers(1 << 63))

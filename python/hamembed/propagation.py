"""A readout carried backwards through a circuit, for whole batches of angles."""

import os
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from hamembed import _core
from hamembed._arrays import Floats
from hamembed._checks import check_floats, check_type
from hamembed._threads import count_threads
from hamembed.circuits import Circuit
from hamembed.paulis import PauliSum
from hamembed.states import State

__all__ = ["Propagator"]


class Propagator:
    """The operator ``U†AU`` of a circuit ``U`` and a readout ``A``, compiled for any angles.

    Nothing is truncated, and no result depends on the number of threads.

    Parameters
    ----------
    circuit : Circuit
    readout : PauliSum
    n_jobs : int, default -1
        The number of threads; -1 is every core.

    Raises
    ------
    MemoryError
        If ``U†AU`` has too many terms to compile.

    Examples
    --------
    >>> plan = Propagator(Circuit(1, [("Y", [0])]), PauliSum({"Z": 1.0}))
    >>> plan.expectation([[0.0], [np.pi]], State.zeros(1))
    array([ 1., -1.])
    """

    def __init__(self, circuit: Circuit, readout: PauliSum, *, n_jobs: int | None = -1) -> None:
        self._circuit = check_type("circuit", circuit, Circuit)
        self._readout = check_type("readout", readout, PauliSum)
        self._n_jobs = n_jobs
        count_threads(n_jobs)
        quarter_turns = circuit._angle_map.quarter_turns
        # The plan takes one angle for each gate that is not a Clifford gate.
        self._angle_map = circuit._angle_map.restricted(quarter_turns < 0)
        self._plan = _core.Plan(
            circuit._generators,
            quarter_turns,
            readout._strings,
            readout._coeffs,
            os.environ.get("HAMEMBED_SIMD") or _core.instruction_sets()[0],
        )

    def __reduce__(self) -> tuple[object, ...]:
        return partial(Propagator, n_jobs=self._n_jobs), (self._circuit, self._readout)

    def weighted_sum(self, angles: ArrayLike, weights: ArrayLike) -> PauliSum:
        """Return ``Σ_k weights[k] U_k†AU_k``, where ``U_k`` has the angles of row ``k``.

        Which strings the sum holds, and their order, depends only on the circuit and the readout.
        """
        angles = self._gate_angles(angles)
        weights = check_floats("weights", weights, (len(angles),))
        coeffs = self._plan.weighted_sum(angles, weights, count_threads(self._n_jobs))
        constant = self._readout._constant * weights.sum()
        return PauliSum._from_parts(self._plan.strings, coeffs, constant)

    def expectation(self, angles: ArrayLike, state: State) -> Floats:
        """Return ``⟨state|U†AU|state⟩`` for each row of `angles`."""
        return self._evaluate(self._gate_angles(angles), state, None)

    def expectation_and_gradient(self, angles: ArrayLike, state: State) -> tuple[Floats, Floats]:
        """Return the expectations, and their derivatives in the shape of `angles`."""
        angles = self._gate_angles(angles)
        slopes = np.empty(angles.shape)
        return self._evaluate(angles, state, slopes), self._angle_map.pull_back(slopes)

    def _gate_angles(self, angles: ArrayLike) -> Floats:
        angles = check_floats("angles", angles, ("rows", self._circuit.n_angles))
        return self._angle_map.apply(angles)

    def _evaluate(self, angles: Floats, state: State, slopes: Floats | None) -> Floats:
        n_threads = count_threads(self._n_jobs)
        moments = check_type("state", state, State)._moments(self._plan.strings, n_threads)
        return self._plan.expectation(angles, moments, slopes, n_threads) + self._readout._constant

"""The chain of qubits with the least error, from a device's calibration."""

from __future__ import annotations

import functools
import heapq
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qiskit.transpiler import Target

# IBM leaves a dead coupler in the map, with an error of 1.
_DEAD = 0.5
_BEAM_WIDTH = 3000


@dataclass(frozen=True)
class Calibration:
    """The readout error of each working qubit, and the gate error of each working coupler."""

    qubits: tuple[tuple[int, float], ...]
    couplers: tuple[tuple[int, int, float], ...]

    @classmethod
    def of(cls, target: Target, entangler: str) -> Calibration:
        def errors(name: str) -> dict[tuple[int, ...], float]:
            known = target.get(name, {})
            if None in known:  # it works on every qubit, without error
                return {(qubit,): 0.0 for qubit in range(target.num_qubits)}
            return {on: getattr(facts, "error", None) or 0.0 for on, facts in known.items()}

        pulses = errors("sx")
        qubits = {
            on[0]: error
            for on, error in errors("measure").items()
            if error < _DEAD and (not pulses or pulses.get(on, 1.0) < _DEAD)
        }
        gates = errors(entangler)
        couplers = [
            (on[0], on[1], error)
            for on, error in gates.items()
            if max(error, gates.get(on[::-1], 0.0)) < _DEAD and qubits.keys() >= set(on)
        ]
        return cls(tuple(sorted(qubits.items())), tuple(sorted(couplers)))


@functools.lru_cache(maxsize=16)
def best_chain(calibration: Calibration, length: int) -> tuple[int, ...]:
    """Return coupled qubits with a low sum of errors: `length` of them, or as many as were found.

    A beam search grows the best chains by one qubit at a time, at either end.
    """
    readout = dict(calibration.qubits)
    steps: dict[int, dict[int, float]] = {qubit: {} for qubit in readout}
    for first, second, error in calibration.couplers:
        steps[first][second], steps[second][first] = error + readout[second], error + readout[first]
    # Each entry is the error, the chain, and its qubits as a bit mask.
    beam: list[tuple[float, tuple[int, ...], int]] = [(e, (q,), 1 << q) for q, e in readout.items()]
    for _ in range(length - 1):
        grown: dict[tuple[int, int], tuple[float, tuple[int, ...], int]] = {}
        for error, chain, used in beam:
            for path in (chain, chain[::-1]):
                for qubit, added in steps[path[-1]].items():
                    if not used >> qubit & 1:
                        key = used | 1 << qubit, 1 << path[0] | 1 << qubit
                        if key not in grown or error + added < grown[key][0]:
                            grown[key] = error + added, (*path, qubit), key[0]
        if not grown:
            break
        beam = heapq.nsmallest(_BEAM_WIDTH, grown.values())
    return min(beam)[1] if beam else ()

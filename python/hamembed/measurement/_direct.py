"""Direct measurement of the Pauli moments that a model needs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from hamembed._checks import check_integer
from hamembed.measurement._preparation import as_preparation
from hamembed.measurement._shadows import BASIS_TURNS, as_sums, with_basis_turns
from hamembed.paulis import PauliSum, add_sums
from hamembed.states._shadow import UNMEASURED, Bases, ShadowState, check_record_size, letters_of
from hamembed.states._state import State

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.primitives import BaseSamplerV2
    from qiskit.transpiler import PassManager

# Grouping takes time in proportion to strings times settings.
_MAX_SETTINGS = 1 << 14


def measurement_settings(observables: PauliSum | Iterable[PauliSum]) -> Bases:
    """Return few enough bases to measure every Pauli string of `observables`, of any weight.

    Strings that agree wherever both act share a setting. The heaviest are placed first, each in the
    first setting that fits. More than 16,384 settings are refused.

    Returns
    -------
    array of shape (settings, n_qubits)
        0, 1 and 2 stand for X, Y and Z. Column ``q`` is qubit ``q``.

    Examples
    --------
    >>> measurement_settings(PauliSum({"XX": 1.0, "IX": 1.0, "ZI": 1.0})).tolist()
    [[0, 0], [2, 2]]
    """
    letters = letters_of(add_sums(as_sums(observables))._strings)
    acts = letters != UNMEASURED
    n_qubits = letters.shape[1]
    # Bit s of clashes[q][letter] is set once setting s measures another letter on qubit q.
    clashes = [[0, 0, 0] for _ in range(n_qubits)]
    settings = [np.full(n_qubits, 2, np.uint8)]
    for row in np.argsort(-acts.sum(axis=1), kind="stable"):
        qubits = np.flatnonzero(acts[row])
        needs = list(zip(qubits.tolist(), letters[row, qubits].tolist(), strict=True))
        taken = 0
        for qubit, letter in needs:
            taken |= clashes[qubit][letter]
        free = ~taken & (taken + 1)  # the lowest bit that is not set
        if free.bit_length() > _MAX_SETTINGS:
            raise MemoryError(
                f"The observables need over {_MAX_SETTINGS} measurement settings. "
                "Use a shallower circuit, or a classical shadow."
            )
        if free.bit_length() > len(settings):
            settings.append(np.full(n_qubits, 2, np.uint8))
        settings[free.bit_length() - 1][qubits] = letters[row, qubits]
        for qubit, letter in needs:
            clashes[qubit][letter - 1] |= free
            clashes[qubit][letter - 2] |= free
    return np.array(settings)


def measure_moments(
    state: State | QuantumCircuit,
    observables: PauliSum | Iterable[PauliSum],
    sampler: BaseSamplerV2,
    *,
    shots: int,
    pass_manager: PassManager | None = None,
) -> State:
    """Measure every Pauli string of `observables`, and return a state that knows their moments.

    One job is sent: a parametrised circuit, run at each of the `measurement_settings`. A moment is
    the mean over all the settings that measure it, so its variance is at most ``1/shots``. The
    state raises an error if it is asked for a string that no setting measured.

    Parameters
    ----------
    state : State or QuantumCircuit
        The state, or your own circuit that prepares it.
    observables : PauliSum or iterable of PauliSum
        Only their strings matter.
    sampler : BaseSamplerV2
        Any Qiskit sampler. Seed a ``StatevectorSampler`` with a ``Generator``: given an integer,
        it reuses the same random numbers for every setting.
    shots : int
        The number of shots for each setting.
    pass_manager : PassManager, optional
        Compiles the circuit, for samplers that take only their own gates.

    Examples
    --------
    >>> from qiskit.primitives import StatevectorSampler
    >>> zz = PauliSum({"ZZ": 1.0})
    >>> measure_moments(State.zeros(2), zz, StatevectorSampler(), shots=100).expectation(zz)
    1.0
    """
    from qiskit.primitives import BaseSamplerV2

    if not isinstance(sampler, BaseSamplerV2):
        raise TypeError(
            f"sampler must be a Qiskit BaseSamplerV2, got {type(sampler).__name__}. "
            "Wrap a backend in qiskit.primitives.BackendSamplerV2."
        )
    shots = check_integer("shots", shots)
    settings = measurement_settings(observables)
    n_settings, n_qubits = settings.shape
    check_record_size(n_settings * shots, n_qubits)
    circuit = with_basis_turns(as_preparation(state, n_qubits))
    if pass_manager is not None:
        circuit = pass_manager.run(circuit)
    turns = BASIS_TURNS[settings].reshape(n_settings, -1)
    bits = sampler.run([(circuit, turns)], shots=shots).result()[0].data.meas
    # Qiskit packs a shot big-endian, so qubit 0 is the last bit.
    outcomes = np.unpackbits(bits.array[..., ::-1], axis=-1, count=n_qubits, bitorder="little")
    bases = np.repeat(settings, bits.num_shots, axis=0)
    return ShadowState(bases, outcomes.reshape(bases.shape).view(np.bool_), strict=True)

"""Writes Pauli rotations as a Qiskit circuit."""

from collections.abc import Iterable

import numpy as np
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp

from hamembed.circuits._angle_map import AngleMap

_NAMED = frozenset({"X", "Y", "Z", "XX", "YY", "ZZ", "ZX"})


def write_circuit(
    n_qubits: int, rotations: Iterable[tuple[str, list[int]]], angle_map: AngleMap
) -> QuantumCircuit:
    parameters = ParameterVector("θ", angle_map.n_angles)
    angles = angle_map.offsets.tolist()
    entries = angle_map.gates.tolist(), angle_map.columns.tolist(), angle_map.factors.tolist()
    for gate, column, factor in zip(*entries, strict=True):
        term = parameters[column] if factor == 1 else factor * parameters[column]
        is_first = isinstance(angles[gate], float) and angles[gate] == 0
        angles[gate] = term if is_first else angles[gate] + term

    circuit = QuantumCircuit(n_qubits)
    for (letters, qubits), angle in zip(rotations, angles, strict=True):
        if letters in _NAMED:
            getattr(circuit, f"r{letters.lower()}")(angle, *qubits)
        elif letters == "XZ":
            circuit.rzx(angle, *qubits[::-1])
        elif letters:
            circuit.append(PauliEvolutionGate(SparsePauliOp(letters[::-1]), angle / 2), qubits)
        else:
            circuit.global_phase -= angle / 2
    # Qiskit lists only the parameters in use, so an idle column goes where it changes nothing.
    for column in np.setdiff1d(np.arange(angle_map.n_angles), angle_map.columns).tolist():
        circuit.global_phase += parameters[column]
    return circuit

"""Peers that need an environment of their own. `speed.py` runs this there, without hamembed.

Usage: outside_peers.py PEER FOLDER. It reads `problem.npz` in the folder, and writes `answer.npz`
with the peer's answer and its best CPU time of three. Set-up that can be reused is not timed.
"""

import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np


def pauli_propagator(problem):
    """Return a call that gives each row's value and slopes in all zeros."""
    import pennylane as qml
    from pprop.propagator import Propagator

    n_qubits = int(problem["n_qubits"])
    gates = list(zip(problem["letters"].tolist(), problem["first_qubits"].tolist(), strict=True))

    def circuit(angles):
        for column, (letters, qubit) in enumerate(gates):
            if letters == "ZZ":  # which it lacks
                pair = [qubit, (qubit + 1) % n_qubits]
                qml.CNOT(pair)
                qml.RZ(angles[column], pair[1])
                qml.CNOT(pair)
            else:
                {"Y": qml.RY, "Z": qml.RZ}[letters](angles[column], qubit)
        return [qml.expval(qml.dot([1 / n_qubits] * n_qubits, [*map(qml.Z, range(n_qubits))]))]

    paths = Propagator(circuit)
    paths.propagate(use_dead_qubit_pruner=True, use_xy_weight_pruner=True, n_threads=1)
    return lambda: np.array(
        [np.append(*paths.eval_and_grad(angles)) for angles in problem["angles"]]
    )


def fulqrum(problem):
    """Return a call that projects H on the bitstrings and gives the lowest energy."""
    import fulqrum as fq
    from scipy.sparse.linalg import eigsh

    n_qubits, terms, constant = int(problem["n_qubits"]), [], 0.0
    for x, z, coeff in zip(*(problem[part].tolist() for part in ("x", "z", "coeffs")), strict=True):
        qubits = [q for q in range(n_qubits) if (x | z) >> q & 1]
        letters = "".join("IXZY"[(x >> q & 1) + 2 * (z >> q & 1)] for q in qubits)
        if qubits:
            terms.append((letters, qubits, coeff))
        else:
            constant += coeff
    h = fq.QubitOperator(n_qubits, terms)
    bitstrings = [f"{mask:0{n_qubits}b}" for mask in problem["masks"].tolist()]
    start = np.random.default_rng(0).normal(size=len(bitstrings)).astype(complex)

    def solve():
        matrix = fq.SubspaceHamiltonian(h, fq.Subspace([bitstrings])).to_csr_linearoperator_fast()
        return constant + eigsh(matrix, k=1, which="SA", tol=1e-10, v0=start)[0][0]

    return solve


if __name__ == "__main__":
    peer, folder = sys.argv[1], Path(sys.argv[2])
    prepare = {"pauli-propagator": pauli_propagator, "fulqrum": fulqrum}[peer]
    job, times = prepare(dict(np.load(folder / "problem.npz"))), []
    for _ in range(3):
        start = time.process_time()
        answer = job()
        times.append(time.process_time() - start)
    np.savez(folder / "answer.npz", answer=answer, seconds=min(times), version=version(peer))

"""The Runtime sampler's local mode, on Aer."""

from __future__ import annotations

import multiprocessing
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hamembed._arrays import Bools
from hamembed.hardware._errors import DeviceError
from hamembed.hardware._sampler import read_bits

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.providers import BackendV2

# Noise on this many qubits fits a density matrix, which runs once and not once for each shot.
_MAX_DENSITY_QUBITS = 12


def simulate(
    backend: BackendV2,
    circuits: Sequence[QuantumCircuit],
    shots: int,
    options: dict[str, Any],
    rng: np.random.Generator,
    *,
    choose_method: bool = False,
) -> list[Bools]:
    """Return the shots of each circuit."""
    if backend.options.noise_model is None:
        return _run(backend, circuits, shots, options, rng)
    n_active = len(
        {qubit for circuit in circuits for gate in circuit.data for qubit in gate.qubits}
    )
    if options["dynamical_decoupling"]["enable"]:  # its pulses go on idle qubits too
        n_active = circuits[0].num_qubits
    is_small = n_active <= _MAX_DENSITY_QUBITS
    if choose_method:
        backend.set_options(method="density_matrix" if is_small else "matrix_product_state")
    is_quick = is_small and backend.options.method != "matrix_product_state"
    if is_quick or multiprocessing.current_process().daemon:  # a daemon may have no children
        return _run(backend, circuits, shots, options, rng)

    from joblib.externals.loky import ProcessPoolExecutor

    # This can take hours, and Aer holds the GIL, so only a process of its own can be stopped.
    worker = ProcessPoolExecutor(1)
    try:
        return list(worker.submit(_run, backend, circuits, shots, options, rng).result())
    finally:
        worker.shutdown(kill_workers=True)


def _run(
    backend: BackendV2,
    circuits: Sequence[QuantumCircuit],
    shots: int,
    options: dict[str, Any],
    rng: np.random.Generator,
) -> list[Bools]:
    """Run each circuit as a job of its own, because the circuits of one job share a seed."""
    from qiskit_aer import AerError
    from qiskit_ibm_runtime import Sampler

    samples = []
    for circuit in circuits:
        seeded = options | {"simulator": {"seed_simulator": int(rng.integers(1, 2**31))}}
        try:
            result = Sampler(backend, seeded).run([circuit], shots=shots).result()
        except AerError as error:
            raise DeviceError(
                f"{error.message.strip()} For many qubits, give the simulator "
                "method='matrix_product_state'."
            ) from error
        samples += read_bits(result, 1, circuit.num_clbits)
    return samples

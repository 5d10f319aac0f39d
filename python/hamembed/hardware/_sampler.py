"""IBM's Runtime sampler, which serves devices and simulators alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hamembed._arrays import Bools
from hamembed.hardware._device import Device
from hamembed.hardware._errors import DeviceError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.providers import BackendV2


def suppression_options(enabled: bool, device: Device) -> dict[str, Any]:
    """Return the options for dynamical decoupling, which needs durations, and for twirling."""
    return {
        "dynamical_decoupling": {"enable": enabled and device.is_timed},
        "twirling": {"enable_measure": enabled, "enable_gates": False},
    }


def read_bits(result: Any, n_circuits: int, n_qubits: int) -> list[Bools]:
    """Return every shot that came back: twirling makes them more than were asked for."""
    if result is None:
        raise ValueError("the result is empty")
    samples = [np.asarray(item.data.meas.to_bool_array(order="little")) for item in result]
    if [bits.shape[1:] for bits in samples] != [(n_qubits,)] * n_circuits:
        raise ValueError(f"the result is not that of {n_circuits} circuits on {n_qubits} qubits")
    return samples


def simulate(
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

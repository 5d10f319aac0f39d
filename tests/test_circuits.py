import pickle

import numpy as np
import pytest

import oracles
from hamembed import Circuit, PauliSum, Propagator


def dressed_readout(circuit):
    angles = np.random.default_rng(0).normal(size=(1, circuit.n_angles))
    plan = Propagator(circuit, PauliSum.mean_z(circuit.n_qubits))
    return plan.weighted_sum(angles, [1.0]).to_dict()


@pytest.mark.parametrize(("n_qubits", "n_angles"), [(1, 9), (2, 24), (3, 36), (50, 600)])
def test_a_ring_has_three_layers_by_default(n_qubits, n_angles):
    circuit = Circuit.ring(n_qubits)
    assert (circuit.n_qubits, circuit.n_angles) == (n_qubits, n_angles)


@pytest.mark.parametrize("n_qubits", [1, 2, 3, 65])
def test_a_ring_orders_its_gates_as_the_paper_does(n_qubits):
    spelt_out = Circuit(n_qubits, iter(oracles.ring(n_qubits, 2)))
    assert dressed_readout(Circuit.ring(n_qubits, 2)) == dressed_readout(spelt_out)


def test_pickling():
    circuit = Circuit.ring(65, 2)
    assert dressed_readout(pickle.loads(pickle.dumps(circuit))) == dressed_readout(circuit)


@pytest.mark.parametrize(
    ("rotation", "error", "message"),
    [
        (("X", [3]), ValueError, "from 0 to 2, got 3"),
        (("X", [-1]), ValueError, "from 0 to 2, got -1"),
        (("X", [1.0]), TypeError, "integer"),
        (("XX", [1, 1]), ValueError, "must differ"),
        (("XX", [1]), ValueError, "1 letters"),
        (("H", [1]), ValueError, "only I, X, Y and Z"),
        ((None, [1]), TypeError, "label"),
    ],
)
def test_bad_rotations_are_refused(rotation, error, message):
    with pytest.raises(error, match=message):
        Circuit(3, [rotation])


@pytest.mark.parametrize(
    ("n_qubits", "n_layers", "error", "message"),
    [
        (0, 1, ValueError, "n_qubits"),
        (10**12, 1, ValueError, "n_qubits"),
        (2.0, 1, TypeError, "n_qubits"),
        (True, 1, TypeError, "n_qubits"),
        (2, 0, ValueError, "n_layers"),
        (2, 10**12, ValueError, "n_layers"),
    ],
)
def test_bad_rings_are_refused(n_qubits, n_layers, error, message):
    with pytest.raises(error, match=message):
        Circuit.ring(n_qubits, n_layers)

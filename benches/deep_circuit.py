"""Time `hamembed.propagate` and its peers on kicked Ising, and compare their values.

The circuit is 20 steps of RX(π/4) on every qubit and RZZ(−π/2) on every edge of the 127-qubit
heavy-hex lattice. The value is that of Z on qubit 62, starting from all zeros.

The peers' requirements conflict, so each has an environment of its own:

    for peer in monoprop propaq bloqade-ppvm pauli-prop; do
        python -m venv peers/$peer && peers/$peer/bin/pip install $peer
    done
    python benches/deep_circuit.py --environments peers

A cut of 1e-5 would need tens of gigabytes; with `--steps 5` there are at most 2.2 million terms.
At 1e-4, monoprop passes 4 GB if the cap lets it.

Every run is a fresh process. Only the propagation is timed: not imports, building the circuit, or
reading off the value. A peer that passes `--cap` is stopped, and not run again.
"""

import argparse
import json
import math
import os
import resource
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

N_QUBITS, MEASURED = 127, 62
KICK, COUPLING = math.pi / 4, -math.pi / 2


def heavy_hex_edges():
    """Return the 144 edges: seven rows, each joined to the next through four bridging qubits."""
    edges = []
    for row in range(7):
        origin = 19 * row - (row > 0)  # the qubit in column 0, which the last row lacks
        columns = range(row == 6, 14 if row == 0 else 15)
        origin -= row == 6
        edges += [(origin + column, origin + column + 1) for column in columns[:-1]]
        if row < 6:
            below = 19 * (row + 1) - 1 - (row == 5)
            for k, column in enumerate(range(2 * (row % 2), 15, 4)):
                bridge = origin + columns.stop + k
                edges += [(origin + column, bridge), (bridge, below + column)]
    return edges


EDGES = heavy_hex_edges()
STEP = [("X", (q,), KICK) for q in range(N_QUBITS)] + [("ZZ", edge, COUPLING) for edge in EDGES]

# Each driver returns the call to time, and a function from its result to the value and term count.


def _hamembed(gates, atol, n_threads):
    from hamembed import Circuit, PauliSum, propagate

    circuit = Circuit(N_QUBITS, [(letters, qubits) for letters, qubits, _ in gates])
    readout = PauliSum.from_sparse([("Z", [MEASURED], 1.0)], N_QUBITS)
    room = _most_terms(gates, atol)  # lifts the limit on memory
    return (
        lambda: propagate(
            circuit, readout, _angles(gates), atol=atol, max_terms=room, n_jobs=n_threads
        ),
        lambda result: _read_qiskit(result.observable.to_qiskit()),
    )


def _monoprop(gates, atol, n_threads):
    from monoprop import Circuit, ExpGate, Pauli, PauliOperator, PauliPropagator

    rotations = [ExpGate(PauliOperator({Pauli(p, on): -0.5}, N_QUBITS)) for p, on, _ in gates]
    circuit = Circuit(rotations, N_QUBITS, parameters=_angles(gates))
    readout = PauliOperator({Pauli("Z", MEASURED): 1.0}, N_QUBITS)
    engine = PauliPropagator(readout, [], cutoff=N_QUBITS, lower_atol=atol)
    return lambda: engine.propagate(circuit), lambda _: (engine.expectation_value(), engine.size())


def _propaq(gates, atol, n_threads):
    import propaq

    def string(letters, qubits):
        mask = sum(1 << q for q in qubits)
        return propaq.PauliString(*((mask, 0) if letters == "X" else (0, mask)), N_QUBITS)

    generators = [string(letters, qubits) for letters, qubits, _ in gates]
    circuit = propaq.PauliCircuit.from_generators_and_angles(generators, _angles(gates))
    readout = propaq.PauliTermSum.from_sparse_pauli_op(_qiskit_readout())
    engine = propaq.PauliPropagator(
        truncation=propaq.CoefficientTruncator(atol), n_threads=n_threads, pin_threads=False
    )
    # This call is faster than the one that hands back the operator.
    return (
        lambda: engine.expectation_value(readout, circuit, initial_state=0),
        lambda result: (result.expectation_value, result.n_terms[-1]),
    )


def _ppvm(gates, atol, n_threads):
    from ppvm import PauliSum

    terms = PauliSum.new(N_QUBITS, f"Z{MEASURED}", min_abs_coeff=atol)

    def run():
        for letters, qubits, angle in reversed(gates):
            getattr(terms, f"r{letters.lower()}")(*qubits, theta=angle)

    return run, lambda _: (terms.overlap_with_zero(), len(terms))


def _pauli_prop(gates, atol, n_threads):
    import pauli_prop
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(N_QUBITS)
    for letters, qubits, angle in gates:
        if letters == "X":
            circuit.rx(angle, *qubits)
        else:  # RZZ(−π/2), in gates that it knows to be Clifford
            circuit.sdg(qubits)
            circuit.cz(*qubits)
    clifford, rotations = pauli_prop.evolve_through_cliffords(circuit)
    parsed, readout = pauli_prop.circuit_to_rotation_gates(rotations), _qiskit_readout()
    room = _most_terms(gates, atol)  # it allocates this many at once

    def read(result):
        operator = result[0]
        paulis = operator.paulis.evolve(clifford, frame="h")
        return _read_qiskit(type(operator)(paulis, operator.coeffs))

    return lambda: pauli_prop.propagate_through_rotation_gates(
        readout, parsed, room, atol, "h"
    ), read


def _most_terms(gates, atol):
    """Return a cap that is never reached: the cut leaves about 0.03 / atol² terms at its peak."""
    return min(int(0.05 / atol**2), 3_000_000 if len(gates) <= 5 * len(STEP) else sys.maxsize)


def _angles(gates):
    return [angle for _, _, angle in gates]


def _qiskit_readout():
    from qiskit.quantum_info import SparsePauliOp

    return SparsePauliOp.from_sparse_list([("Z", [MEASURED], 1.0)], N_QUBITS)


def _read_qiskit(operator):
    return operator.coeffs[~operator.paulis.x.any(axis=1)].sum().real, len(operator)


DRIVERS = {
    "hamembed": _hamembed,
    "monoprop": _monoprop,
    "propaq": _propaq,
    "bloqade-ppvm": _ppvm,
    "pauli-prop": _pauli_prop,
}
PEERS = list(DRIVERS)[1:]


def _measure(name, options):
    run, read = DRIVERS[name](STEP * options.steps, options.atol[0], options.threads)
    timer = signal.ITIMER_PROF if options.threads == 1 else signal.ITIMER_REAL
    if name in PEERS:
        signal.setitimer(timer, options.cap)  # its signal ends the process, even in compiled code
    cpu, wall = time.process_time(), time.perf_counter()
    result = run()
    signal.setitimer(timer, 0)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    value, n_terms = read(result)
    return {
        "version": "" if name == "hamembed" else version(name),
        "cpu": cpu,
        "wall": wall,
        "megabytes": peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
        "value": float(value),
        "n_terms": int(n_terms),
    }


def _launch(name, atol, options):
    """Return one measurement from a fresh process, or None if it passed the cap."""
    python = sys.executable if name == "hamembed" else options.environments / name / "bin/python"
    threads = str(options.threads)
    limits = {f"{pool}_NUM_THREADS": threads for pool in ("OMP", "RAYON", "OPENBLAS", "monoprop")}
    command = [python, __file__, "--measure", name, "--atol", str(atol), "--threads", threads]
    command += ["--steps", str(options.steps), "--cap", str(options.cap)]
    process = subprocess.run(command, env=os.environ | limits, stdout=subprocess.PIPE, check=False)
    if -process.returncode in (signal.SIGPROF, signal.SIGALRM):
        return None
    process.check_returncode()
    return json.loads(process.stdout.splitlines()[-1])


def _compare(atol, options):
    """Print one table, and return whether every value is near ours."""
    clock = "cpu" if options.threads == 1 else "wall"
    print(f"\ncut at {atol:g}, {options.threads} thread(s), best {clock} time of {options.repeats}")
    print(f"{'':20}{'seconds':>9}{'ratio':>8}{'MB':>7}{'terms':>11}{'value':>11}{'less ours':>11}")
    ours, agree = None, True
    for name in ["hamembed", *options.peers]:
        runs = list(takewhile(bool, (_launch(name, atol, options) for _ in range(options.repeats))))
        if not runs:
            print(f"{name:20}{f'>{options.cap:g}':>9}{f'>{options.cap / ours[clock]:.1f}':>8}")
            continue
        best = min(runs, key=lambda run: run[clock])
        ours = ours or best
        gap = best["value"] - ours["value"]
        agree &= abs(gap) <= options.tolerance
        print(
            f"{name + ' ' + best['version']:20}{best[clock]:9.3f}{best[clock] / ours[clock]:8.1f}"
            f"{best['megabytes']:7.0f}{best['n_terms']:11,}{best['value']:11.6f}{gap:11.1e}",
            flush=True,
        )
    return agree


def main():
    """Run the comparison, or one measurement for it."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--environments", type=Path, help="a folder with one for each peer")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--atol", nargs="+", type=float, default=[1e-4])
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--cap", type=float, default=60, help="seconds for one run of a peer")
    parser.add_argument("--tolerance", type=float, default=0.03, help="on the values' differences")
    parser.add_argument("--measure", choices=DRIVERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(_measure(options.measure, options)))
        return
    for peer in options.peers:
        if options.environments is None or not (options.environments / peer).is_dir():
            parser.error(f"--environments must name a folder with an environment called {peer}")
    agreements = [_compare(atol, options) for atol in options.atol]
    if not all(agreements):
        sys.exit(f"Some values differ by more than {options.tolerance}.")


if __name__ == "__main__":
    main()

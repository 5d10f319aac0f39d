"""Time DMRG at bond 8 against TeNPy on the workload's Hamiltonian, on one thread.

TeNPy has an environment of its own:

    python -m venv peers/tenpy && peers/tenpy/bin/pip install physics-tenpy
    python benches/dmrg.py --tenpy peers/tenpy/bin/python

Each side makes four sweeps, and is timed from a list of Pauli terms to a state, so building the MPO
counts. One more run of ours goes on to convergence, and TeNPy checks that state's energy. Exits 1
if the check fails or a target is missed.
"""

import os

# Thread pools read these when their libraries load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

BOND, N_SWEEPS = 8, 4
TARGET_ENERGY, TARGET_RATIO = 0.477563, 20


def _hamembed(terms, n_qubits, seed, **options):
    from hamembed import PauliSum, solvers

    start = time.process_time()
    h = PauliSum.from_sparse(terms, n_qubits)  # new strings, so no MPO is cached for them
    solution = solvers.DMRG(max_bond=BOND, random_state=seed, n_jobs=1, **options).solve(h)
    seconds = time.process_time() - start
    tensors = [[tensor.real.tolist(), tensor.imag.tolist()] for tensor in solution.state.tensors]
    return {"seconds": seconds, "energy": solution.energy, "tensors": tensors}


def _tenpy(terms, n_qubits, our_tensors):
    """Run two-site sweeps from all zeros, with TeNPy's default eigensolver."""
    import tenpy
    from tenpy.algorithms.dmrg import TwoSiteDMRGEngine
    from tenpy.networks.mpo import MPOGraph
    from tenpy.networks.terms import TermList

    constant = sum(coeff for letters, _, coeff in terms if not letters)
    words = [
        [(f"Sigma{letter.lower()}", q) for letter, q in zip(letters, qubits, strict=True)]
        for letters, qubits, _ in terms
        if letters
    ]
    start = time.process_time()
    chain = tenpy.Chain(n_qubits, tenpy.SpinHalfSite(conserve=None), bc="open", bc_MPS="finite")
    sites, width = chain.mps_sites(), {"unit_cell_width": n_qubits}
    listed = TermList(words, [coeff for letters, _, coeff in terms if letters])
    mpo = MPOGraph.from_term_list(listed, sites, "finite", **width).build_MPO()
    built = time.process_time()
    state = tenpy.MPS.from_product_state(sites, n_qubits * ["up"], "finite", **width)
    options = {"trunc_params": {"chi_max": BOND, "svd_min": 1e-12}, "combine": True}
    engine = TwoSiteDMRGEngine(state, tenpy.MPOModel(chain, mpo), options)
    for _ in range(N_SWEEPS):
        engine.sweep()
    end = time.process_time()
    tensors = [(np.array(real) + 1j * np.array(imag)).swapaxes(0, 1) for real, imag in our_tensors]
    ours = tenpy.MPS.from_Bflat(sites, tensors, **width)
    return {
        "version": tenpy.__version__,
        "seconds": end - start,
        "mpo_seconds": built - start,
        "energy": constant + float(mpo.expectation_value(state).real),
        "our_energy": constant + float(mpo.expectation_value(ours).real),
    }


def _problem():
    import workload

    angles = workload.in_ring_order(workload.ANGLES)
    h = workload.compile_plan().weighted_sum(angles, workload.WEIGHTS) + workload.OFFSET
    terms = [(letters, on, coeff.real) for letters, on, coeff in h.to_qiskit().to_sparse_list()]
    return {"terms": terms, "n_qubits": workload.N_QUBITS}


def main():
    """Run the comparison, or TeNPy's side of it."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    side = parser.add_mutually_exclusive_group(required=True)
    side.add_argument("--tenpy", type=Path, metavar="PYTHON", help="an interpreter with TeNPy")
    side.add_argument("--as-tenpy", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_tenpy:
        print(json.dumps(_tenpy(**json.load(sys.stdin))))
        return
    if not options.tenpy.is_file():
        parser.error(f"there is no interpreter at {options.tenpy}")

    # Our runs stand on both sides of TeNPy's, so that both meet the same load.
    problem = _problem()
    ours = [_hamembed(**problem, seed=seed, max_sweeps=N_SWEEPS) for seed in (0, 1)]
    converged = _hamembed(**problem, seed=0)
    message = json.dumps(problem | {"our_tensors": converged["tensors"]})
    command = [options.tenpy, __file__, "--as-tenpy"]
    output = subprocess.check_output(command, input=message, text=True)
    theirs = json.loads(output.splitlines()[-1])
    ours += [_hamembed(**problem, seed=seed, max_sweeps=N_SWEEPS) for seed in (2, 3)]

    rows = {f"hamembed, seed {seed}": run for seed, run in enumerate(ours)}
    rows |= {f"TeNPy {theirs['version']}": theirs, "hamembed, converged": converged}
    print(f"{'':20}{'CPU seconds':>12}{'energy':>12}")
    for name, run in rows.items():
        print(f"{name:20}{run['seconds']:12.2f}{run['energy']:12.7f}")
    seconds = sum(run["seconds"] for run in ours) / len(ours)
    ratio, energy = theirs["seconds"] / seconds, max(run["energy"] for run in ours)
    print(f"\nTeNPy spent {theirs['mpo_seconds']:.2f} s on the MPO.")
    print(f"Our mean time is {ratio:.1f} times less; the target is {TARGET_RATIO}.")
    print(f"Our highest energy is {energy:.7f}; the target is {TARGET_ENERGY}.")
    gap = abs(theirs["our_energy"] - converged["energy"])
    print(f"TeNPy's energy for our converged state differs from ours by {gap:.0e}.")
    if not gap < 1e-10:
        sys.exit("The energies disagree.")
    if ratio < TARGET_RATIO or energy > TARGET_ENERGY:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()

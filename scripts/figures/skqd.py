"""The manual's SKQD figures that ``hamembed bench`` does not print. Needs the ibm extra.

``noisy`` sets 50-qubit solves under a device's noise beside the control, ``paper`` solves the
shared workload by the paper's protocol, and ``trials`` asks whether the state explains the paper's
accuracy on a device.
"""

import argparse
import statistics
from functools import partial

from benches import workload
from hamembed import HamiltonianEmbeddingClassifier, PauliSum
from hamembed.solvers import DMRG, SKQD, Iterative, MeanField, Solution
from hamembed.suites.datasets._splits import load_split

SEEDS = (1, 2, 3)
TRIALS = (1014, 1022, 1029, 1039, 1055)  # as "hamembed bench hardware" chooses them


def paper() -> None:
    """Print the energy that the paper's protocol reaches on the workload, and its circuits."""
    h = workload.hamiltonian()
    _show("the paper's protocol", _solve_each(SKQD.paper("simulator", n_jobs=1), h))
    _show("mean field", [MeanField(random_state=0, n_jobs=1).solve(h)])
    for build in (SKQD, SKQD.paper):
        print(build("fake_pittsburgh", random_state=0, n_jobs=1).dry_run(h, search=False))


def noisy() -> None:
    """Print each remedy's energy on two devices, beside the control's and classical ones."""
    chain = [(2 * p, [q, q + 1], 4.0 if p == "Z" else 1.0) for q in range(49) for p in "XYZ"]
    problems = {
        "XXZ": (PauliSum.from_sparse(chain, 50), {"n_ones": 25}),
        "workload": (workload.hamiltonian(), {}),
    }
    remedies = {
        "neither": {"max_errors": None, "recover": False},
        "trimmed": {"recover": False},
        "both": {},
    }
    for name, (h, sector) in problems.items():
        print(name)
        for device in ("fake_fez+noise", "fake_pittsburgh+noise"):
            for remedy, options in remedies.items():
                solver = SKQD(device, n_jobs=1, **sector, **options)
                found = _solve_each(solver, h)
                _show(f"{device}, {remedy}, {solver.dry_run(h).error_free:.0%} error-free", found)
            _show("  its control", [solution.control for solution in found])
        _show("no noise", _solve_each(SKQD("simulator", n_jobs=1, **sector), h))
        for flips in (1, 2, 3, 4):
            control = SKQD("random-flips", mean_flips=flips, n_jobs=1, **sector)
            _show(f"{flips} random flips", _solve_each(control, h))
        sized = {"n_rounds": 1, "n_applications": 1, "max_strings": 4000, "basis": "mean-field"}
        _show("Iterative", [Iterative(**sized, **sector, random_state=0, n_jobs=1).solve(h)])
        _show("DMRG", [DMRG(random_state=0, n_jobs=1).solve(h)])


def trials() -> None:
    """Train the paper's recipe on its trials again, with states from the worst to the best."""
    flips = partial(SKQD.paper, "random-flips", n_jobs=1)
    solvers = {
        "all zeros": flips(mean_flips=0, shots=1, warm_shots=1),
        "mean field": "mean-field",
        # As many as the paper's circuits flip on fake_pittsburgh+noise.
        "0.75 flips a shot": flips(mean_flips=0.75),
        # The same for each term, with the 240 terms of the paper's circuits in place of our 144.
        "1.25 flips a shot": flips(mean_flips=1.25),
    }
    for name, solver in solvers.items():
        for seed in TRIALS:
            X, y_train, y_test = load_split(50, seed)
            model = HamiltonianEmbeddingClassifier.paper(50, solver=solver, random_state=seed)
            model.set_params(n_jobs=1).fit(X[: len(y_train)], y_train)
            accuracy = model.score(X[len(y_train) :], y_test)
            print(f"{name}, seed {seed}: {accuracy:.4f}, {model.states_[0]!r}", flush=True)


def _solve_each(solver: SKQD, h: PauliSum) -> list[Solution]:
    return [solver._variant(random_state=seed).solve(h, search=False) for seed in SEEDS]


def _show(name: str, solutions: list[Solution]) -> None:
    energies = [solution.energy for solution in solutions]
    print(
        f"  {name:50} {statistics.fmean(energies):.5f} ({min(energies):.5f} to "
        f"{max(energies):.5f}), {[solution.dimension for solution in solutions]} strings",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = {job.__name__: job for job in (noisy, paper, trials)}
    parser.add_argument("job", choices=jobs)
    jobs[parser.parse_args().job]()

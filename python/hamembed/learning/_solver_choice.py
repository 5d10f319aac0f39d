"""Solvers by name, set up for use inside training."""

from hamembed._checks import check_choice
from hamembed.solvers import Exact, Iterative, MeanField, Solver


def choose_solver(solver: str | Solver, seed: int) -> Solver:
    """Return `solver`, or the one that it names."""
    if not isinstance(solver, str):
        if not isinstance(solver, Solver):
            raise TypeError(f"solver must be a name or have a solve method, got {solver!r}.")
        return solver
    # H moves at every step and each solve starts from the last, so loose tolerances lose nothing.
    mean_field = MeanField(random_state=seed, tol=1e-5, n_restarts=4)
    named: dict[str, Solver] = {
        "auto": mean_field,
        "mean-field": mean_field,
        "exact": Exact(tol=1e-8),
        "iterative": Iterative(tol=1e-8),
    }
    return named[check_choice("solver", solver, named)]

"""What training does differently when its solver samples on a backend."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from hamembed.solvers import SKQD, Solver
from hamembed.solvers._skqd_rounds import BetweenRounds


def check_backend_fits(solver: Solver, n_qubits: int) -> None:
    """Fail before training, and not at a round that may come only at its end."""
    if isinstance(solver, SKQD):
        solver._rounds.check(solver, n_qubits)


def solver_at(solver: Solver, epoch: int, batch: int) -> Solver:
    """Return the solver for one step. At most the first batch of an epoch is sampled."""
    if not isinstance(solver, SKQD):
        return solver
    is_due = not isinstance(solver.every, str) and epoch % solver.every == 0
    return solver if is_due and batch == 0 else BetweenRounds(solver)


def skips_epochs(solver: Solver) -> bool:
    """Return whether the state of the epoch that is kept may not have been sampled yet."""
    return isinstance(solver, SKQD) and solver.every != 1


def connected(solver: Solver) -> AbstractContextManager[None]:
    """Keep one session open for a whole run."""
    return solver._rounds.source.held() if isinstance(solver, SKQD) else nullcontext()


def directory_of(solver: object) -> Path | None:
    """Return the folder that keeps the jobs of `solver`, having made it, if there is one."""
    return solver._rounds.source.ledger.make_directory() if isinstance(solver, SKQD) else None

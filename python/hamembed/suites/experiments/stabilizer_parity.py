"""The embedding paper's Appendix G, with Figures 3 and 4.

Learn the signs of a graph state's stabilisers, beside the Pauli ridge surrogates. The state comes
from the paper's imaginary-time evolution or from DMRG, at rising bond dimensions, or from the
stabiliser solver. The full run takes hours; that of the stabiliser solver alone takes minutes.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hamembed._support import Floats, Integers
from hamembed.estimators import HamiltonianEmbeddingClassifier
from hamembed.model import Model
from hamembed.solvers import DMRG, ImaginaryTime, Solver, Stabilizer
from hamembed.states import echelon
from hamembed.suites.experiments._graphs import exact_bond
from hamembed.suites.experiments._parity_task import (
    ParityTask,
    accuracy,
    rank_failure,
    ridge_accuracy,
    training_size,
)
from hamembed.suites.experiments._summaries import chart, mean_finding
from hamembed.suites.runner._suite import Option, Options, Report, Row, seed_options
from hamembed.surrogates import PauliRidge
from hamembed.tables import Rows
from hamembed.training import prepare

_SOLVERS = {"stabilizer": "stabiliser solver", "imaginary-time": "imaginary time", "dmrg": "DMRG"}
selectors = [
    Option("qubits", (12, 24, 36, 48, 60), "even sizes", (4, 128), quick=(12, 24), even=True),
    Option("solver", tuple(_SOLVERS), "what finds the state", choices=tuple(_SOLVERS)),
    Option("budget", 600.0, "skip bonds whose fit is expected to take more CPU seconds", quick=1.5),
    *seed_options(10, quick=2),
]
settings = [Option("epochs", 12, "steps of Adam on the weights", (1, 100_000), quick=6)]
revision = 4

_BONDS = tuple(2**power for power in range(1, 12))
_ANY_MEMORY = 1 << 62  # the core still refuses what the machine does not have
_N_TEST = 500
_L2 = 1e-4  # the paper gives none; this shrinks no score by more than a tenth up to 60 qubits
_EXACT = "stabiliser solver, optimal weights"
_RIDGES = "ridge, optimal weights", "ridge, own weights", "ridge, the model's weights"
_MEASURES = {
    "accuracy_0.1": "Test accuracy, η = 0.1",
    "accuracy_0.01": "Test accuracy, η = 0.01",
    "energy": "Lowest training energy",
    "margin": "Mean signed test margin",
}


def estimated_seconds(n_qubits: int, bond: int, epochs: int, solver: str) -> float:
    """Return about the CPU time of one fit on an AMD EPYC. A clock would not be reproducible."""
    cuts = np.arange(1, n_qubits)
    bonds = np.minimum(bond, 2.0 ** np.minimum(cuts, n_qubits - cuts))
    if solver == "dmrg":
        per_row = 8e-6 * n_qubits + 4e-8 * (bonds**3).sum()
    else:
        per_row = 25e-6 * n_qubits + 4e-7 * (bonds**2).sum() + 2.5e-8 * (bonds**3).sum()
    return float((epochs + 1) * training_size(n_qubits) * per_row)


def unchanged_since(cell: Row) -> int:
    return 4 if cell.get("solver") == "imaginary-time" else 3


def cells(options: Options) -> Iterator[Row]:
    def bonds(n: int, solver: str | None) -> list[int | None]:
        if solver is None or solver == "stabilizer":
            return [None]
        costs = {b: estimated_seconds(n, b, options.epochs, solver) for b in _BONDS}
        return [b for b in _BONDS if b <= 1 << (n // 2) and costs[b] <= options.budget]

    return (
        {"qubits": n, "solver": solver, "bond": bond, "seed": seed}
        for seed in options.seed_range
        for n in options.qubits
        for solver in (None, *options.solver)
        for bond in bonds(n, solver)
    )


def _solver(name: str, bond: int | None, seed: int) -> Solver:
    """Return a solver that does little, since each epoch goes on from the last one's state."""
    if bond is None:
        return Stabilizer(n_restarts=6, random_state=seed)
    if name == "dmrg":
        return DMRG(
            max_bond=bond, max_sweeps=1, n_restarts=0, max_memory=_ANY_MEMORY, random_state=seed
        )
    return ImaginaryTime(
        max_bond=bond, cutoff=1e-8, max_steps=1, max_memory=_ANY_MEMORY, random_state=seed
    )


def _train(start: HamiltonianEmbeddingClassifier, X: Floats, y: Integers) -> tuple[Model, float]:
    """Return the model and its lowest energy. `fit` would train thrice more, for probabilities."""
    trainer, first = prepare(start.get_params(deep=False), Rows(X, y, np.ones(len(y))), 2, 0)
    model, history = trainer.run(first)
    last = model.energies(model.scores(X), y).mean()
    return model, min(last, *(epoch.energy for epoch in history))


def measure(
    qubits: int, solver: str | None, bond: int | None, seed: int, epochs: int
) -> Iterator[Row]:
    rng = np.random.default_rng([seed, qubits])
    task = ParityTask.draw(qubits, rng)
    train, (X, y) = task.rows(training_size(qubits), rng), task.rows(_N_TEST, rng)
    start = task.model(task.first_weights(rng), n_epochs=epochs)
    trial = {"rank": len(echelon(train[0] != 0)), "exact_bond": exact_bond(task.graph)}

    def row(name: str, scores: Floats, energy: float | None = None) -> Row:
        margins = (1 - 2 * y) * scores
        found = {f"accuracy_{eta}": accuracy(margins, eta) for eta in (0.1, 0.01)}
        return {"model": name, **found, "margin": margins.mean(), "energy": energy, **trial}

    def ridge(name: str, unfitted: HamiltonianEmbeddingClassifier, trains: bool = False) -> Row:
        fitted = PauliRidge(unfitted, l2=_L2, train_weights=trains, n_jobs=1).fit(*train)
        return row(name, -fitted.decision_function(X))

    if solver is None:
        model, energy = _train(task.optimal_model(), *train)
        yield row(_EXACT, model.scores(X)[:, 0], energy)
        yield ridge(_RIDGES[0], task.optimal_model())
        yield ridge(_RIDGES[1], start, trains=True)
    else:
        model, energy = _train(start.set_params(solver=_solver(solver, bond, seed)), *train)
        yield row(_SOLVERS[solver], model.scores(X)[:, 0], energy)
        yield ridge(_RIDGES[2], task.model(model.weights[0, :, 1:].diagonal()))


def _best_of_each_trial(table: pd.DataFrame) -> pd.DataFrame:
    """Keep each solver's best bond on the test rows, as Figure 4 does, and the best one's ridge."""
    trial, cell = ["qubits", "seed"], ["qubits", "seed", "solver", "bond"]
    ranked = table[table["model"].isin(_SOLVERS.values())].sort_values(["accuracy_0.01", "margin"])
    winners = ranked.drop_duplicates(trial, keep="last")[cell]
    ridges = table[table["model"] == _RIDGES[2]].merge(winners)
    best = ranked.drop_duplicates([*trial, "solver"], keep="last")
    return pd.concat([table[table["solver"].isna()], best, ridges])


def report(table: pd.DataFrame, options: Options) -> Report:
    chosen, comparisons = _best_of_each_trial(table), []
    for n, rows in chosen.groupby("qubits"):
        for name in *_SOLVERS.values(), _EXACT, *_RIDGES:
            if len(values := rows["accuracy_0.01"][rows["model"] == name]):
                formula = ridge_accuracy(n, training_size(n)) if name == _RIDGES[0] else None
                comparisons.append(mean_finding(f"{n} qubits: {name}", values, formula))
    runs = chosen.pivot_table("accuracy_0.01", ["qubits", "seed"], "model")
    runs["Eq G57"] = [ridge_accuracy(n, training_size(n)) for n, _ in runs.index]
    figure = chart({"Figure 4: test accuracy, η = 0.01": runs}, xlabel="Qubits", ylim=(0.4, 1.02))
    figures = {"stabilizer-parity": figure}
    capped = table[table["bond"].notna() & (table["model"] != _RIDGES[2])]
    for solver, own in capped.groupby("solver", sort=False):
        for (n, bond), rows in own.groupby(["qubits", "bond"]):
            name = f"{n} qubits: {_SOLVERS[solver]}, bond {bond:.0f}"
            comparisons.append(mean_finding(name, rows["accuracy_0.01"]))
        runs = own.pivot_table(list(_MEASURES), ["bond", "seed"], "qubits")
        panels = {title: runs[measure] for measure, title in _MEASURES.items()}
        figure = chart(panels, f"Figure 3: {_SOLVERS[solver]}", xlabel="Bond", xscale="log")
        figures[f"stabilizer-parity-{solver}"] = figure
    return Report(comparisons, figures, _notes(table, options))


def _notes(table: pd.DataFrame, options: Options) -> str:
    exact = table[table["model"] == _EXACT]
    risk = max(rank_failure(n, training_size(n)) for n in set(table["qubits"]))
    return f"""
    Each number is a test accuracy in which a margin under 0.01 counts a half. The paper plots its
    results without numbers, so the only published values are those of Eq G57.

    The paper's bonds go to 2,048, and ours as far as about {options.budget:g} CPU seconds a fit
    allow. Where no bond is named, each trial's best on the test rows is taken, as in the paper.

    The stabiliser solver is classical, and is not told the graph. So the task is classically easy.

    The rows fixed every sign in {(exact["rank"] == exact["qubits"]).sum()} of {len(exact)} trials.
    By Eq G32 a trial fails to with probability at most {risk:.2g}.
    """

"""The embedding paper's Figures 1(b) and 5, with a simulator in place of the device.

Train the paper's recipe, with the iterative solver, and the baselines on every seed. Each keeps its
seeds of best validation accuracy, and the recipe's are trained again through simulated SKQD.
"""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from hamembed.evaluation import METHODS
from hamembed.solvers import SKQD
from hamembed.suites.datasets._images import EMBEDDED_COMPONENTS
from hamembed.suites.datasets._splits import load_split
from hamembed.suites.experiments._summaries import chart, mean_finding
from hamembed.suites.runner._suite import Finding, Option, Options, Report, Row, seed_options

_SIMULATORS = ("aer", "fake_pittsburgh", "fake_pittsburgh+noise", "random-flips")
selectors = [
    *seed_options(100, quick=4, first=1000),
    Option("trials", 5, "how many seeds each method keeps", (1, math.inf), quick=2),
    Option("backend", "aer", "the simulator", choices=_SIMULATORS),
    Option("protocol", "paper", "SKQD's circuits", quick="default", choices=("paper", "default")),
    Option("sample_every", 1, "sample once in so many of the 80 epochs", (1, 80), quick=20),
]
settings = [Option("qubits", 50, "qubits", (2, EMBEDDED_COMPONENTS), quick=4)]
revision = 2
needs = {"qiskit_aer": "ibm", "qiskit_ibm_runtime": "ibm"}

# Figure 1(b), in its order, at 50 qubits.
_PUBLISHED = {
    "svc-rbf": 0.932,
    "skqd": 0.920,
    "paper": 0.896,
    "e1-projected-1": 0.813,
    "e2-banded": 0.698,
    "e1-fidelity": 0.536,
}
_PUBLISHED_GAINS = {"mean": 0.023, "min": 0.004, "max": 0.050}  # Figure 5
_LABELS = {name: METHODS[name].label for name in _PUBLISHED if name in METHODS} | {
    "skqd": "Paper's recipe, simulated SKQD",
    "paper": "Paper's recipe, iterative solver",
}


def cells(options: Options) -> Iterator[Row]:
    if options.trials > options.seeds:
        raise ValueError(f"Cannot choose {options.trials} trials of {options.seeds} seeds.")
    methods = [name for name in _PUBLISHED if name != "skqd"]
    return ({"method": name, "seed": seed} for seed in options.seed_range for name in methods)


def _best_seeds(table: pd.DataFrame, method: str, options: Options) -> list[int]:
    """Rank by validation accuracy, for SKQD the iterative solver's. A lower seed wins a tie."""
    rows = table[table["method"] == ("paper" if method == "skqd" else method)]
    scores = rows.set_index("seed")["validation_accuracy"]
    # Equal counts of correct rows can differ in their last bit.
    return sorted(scores.round(9).nlargest(options.trials).index)


def follow_up(table: pd.DataFrame, options: Options) -> Iterator[Row]:
    sampling = {name: getattr(options, name) for name in ("backend", "protocol", "sample_every")}
    for seed in _best_seeds(table, "skqd", options):
        yield {"method": "skqd", "seed": seed} | sampling


def measure(method: str, seed: int, qubits: int, **sampling: Any) -> Iterator[Row]:
    X, y_train, y_test = load_split(qubits, seed)
    if method == "skqd":
        build = SKQD.paper if sampling["protocol"] == "paper" else SKQD
        solver = build(sampling["backend"], every=sampling["sample_every"], random_state=seed)
        yield METHODS["paper"].run(X, y_train, seed, solver=solver).row(y_test)
    else:
        yield METHODS[method].run(X, y_train, seed).row(y_test)


def report(table: pd.DataFrame, options: Options) -> Report:
    accuracy = table.pivot_table("accuracy", "seed", "method")
    best = {m: accuracy.loc[_best_seeds(table, m, options), m].to_numpy() for m in _PUBLISHED}
    trials = pd.DataFrame(best, range(1, options.trials + 1))
    gains = (trials["skqd"] - trials["paper"]).dropna()
    published = _PUBLISHED | _PUBLISHED_GAINS if options.qubits == 50 else {}
    comparisons = [
        *(mean_finding(_LABELS[m], trials[m].dropna(), published.get(m)) for m in trials),
        mean_finding("Gain of SKQD over the iterative solver", gains, published.get("mean")),
        Finding("Least gain", float(gains.min()), published.get("min")),
        Finding("Greatest gain", float(gains.max()), published.get("max")),
    ]
    every = options.sample_every
    note = (
        f"No device was used: SKQD ran on {options.backend}, by the {options.protocol} "
        f"protocol, sampling {'every epoch' if every == 1 else f'once in {every} epochs'}. The "
        f"trials are each method's {options.trials} of {options.seeds} seeds with the best "
        "validation accuracy. The paper took 5 of 100, and sampled ibm_pittsburgh every epoch."
    )
    runs = trials.rename(columns=_LABELS, index=str)
    panels = {"Every method": runs, "The two solvers": runs[[_LABELS["paper"], _LABELS["skqd"]]]}
    title = f"{options.qubits} qubits, on the seeds with the best validation accuracy"
    figure = chart(panels, title, xlabel="Trial", ylabel="Test accuracy")
    for name, line in zip(trials, figure.axes[0].get_lines(), strict=True):
        figure.axes[0].scatter("mean", trials[name].mean(), color=line.get_color())
        if published:
            figure.axes[0].scatter("published", published[name], color=line.get_color(), marker="D")
    return Report(comparisons, {"hardware": figure}, note)

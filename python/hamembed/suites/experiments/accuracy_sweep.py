"""Accuracy against qubits: the embedding paper's Figure 1(a), with Appendix I's baselines.

Test accuracy on dress against shirt over sizes and seeds. Every method gets the same splits, at the
sizes that it reaches. A size counts qubits and principal components. The full run takes hours,
and a cell with the largest state vectors can need 1 GB.
"""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from hamembed.evaluation import CLASSICAL, KERNELS, METHODS
from hamembed.suites.datasets._splits import N_TRAIN, Images, load_split
from hamembed.suites.experiments._summaries import chart, mean_finding
from hamembed.suites.runner._suite import Finding, Option, Options, Report, Row, seed_options

_FIGURE_1A = ("paper", "svc-rbf", "e1-projected-1", "e2-banded", "e1-fidelity")
_QUICK = (*_FIGURE_1A, "e2-fidelity", "e2-projected-1", "e3-fidelity", "e3-projected-1")
_SIZES = tuple(range(2, 51, 2))
selectors = [
    Option("qubits", _SIZES, "sizes; over 50 need --data-dir", (2, N_TRAIN - 1), quick=(2, 6)),
    Option("methods", _FIGURE_1A, "what to train", quick=_QUICK, choices=("all", *METHODS)),
    *seed_options(100, quick=2),  # the default recipe was tuned on seeds from 1000
]
settings = [
    Option("data_dir", None, "folder of the four IDX files (default: the embedded data)"),
    Option("training_pca", False, "fit PCA on the training rows alone; needs --data-dir"),
]
revision = 2

# Section IV B gives these in words, by size; the rest of Figure 1(a) has no numbers.
_PUBLISHED = {
    "paper": {2: 0.880, 50: 0.886},
    "svc-rbf": {50: 0.946},  # no size is given, so it is also set beside our peak
    "e1-projected-1": {50: 0.831},
    "e2-banded": {50: 0.65},
    "e1-fidelity": {2: 0.798, 50: 0.515},
}
_PUBLISHED_PEAKS = {"paper": 0.924, "svc-rbf": 0.946, "e1-projected-1": 0.887}
_PUBLISHED_LEADS = {"min": 0.018, "max": 0.067}  # of the recipe over the best kernel, by size
_PANELS = {"Classical models": list(CLASSICAL)} | {
    e: [name for name in KERNELS if name.startswith(e.lower())] for e in ("E1", "E2", "E3")
}


def unchanged_since(cell: Row) -> int:
    return 1 if cell["method"] in CLASSICAL | KERNELS else 2


def cells(options: Options) -> Iterator[Row]:
    data_dir, sizes = options.data_dir, sorted(options.qubits)
    if options.training_pca and data_dir is None:
        raise ValueError(
            "PCA on the training rows needs the images' pixels: give a folder of IDX files "
            "(--data-dir, or data_dir in Python)."
        )
    for name in options.methods:
        if name != "all" and not any(map(METHODS[name].reaches, sizes)):
            method = METHODS[name]
            raise ValueError(
                f"{name} runs at {method.least_qubits} to {min(method.most_qubits, N_TRAIN - 1)} "
                f"qubits, but the sizes are {sizes}."
            )
    # Bad data should be one error, and not one for each cell.
    images = None if data_dir is None else Images.read(data_dir)
    load_split(sizes[-1], 0, images=images, training_pca=options.training_pca)
    data = {} if images is None else {"data_hash": images.digest}
    return (
        {"method": name, "n_qubits": size, "seed": seed} | data
        for seed in options.seed_range
        for size in sizes
        for name in (METHODS if "all" in options.methods else options.methods)
        if METHODS[name].reaches(size)
    )


def measure(
    method: str, n_qubits: int, seed: int, data_dir: str | None, training_pca: bool, **data: str
) -> Iterator[Row]:
    images = None if data_dir is None else Images(data_dir, data["data_hash"])
    X, y_train, y_test = load_split(n_qubits, seed, images=images, training_pca=training_pca)
    tuned = METHODS[method].run(X, y_train, seed)
    yield tuned.row(y_test) | dict(tuned.settings or {})


def report(table: pd.DataFrame, options: Options) -> Report:
    is_as_published = not options.training_pca
    comparisons: list[Finding] = []
    for name, rows in table.groupby("method", sort=False):
        comparisons += _findings(name, rows, is_as_published)
    notes = [
        "PCA is fitted on all images, test images included, as in the paper."
        if is_as_published
        else "PCA is fitted on each seed's training images, so no published figure applies."
    ]
    if table["method"].isin([*CLASSICAL, *KERNELS]).any():
        notes.append(
            "The paper leaves the baselines' grids and embeddings partly to Huang et al. 2021. "
            "Ours are substitutes where it does: see docs/explanations/reproduction.md."
        )
    if "default" in set(table["method"]):
        notes.append("The default recipe trains a product state, so nothing quantum is needed.")
    figures = dict(_figures(table, _PUBLISHED if is_as_published else {}))
    comparisons += [*_gaps(table), *_leads(table, is_as_published)]
    return Report(comparisons, figures, "\n\n".join(notes))


def _findings(name: str, rows: pd.DataFrame, is_as_published: bool) -> Iterator[Finding]:
    """Yield the accuracy at the largest size, and wherever the paper states one."""
    label, published = METHODS[name].label, _PUBLISHED.get(name, {}) if is_as_published else {}
    by_size = rows.groupby("n_qubits")["accuracy"]
    for size, values in by_size:
        if size in published or size == rows["n_qubits"].max():
            yield mean_finding(f"{label}, {size} qubits", values, published.get(size))
    peak = by_size.mean().idxmax()
    # A peak at either end of the sizes may lie beyond them.
    if name in _PUBLISHED_PEAKS and rows["n_qubits"].min() < peak < rows["n_qubits"].max():
        best = _PUBLISHED_PEAKS[name] if is_as_published else None
        yield mean_finding(f"{label}, best size ({peak} qubits)", by_size.get_group(peak), best)


def _gaps(table: pd.DataFrame) -> Iterator[Finding]:
    """Yield each recipe's lead over the SVC, split by split, at the largest size."""
    size = table["n_qubits"].max()
    paired = table[table["n_qubits"] == size].pivot_table("accuracy", "seed", "method")
    for name in ("default", "paper"):
        if {name, "svc-rbf"} <= set(paired):
            gaps = (paired[name] - paired["svc-rbf"]).dropna()
            yield mean_finding(f"{METHODS[name].label} minus SVC, {size} qubits", gaps)


def _leads(table: pd.DataFrame, is_as_published: bool) -> Iterator[Finding]:
    """Yield the range of the paper's recipe's lead over Figure 1(a)'s kernels, given its sizes."""
    means = table.pivot_table("accuracy", "n_qubits", "method").reindex(_SIZES, columns=_FIGURE_1A)
    leads = means["paper"] - means.filter(KERNELS).max(axis=1, skipna=False)
    if leads.notna().all():
        for end, published in _PUBLISHED_LEADS.items():
            name = f"Lead of the paper's recipe over Figure 1(a)'s quantum kernels, {end}"
            yield Finding(name, float(leads.agg(end)), published if is_as_published else None)


def _figures(
    table: pd.DataFrame, published: dict[str, dict[int, float]]
) -> Iterator[tuple[str, Figure]]:
    """Plot the methods of Figure 1(a), and in a second figure the baselines that it leaves out."""
    runs = table.pivot_table("accuracy", ["n_qubits", "seed"], "method")
    seeds = table.groupby(["method", "n_qubits"]).size().groupby("method").min()
    labels = {m: f"{METHODS[m].label} ({n} seed{'s' * (n > 1)})" for m, n in seeds.items()}

    def plot(groups: Mapping[str, Sequence[str]]) -> Figure:
        panels = {
            title: runs.filter(names).rename(columns=labels) for title, names in groups.items()
        }
        shown = {title: panel for title, panel in panels.items() if not panel.empty}
        return chart(shown, "Test accuracy", deviation=True, xlabel="Qubits (principal components)")

    if main := [name for name in ("default", *_FIGURE_1A) if name in runs]:
        figure = plot({"Fashion-MNIST, dress against shirt; ◇ is published": main})
        for name, line in zip(main, figure.axes[0].get_lines(), strict=True):
            marks = pd.Series(published.get(name), dtype=float).filter(table["n_qubits"].unique())
            figure.axes[0].scatter(marks.index, marks, 70, "none", marker="D", ec=line.get_color())
        yield "accuracy-sweep", figure
    if len(main) < len(labels):
        yield "accuracy-sweep-baselines", plot(_PANELS)

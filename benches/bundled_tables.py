"""The CV estimator on scikit-learn's bundled tables, on the folds of ``hamembed evaluate``."""

from sklearn import datasets

from hamembed import HamiltonianEmbeddingClassifierCV
from hamembed.suites._comparison import compare, stratified_folds


def main() -> None:
    """Print each table's mean accuracy over five folds, beside the baselines'."""
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        result = compare(
            lambda _: HamiltonianEmbeddingClassifierCV(random_state=0, n_jobs=1),
            X,
            y.to_numpy(),
            stratified_folds(y.to_numpy(), n_folds=5, seed=0),
        )
        trials = {"hamembed": result.ours, **result.baselines}
        figures = ", ".join(f"{key} {trial.scores.accuracy:.3f}" for key, trial in trials.items())
        print(f"{name}: {figures}", flush=True)


if __name__ == "__main__":
    main()

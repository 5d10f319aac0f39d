"""The classifier with a differential privacy guarantee."""

import math
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from hamembed._arrays import Bools, Floats
from hamembed.hardware._cost import Cost
from hamembed.io._atomic import StrPath
from hamembed.learning._fitted import FittedClassifier
from hamembed.learning._fitting import fit_whole, rehearse
from hamembed.learning._progress import Epoch, Progress
from hamembed.learning._rows import Rows
from hamembed.learning._run import prepare, train
from hamembed.learning._scaling import BoundedScaling
from hamembed.learning.private._cells import blank_row, bounded_features
from hamembed.learning.private._declared import Bounds, Categories, Declared
from hamembed.learning.private._record import PrivateCheckpoint, Record
from hamembed.learning.private._schedule import Schedule, loop_settings
from hamembed.learning.private._survey import Counts, count_rows, noised_scaling, scaling_by_bounds
from hamembed.learning.private._trainer import PrivateTrainer
from hamembed.privacy._budget import Curator
from hamembed.privacy._ledger import PrivacySpent
from hamembed.solvers import Solver

_NO_ROWS = Rows(np.empty((0, 0)), np.empty(0, np.intp), np.empty(0))
_UNTIMED_BAR = "{l_bar}{bar}| {n_fmt}/{total_fmt} epochs"  # times would depend on the rows


class PrivateHamiltonianEmbeddingClassifier(FittedClassifier):
    """A Hamiltonian embedding classifier that is ``(ε, δ)``-differentially private.

    The solver sees only a few noised releases of ``H``, and the weights move by clipped, noised
    gradients on Poisson batches. The guarantee covers the model, its file, its checkpoint and all
    that the solver and the callback are given. It assumes exact arithmetic, and that the machine
    which trains is trusted. Each fit spends the budget anew. It needs the ``privacy`` extra.

    Parameters
    ----------
    epsilon, delta : float, default 1 and 1e-5
        The budget. Keep `delta` well below one over the number of rows.
    classes : list
        The labels that may occur. A row with any other label adds nothing.
    feature_bounds : (low, high), or dict of them by column name
        Numbers, or arrays with an entry for each numeric column. Values are clipped to them, and
        a missing value becomes their middle. They must not come from the private rows.
    categories : dict of lists, optional
        The levels of each categorical column of a DataFrame. Any other level matches none.
    neighbours : {"replace-one", "add-remove"}, default "replace-one"
        "add-remove" needs about half the noise for the same ε, and so promises less about a
        changed row. Under "replace-one" the number of rows is public.
    n_releases : int, default 1
        How often ``H`` is released. With 0 the state stays all zeros.
    hamiltonian_share : float, default 0.03
        The share of the budget, in ``μ²``, for those releases.
    n_epochs : int, default 20
    sampling_rate : float, default 0.1
        Each row's chance of being in a batch. An epoch has ``round(1 / sampling_rate)`` steps.
    clip_norm : float, default 0.06
        The largest norm that a row's gradient keeps.
    learning_rate : float, optional
        Adam's first step size. By default 0.03, or more if the noise outweighs the rows.
    scale : bool, default True
        Spend 5.5% of the budget on standardising the features. Otherwise the bounds are taken to
        lie four deviations from the mean.
    n_qubits : int, optional
        By default 6, unless the encoding or the readout says otherwise.
    n_layers : int, default 2
    encoding, solver, checkpoint, verbose, n_jobs
        As for `HamiltonianEmbeddingClassifier`.
    readout : operator, optional
        One for all the rows, by default the mean of ``Z``.
    callback : callable, optional
        Called after each epoch with an `Epoch` whose measurements are None.
    random_state : int, RandomState or None
        Seeds the initial weights and the solver. It never seeds the noise or the batches, so two
        fits always differ.

    Attributes
    ----------
    privacy_spent_ : hamembed.privacy.PrivacySpent
        Its `epsilon`, `delta` and `neighbours`, and the `ledger` of releases behind them.
    feature_importances_ : array of shape (n_features_in_,)
        Each column's share of the weights' size.
    n_samples_ : int
        The number of rows, under "replace-one" only.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5000, 2))
    >>> model = PrivateHamiltonianEmbeddingClassifier(classes=[False, True], feature_bounds=(-4, 4))
    >>> round(model.fit(X, X[:, 0] > 0).privacy_spent_.epsilon, 2)
    1.0
    """

    privacy_spent_: PrivacySpent

    def __init__(
        self,
        epsilon: float = 1.0,
        delta: float = 1e-5,
        *,
        classes: ArrayLike | None = None,
        feature_bounds: Bounds | None = None,
        categories: Categories | None = None,
        neighbours: str = "replace-one",
        n_releases: int = 1,
        hamiltonian_share: float = 0.03,
        n_epochs: int = 20,
        sampling_rate: float = 0.1,
        clip_norm: float = 0.06,
        learning_rate: float | None = None,
        scale: bool = True,
        n_qubits: int | None = None,
        n_layers: int = 2,
        encoding: object = "ring",
        readout: object = None,
        solver: str | Solver = "auto",
        callback: Callable[[Epoch], object] | None = None,
        checkpoint: StrPath | None = None,
        verbose: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.classes = classes
        self.feature_bounds = feature_bounds
        self.categories = categories
        self.neighbours = neighbours
        self.n_releases = n_releases
        self.hamiltonian_share = hamiltonian_share
        self.n_epochs = n_epochs
        self.sampling_rate = sampling_rate
        self.clip_norm = clip_norm
        self.learning_rate = learning_rate
        self.scale = scale
        self.n_qubits = n_qubits
        self.n_layers = n_layers
        self.encoding = encoding
        self.readout = readout
        self.solver = solver
        self.callback = callback
        self.checkpoint = checkpoint
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the rows of `X` and their labels `y`, each row standing for one person.

        No missing or extreme value, nor an unknown label, is an error: that would reveal it.
        If a noised count shows that many rows have one, this warns.
        """
        fit_whole(self, X, y)
        return self

    def dry_run(self, X: ArrayLike, y: ArrayLike | None = None) -> Cost:
        """Estimate what `fit` would take with `SKQD`. It uses no row, and spends no privacy.

        The rehearsal's ``H`` is noise alone, so its circuits can differ in size from the real ones.
        """
        return rehearse(self, blank_row(X), [None])

    def _fit(self, X: ArrayLike, y: ArrayLike) -> None:
        declared = Declared.check(self, X, self.classes, self.feature_bounds, self.categories)
        schedule = Schedule.check(self.get_params(deep=False))
        rows, is_odd = declared.rows(self, X, y)
        self.classes_, self._columns = declared.classes, declared.columns
        self.__dict__.pop("n_samples_", None)
        if self.neighbours == "replace-one":
            self.n_samples_ = len(rows)
        checkpoint = self._open_checkpoint(declared)
        counts = None
        if checkpoint.record is None:
            curator = Curator(schedule.plan())
            checkpoint.record, counts = self._survey(curator, declared, rows, is_odd)
        record = checkpoint.record
        n_done = 0 if checkpoint.progress is None else len(checkpoint.progress.history)
        if not schedule.accounts_for(record, n_done, len(declared.low)):
            raise checkpoint.misfit("releases")
        trainer, first = self._prepare(schedule, record, rows, checkpoint)
        if not trainer.can_solve_record(first):
            raise checkpoint.misfit("coefficients")
        checkpoint.progress = checkpoint.progress or first
        checkpoint.write()
        if counts is not None:
            for fault in counts.faults(declared):
                warnings.warn(fault, stacklevel=3)
        self._model, self.history_ = train(
            trainer, first, checkpoint, self.callback, self.verbose, _UNTIMED_BAR
        )
        self._scaling, self.metadata_ = record.scaling, {}
        # Calibrating on the rows would be one more release. This value suits most tables.
        self._inverse_temperature = 5 * math.sqrt(math.log2(len(self.classes_)))
        self.feature_importances_ = self._weight_shares()
        self.privacy_spent_ = PrivacySpent.from_ledger(
            record.curator.ledger, delta=self.delta, neighbours=self.neighbours
        )
        checkpoint.finish()

    def _open_checkpoint(self, declared: Declared) -> PrivateCheckpoint:
        """Tell fits apart by public facts: a hash of the rows would confirm a guess at them."""
        public = self.get_params(deep=False) | {
            "estimator": "private",
            "n_rows": getattr(self, "n_samples_", None),
            "columns": None if declared.columns is None else declared.columns.feature_names,
            "classes": declared.classes.tolist(),
            "feature_bounds": (declared.low, declared.high),
            "categories": None,
        }
        seed = int(check_random_state(self.random_state).randint(2**31))
        checkpoint = PrivateCheckpoint.open(self.checkpoint, public, _NO_ROWS, seed)
        if checkpoint.finished:
            warnings.warn(
                f"{checkpoint.path} holds a finished private fit with these settings, which is "
                "returned as it is. It cannot tell whether the rows are the same. To train on "
                "others, and spend the budget again, delete it.",
                stacklevel=4,
            )
        return checkpoint

    def _survey(
        self, curator: Curator, declared: Declared, rows: Rows, is_odd: Bools
    ) -> tuple[Record, Counts]:
        counts = count_rows(curator, rows, is_odd)
        n_rows = counts.labelled
        if self.neighbours == "replace-one":
            n_rows = max(len(rows) - counts.unlabelled, 1.0)
        if self.scale:
            scaling = noised_scaling(curator, declared, rows, n_rows)
        else:
            scaling = scaling_by_bounds(declared)
        return Record(curator, n_rows, scaling), counts

    def _prepare(
        self, schedule: Schedule, record: Record, rows: Rows, checkpoint: PrivateCheckpoint
    ) -> tuple[PrivateTrainer, Progress]:
        rows = replace(rows, features=record.scaling(rows.features))
        settings = loop_settings(self.get_params(deep=False), record)
        plain, first = prepare(settings, rows, len(self.classes_), checkpoint.seed)
        trainer = PrivateTrainer(
            **{part.name: getattr(plain, part.name) for part in fields(plain)},
            record=record,
            release_epochs=schedule.release_epochs,
            sampling_rate=schedule.sampling_rate,
            clip_norm=schedule.clip_norm,
            save=checkpoint.write,
        )
        return trainer, trainer.centred(first)

    def _weight_shares(self) -> Floats:
        squares = np.square(self._model.weights[..., 1:]).sum(axis=(0, 1))
        if self._columns is not None:
            squares = np.bincount(self._columns.sources, squares).astype(np.float64)
        return np.asarray(np.sqrt(squares) / math.fsum(np.sqrt(squares)))

    def _inputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        scaling = self._scaling
        assert isinstance(scaling, BoundedScaling)
        return scaling(bounded_features(self, X, self._columns, scaling.low, scaling.high))

    def __sklearn_tags__(self) -> Any:
        tags: Tags = super().__sklearn_tags__()
        tags.non_deterministic = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True  # read as a number, or else as missing
        tags.classifier_tags.poor_score = True  # on a few dozen rows, the noise outweighs them
        return tags

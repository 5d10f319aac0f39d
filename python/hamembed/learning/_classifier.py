"""The classifier with fixed settings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from hamembed._checks import check_choice, check_integer, check_number
from hamembed._threads import use_threads
from hamembed.circuits import Circuit
from hamembed.learning._adam import Adam
from hamembed.learning._embedding import FixedReadout
from hamembed.learning._fitted import FittedClassifier, Scaling
from hamembed.learning._losses import LOSSES, Loss
from hamembed.learning._progress import Epoch, Progress
from hamembed.learning._rows import Rows
from hamembed.learning._training import PENALTIES, SCHEDULES, Trainer
from hamembed.paulis import PauliSum
from hamembed.solvers import Exact, Iterative, MeanField, Solver


class HamiltonianEmbeddingClassifier(FittedClassifier):
    """A classifier whose state is the ground state of a Hamiltonian built from the training rows."""

    def __init__(
        self,
        n_qubits: int | None = None,
        *,
        n_layers: int = 3,
        solver: str | Solver = "auto",
        loss: str = "logistic",
        sharpness: float = 4.0,
        margin: float = 0.5,
        interpolation: float = 1.0,
        n_epochs: int = 80,
        batch_size: int | None = 1024,
        learning_rate: float = 0.05,
        schedule: str = "cosine",
        l2: float = 5e-4,
        penalty: str = "adaptive",
        weight_scale: float = 0.1,
        bias_scale: float = 1.0,
        input_noise: float = 0.4,
        frequency_scale: float = 1.0,
        scale: bool = True,
        validation_fraction: float = 0.0,
        callback: Callable[[Epoch], object] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        for k, v in list(locals().items()):
            if k != "self":
                setattr(self, k, v)

    @classmethod
    def paper(cls, n_qubits: int | None = None, **overrides: Any) -> Self:
        recipe: dict[str, Any] = {
            "solver": "iterative", "loss": "energy", "n_epochs": 80, "batch_size": None,
            "schedule": "constant", "l2": 0.005, "penalty": "uniform", "weight_scale": 0.3,
            "bias_scale": 0.3, "input_noise": 0.0, "scale": False, "validation_fraction": 0.2,
        }
        return cls(n_qubits, **recipe | overrides)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        rows = Rows.canonical(X, labels, np.ones(len(y)))
        seed = int(check_random_state(self.random_state).randint(2**31))
        rng = np.random.default_rng([seed, 0])
        s = Scaling.standard(rows) if self.scale else Scaling.none(X.shape[1])
        self._scaling = Scaling(s.centre, s.spread / self.frequency_scale)
        rows = replace(rows, features=self._scaling(rows.features))
        validation = None
        if self.validation_fraction:
            rows, validation = rows.hold_out(self.validation_fraction, rng)
        n = self.n_qubits or X.shape[1]
        embedding = FixedReadout(Circuit.ring(n, self.n_layers), PauliSum.mean_z(n))
        k = len(self.classes_)
        weights = rng.standard_normal((1 if k == 2 else k, embedding.circuit.n_angles, 1 + X.shape[1]))
        weights *= [self.bias_scale] + [self.weight_scale] * X.shape[1]
        solver = self.solver
        if isinstance(solver, str):
            mf = MeanField(random_state=seed, tol=1e-5, n_restarts=4)
            solver = {"auto": mf, "mean-field": mf, "exact": Exact(tol=1e-8), "iterative": Iterative(tol=1e-8)}[solver]
        trainer = Trainer(embedding=embedding, solver=solver,
            loss=Loss(self.loss, self.sharpness, self.margin, self.interpolation), n_epochs=self.n_epochs,
            batch_size=self.batch_size or len(rows), learning_rate=self.learning_rate, schedule=self.schedule,
            l2=self.l2, penalty=self.penalty, input_noise=self.input_noise * self.frequency_scale)
        progress = Progress(seed, weights, Adam.at_rest(weights))
        with use_threads(self.n_jobs):
            self._model = trainer.run(progress, rows, validation, lambda p: self.callback and self.callback(p.history[-1]))
        self.history_ = progress.history
        self._inverse_temperature = 2.0
        return self

"""The training loop (Algorithm 1): solve for the state, then step the weights with it frozen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hamembed._arrays import Floats
from hamembed.learning._embedding import Embedding
from hamembed.learning._losses import Loss, class_scores
from hamembed.learning._model import Batch, Model, label_signs
from hamembed.learning._progress import Best, Epoch, Progress
from hamembed.learning._rows import Rows
from hamembed.solvers import Solver
from hamembed.states import State

SCHEDULES = ("cosine", "constant")
PENALTIES = ("adaptive", "uniform")
_ADAPTIVE_POWER = 0.7


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """The settings of a run. The estimator documents each."""

    embedding: Embedding
    solver: Solver
    loss: Loss
    n_epochs: int
    batch_size: int
    learning_rate: float
    schedule: str
    l2: float
    penalty: str
    input_noise: float | Floats

    def run(
        self,
        progress: Progress,
        rows: Rows,
        validation: Rows | None,
        after_epoch: Callable[[Progress], object],
    ) -> Model:
        """Advance `progress` to the last epoch, and return the model to keep."""
        while len(progress.history) < self.n_epochs:
            progress.history.append(self._epoch(progress, rows, validation))
            after_epoch(progress)
        if progress.best is not None:
            return Model(self.embedding, progress.best.weights, progress.best.states)
        batch = Batch(self.embedding, progress.weights, rows.features)
        states, _ = self._solve(batch, rows, progress)
        return Model(self.embedding, progress.weights, states)

    def _epoch(self, progress: Progress, rows: Rows, validation: Rows | None) -> Epoch:
        index = len(progress.history)
        rng = np.random.default_rng([progress.seed, index + 1])
        n_batches = math.ceil(len(rows) / self.batch_size)
        order = rng.permutation(len(rows)) if n_batches > 1 else np.arange(len(rows))
        totals = np.zeros(3)
        for number, positions in enumerate(np.array_split(order, n_batches)):
            chosen, weights = rows.take(positions), progress.weights
            elapsed = (index + number / n_batches) / self.n_epochs
            totals += chosen.weights.sum() * self._step(progress, chosen, elapsed, rng)
        validation_accuracy = None
        if validation is not None:
            # The weights from before the last step are the ones that these states were found for.
            model = Model(self.embedding, weights, progress.states)
            validation_accuracy = validation.accuracy(model.predict(validation.features))
            if progress.best is None or validation_accuracy > progress.best.accuracy:
                progress.best = Best(validation_accuracy, weights, progress.states)
        loss, accuracy, energy = (totals / rows.weights.sum()).tolist()
        return Epoch(index, loss, accuracy, energy, validation_accuracy)

    def _step(
        self, progress: Progress, rows: Rows, elapsed: float, rng: np.random.Generator
    ) -> Floats:
        """Take one step, and return the loss, accuracy and energy from before it."""
        features = rows.features
        if np.any(self.input_noise):
            features = features + self.input_noise * rng.standard_normal(features.shape)
        batch = Batch(self.embedding, progress.weights, features)
        progress.states, energy = self._solve(batch, rows, progress)

        signs, shares = self._signs(rows, progress), rows.weights / rows.weights.sum()
        measured = np.array([0.0, 0.0, energy])

        def loss_slopes(span: slice, scores: Floats) -> Floats:
            values, slopes = self.loss(scores, rows.labels[span], signs[span])
            correct = class_scores(scores).argmax(axis=1) == rows.labels[span]
            measured[:2] += shares[span] @ values, shares[span] @ correct
            return np.asarray(slopes * shares[span, None])

        gradient = batch.gradient(progress.states, loss_slopes)
        gradient += self._penalty_rates(progress.weights) * progress.weights
        rate = self.learning_rate
        if self.schedule == "cosine":
            rate *= (1 + math.cos(math.pi * elapsed)) / 2
        progress.weights = progress.weights - progress.adam.step(gradient, rate)
        return measured

    def _signs(self, rows: Rows, progress: Progress) -> Floats:
        return label_signs(rows.labels, len(progress.weights), self.embedding.n_scores)

    def _solve(
        self, batch: Batch, rows: Rows, progress: Progress
    ) -> tuple[tuple[State, ...], float]:
        shares = rows.weights / rows.weights.sum()
        hamiltonians = batch.hamiltonians(self._signs(rows, progress) * shares[:, None])
        starts = progress.states or [None] * len(hamiltonians)
        found = [self.solver.solve(h, start) for h, start in zip(hamiltonians, starts, strict=True)]
        return tuple(one.state for one in found), float(np.mean([one.energy for one in found]))

    def _penalty_rates(self, weights: Floats) -> Floats:
        """Return the L2 rate of each input column."""
        if self.penalty == "uniform":
            return np.full(weights.shape[2], self.l2)
        # Features that the model uses little are pressed harder, which prunes the useless ones.
        norms = np.sqrt(np.einsum("rac,rac->c", weights, weights))[1:] + 1e-12
        return np.append(0.0, self.l2 * (norms.mean() / norms) ** _ADAPTIVE_POWER)

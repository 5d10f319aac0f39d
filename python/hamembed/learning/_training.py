"""The training loop (Algorithm 1): solve for the state, then step the weights with it frozen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hamembed._arrays import Floats
from hamembed.learning._adam import Adam
from hamembed.learning._embedding import Embedding
from hamembed.learning._losses import class_scores
from hamembed.learning._model import Batch, Model, count_registers, label_signs
from hamembed.learning._progress import Best, Epoch, Progress
from hamembed.learning._recipe import Recipe
from hamembed.learning._rows import Rows
from hamembed.solvers import Solver
from hamembed.states import State

_ADAPTIVE_POWER = 0.7
# With Adam's moments and the gradient, this many weights take 4 GiB.
_MAX_WEIGHTS = 1 << 26


@dataclass(frozen=True)
class Trainer:
    """Everything about a run that stays the same from epoch to epoch."""

    recipe: Recipe
    embedding: Embedding
    solver: Solver
    rows: Rows
    validation: Rows | None = None

    def start(self, seed: int, n_classes: int, rng: np.random.Generator) -> Progress:
        """Draw the first weights."""
        n_registers = count_registers(self.embedding, n_classes)
        shape = n_registers, self.embedding.circuit.n_angles, 1 + self.rows.features.shape[1]
        if math.prod(shape) > _MAX_WEIGHTS:
            raise MemoryError(
                f"The model is too large for memory: {shape[0]} registers of {shape[1]} angles on "
                f"{shape[2] - 1} features pass the limit of {_MAX_WEIGHTS} weights."
            )
        weights = rng.standard_normal(shape)
        weights *= self._per_column(self.recipe.bias_scale, self.recipe.weight_scale)
        weights *= self._per_column(1.0, self.recipe.frequency_scale)
        return Progress(seed, weights, Adam.at_rest(weights))

    def run(self, progress: Progress, after_epoch: Callable[[Epoch], object]) -> Model:
        """Advance `progress` to the last epoch, and return the model to keep."""
        while len(progress.history) < self.recipe.n_epochs:
            progress.history.append(self._epoch(progress))
            after_epoch(progress.history[-1])
        if progress.best is not None:
            return Model(self.embedding, progress.best.weights, progress.best.states)
        states = progress.states
        if self.recipe.solve_fraction == 1:
            batch = Batch(self.embedding, progress.weights, self.rows.features)
            states = self._solve(batch, self.rows, progress)
        return Model(self.embedding, progress.weights, states)

    def _epoch(self, progress: Progress) -> Epoch:
        rows, index = self.rows, len(progress.history)
        rng = np.random.default_rng([progress.seed, index + 1])
        n_batches = self.recipe.n_batches(len(rows))
        order = rng.permutation(len(rows)) if n_batches > 1 else np.arange(len(rows))
        totals = np.zeros(3)
        for number, positions in enumerate(np.array_split(order, n_batches)):
            chosen, weights = rows.take(positions), progress.weights
            elapsed = (index + number / n_batches) / self.recipe.n_epochs
            totals += chosen.weights.sum() * self._step(progress, chosen, elapsed, rng)
        loss, accuracy, energy = (totals / rows.weights.sum()).tolist()
        # The weights from before the last step are the ones that the states were found for.
        return Epoch(index, loss, accuracy, energy, self._validate(progress, weights))

    def _validate(self, progress: Progress, weights: Floats) -> float | None:
        if self.validation is None:
            return None
        model = Model(self.embedding, weights, progress.states)
        accuracy = self.validation.accuracy(model.predict(self.validation.features))
        if progress.best is None or accuracy > progress.best.accuracy:
            progress.best = Best(accuracy, weights, progress.states)
        return accuracy

    def _step(
        self, progress: Progress, rows: Rows, elapsed: float, rng: np.random.Generator
    ) -> Floats:
        """Take one step, and return the loss, accuracy and energy from before it."""
        recipe, features = self.recipe, rows.features
        if recipe.input_noise:
            features = features + recipe.input_noise * rng.standard_normal(features.shape)
        batch = Batch(self.embedding, progress.weights, features)
        if not progress.states or elapsed < recipe.solve_fraction:
            progress.states = self._solve(batch, rows, progress)

        # A batch of heavy rows must pull harder than one of light rows.
        shares = rows.weights / (len(rows) * self.rows.mean_weight)
        signs, loss, measured = self._signs(rows, progress), recipe.loss_function, np.zeros(3)

        def loss_slopes(span: slice, scores: Floats) -> Floats:
            values, slopes, energies = loss(scores, rows.labels[span], signs[span])
            correct = class_scores(scores).argmax(axis=1) == rows.labels[span]
            measured[:] += np.array([values, correct, energies]) @ shares[span]
            return np.asarray(slopes * shares[span, None])

        self._descend(progress, batch.gradient(progress.states, loss_slopes), elapsed)
        return np.asarray(measured / shares.sum())

    def _solve(self, batch: Batch, rows: Rows, progress: Progress) -> tuple[State, ...]:
        shares = rows.weights / rows.weights.sum()
        hamiltonians = batch.hamiltonians(self._signs(rows, progress) * shares[:, None])
        starts = progress.states or [None] * len(hamiltonians)
        problems = zip(hamiltonians, starts, strict=True)
        return tuple(self.solver.solve(h, start).state for h, start in problems)

    def _descend(self, progress: Progress, gradient: Floats, elapsed: float) -> None:
        """Step as if the features had been multiplied by the frequency scale."""
        recipe, weights = self.recipe, progress.weights
        scales = self._per_column(1.0, recipe.frequency_scale)
        gradient += self._penalty_rates(weights) / scales**2 * weights
        rate = float(recipe.learning_rate)
        if recipe.schedule == "cosine":
            rate *= (1 + math.cos(math.pi * elapsed)) / 2
        progress.weights = weights - progress.adam.step(gradient, rate * scales)

    def _penalty_rates(self, weights: Floats) -> Floats:
        l2 = self.recipe.l2
        if self.recipe.penalty == "uniform":
            return self._per_column(l2, l2)
        # Features that the model uses little are pressed harder, which prunes the useless ones.
        norms = np.sqrt(np.einsum("rac,rac->c", weights, weights))[1:] + 1e-12
        return self._per_column(0.0, l2 * (norms.mean() / norms) ** _ADAPTIVE_POWER)

    def _per_column(self, for_biases: float, for_features: float | Floats) -> Floats:
        values = np.full(1 + self.rows.features.shape[1], for_biases, np.float64)
        values[1:] = for_features
        return values

    def _signs(self, rows: Rows, progress: Progress) -> Floats:
        return label_signs(rows.labels, len(progress.weights), self.embedding.n_scores)

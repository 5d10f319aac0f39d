"""The quantum part of a model: from angles to ``H``, and from a state to scores."""

from typing import Protocol

import numpy as np

from hamembed._arrays import Floats
from hamembed.circuits import Circuit
from hamembed.io._archive import Tree
from hamembed.io._quantum import restore_circuit, restore_sum, store_circuit, store_sum
from hamembed.paulis import PauliSum
from hamembed.propagation import Propagator
from hamembed.states import State


class Embedding(Protocol):
    """A circuit with `n_scores` readouts. `rows` are the features that gave `angles`."""

    circuit: Circuit
    n_scores: int

    def weighted_sum(self, angles: Floats, rows: Floats, weights: Floats) -> PauliSum:
        """Return ``Σ weights[k, s] U_k† A_s U_k``."""

    def scores(self, angles: Floats, rows: Floats, state: State) -> Floats:
        """Return an array of shape ``(rows, n_scores)``."""

    def scores_and_slopes(
        self, angles: Floats, rows: Floats, state: State
    ) -> tuple[Floats, list[Floats]]:
        """Also return, for each readout, the derivatives in the shape of `angles`."""

    def store(self) -> Tree:
        """Return what `restore_embedding` takes."""


class FixedReadout:
    """One readout for every row and label."""

    n_scores = 1

    def __init__(self, circuit: Circuit, readout: PauliSum) -> None:
        self.circuit, self.readout = circuit, readout
        self._plan = Propagator(circuit, readout)

    def weighted_sum(self, angles: Floats, rows: Floats, weights: Floats) -> PauliSum:
        return self._plan.weighted_sum(angles, weights[:, 0])

    def scores(self, angles: Floats, rows: Floats, state: State) -> Floats:
        return self._plan.expectation(angles, state)[:, np.newaxis]

    def scores_and_slopes(
        self, angles: Floats, rows: Floats, state: State
    ) -> tuple[Floats, list[Floats]]:
        values, slopes = self._plan.expectation_and_gradient(angles, state)
        return values[:, np.newaxis], [slopes]

    def store(self) -> Tree:
        circuit, readout = store_circuit(self.circuit), store_sum(self.readout)
        return {"kind": "fixed", "circuit": circuit, "readout": readout}


def restore_embedding(tree: Tree) -> Embedding:
    if tree["kind"] != "fixed":
        raise ValueError(f"there is no kind of readout called {tree['kind']!r}")
    return FixedReadout(restore_circuit(tree["circuit"]), restore_sum(tree["readout"]))

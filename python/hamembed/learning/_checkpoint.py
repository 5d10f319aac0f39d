"""A run's progress on disk, so that it can resume to the same result."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from hamembed._checks import check_floats, check_integer
from hamembed.io._archive import Format, Tree
from hamembed.io._atomic import StrPath
from hamembed.io._quantum import restore_state, store_state
from hamembed.learning._adam import Adam
from hamembed.learning._progress import Best, Progress, restore_history
from hamembed.learning._rows import Rows
from hamembed.learning._sampling import directory_of
from hamembed.learning._settings import describe_settings

_FORMAT = Format("checkpoint", version=1)


@dataclass
class Checkpoint:
    """The seed of a fit, and how far it has come. Without a `path` nothing is written.

    `trials` holds what a search has measured, and `progress` the training that follows it.
    """

    path: StrPath | None
    seed: int
    fingerprint: str = ""
    trials: list[Tree] = field(default_factory=list)
    progress: Progress | None = None
    finished: bool = False

    @classmethod
    def open(cls, path: StrPath | None, settings: Mapping[str, Any], rows: Rows, seed: int) -> Self:
        """Resume the fit that `path` holds if it is this one, or else start with `seed`."""
        if path is None:
            if (directory := directory_of(settings.get("solver"))) is None:
                return cls(None, seed)
            # Paid jobs are found again only by a fit that has the same seed and the same weights.
            path = directory / f"fit-{_fingerprint(settings, rows)[:16]}.checkpoint"
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, got {path!r}.")
        fresh = cls(path, seed, _fingerprint(settings, rows))
        if Path(path).is_file() and Path(path).stat().st_size:  # an empty file only reserves a name
            found = _FORMAT.read(path, lambda tree: cls._restore(path, tree))
            if found.fingerprint == fresh.fingerprint:
                return found
            if not found.finished and (found.trials or found.progress):
                raise ValueError(
                    f"{path} holds an unfinished fit of other rows or settings. Repeat those to "
                    "resume it, or delete the file, or choose another path."
                )
        fresh.write()  # a path that cannot be written should fail before any work is done
        return fresh

    def finish(self) -> None:
        self.finished = True
        self.write()

    def write(self) -> None:
        if self.path is not None:
            _FORMAT.write(self.path, self._content())

    def _content(self) -> Tree:
        progress = None if self.progress is None else _store_progress(self.progress)
        content = {name: value for name, value in vars(self).items() if name != "path"}
        return content | {"progress": progress}

    @classmethod
    def _restore(cls, path: StrPath, tree: Tree) -> Self:
        seed = check_integer("the seed", tree["seed"], least=0)
        progress = None if tree["progress"] is None else _restore_progress(seed, tree["progress"])
        trials = [dict(trial) for trial in tree["trials"]]
        return cls(path, seed, tree["fingerprint"], trials, progress, bool(tree["finished"]))


def _fingerprint(settings: Mapping[str, Any], rows: Rows) -> str:
    def digest_of(array: np.ndarray) -> str:
        return f"{array.shape}{hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()}"

    # Leaving out what is unset lets a later version add options, and still resume this file.
    stored = describe_settings({name: v for name, v in settings.items() if v is not None})
    whole = [stored, rows.features, rows.labels.astype("<i8"), rows.weights]
    return hashlib.sha256(json.dumps(whole, default=digest_of, sort_keys=True).encode()).hexdigest()


def _store_progress(progress: Progress) -> Tree:
    best = progress.best
    return {
        "weights": progress.weights,
        "adam": vars(progress.adam),
        "states": [store_state(state) for state in progress.states],
        "history": [asdict(epoch) for epoch in progress.history],
        "best": best and vars(best) | {"states": [store_state(state) for state in best.states]},
    }


def _restore_progress(seed: int, tree: Tree) -> Progress:
    weights = check_floats("the weights", tree["weights"], ("registers", "angles", "columns"))
    adam, best = tree["adam"], tree["best"]
    return Progress(
        seed,
        weights,
        Adam(
            check_floats("Adam's mean", adam["mean"], weights.shape),
            check_floats("Adam's mean square", adam["mean_square"], weights.shape),
            check_integer("the step count", adam["n_steps"], least=0),
        ),
        tuple(map(restore_state, tree["states"])),
        restore_history(tree["history"]),
        best
        and Best(
            float(best["accuracy"]),
            check_floats("the best weights", best["weights"], weights.shape),
            tuple(map(restore_state, best["states"])),
        ),
    )

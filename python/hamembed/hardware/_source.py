"""A backend with its ledger and its budget: where a solver gets samples."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from hamembed._arrays import Bools
from hamembed.hardware._backends import backend_name, is_real, open_backend
from hamembed.hardware._budget import seconds_left
from hamembed.hardware._device import Device
from hamembed.hardware._experiment import Experiment
from hamembed.hardware._ledger import Ledger
from hamembed.hardware._records import Attempt, Round
from hamembed.hardware._sampler import suppression_options
from hamembed.hardware._simulator import simulate
from hamembed.io._atomic import StrPath

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

    from hamembed.hardware._jobs import Jobs

MODES = ("job", "batch", "session")


class Source:
    """Nothing is opened, read or sent until it is needed."""

    def __init__(
        self, backend: str | BackendV2, directory: StrPath | None, budget: float | None, mode: str
    ) -> None:
        self.is_real, self.ledger = is_real(backend), Ledger(directory, backend_name(backend))
        self._given, self._budget, self._mode = backend, budget, mode
        self._backend: BackendV2 | None = None
        self._jobs: Jobs | None = None
        self._devices: dict[int, Device] = {}
        self._n_holders = 0

    def check_safeguards(self) -> None:
        if self.is_real and (self.ledger.directory is None or self._budget is None):
            raise ValueError(
                f"{backend_name(self._given)} is a real device, so SKQD needs both a directory, "
                "where no paid job is lost, and max_qpu_seconds, the most QPU time to spend. "
                "A dry run estimates that time."
            )

    def device(self, n_qubits: int, n_threads: int) -> Device:
        """Return the backend laid out for `n_qubits`: a real one, by its latest calibration."""
        if self._backend is None:
            self._backend = open_backend(self._given, n_threads)
        if self.is_real:
            from hamembed.hardware._service import Service

            Service(self._backend).call("read the device's calibration", self._backend.refresh)
        if self.is_real or n_qubits not in self._devices:
            self._devices[n_qubits] = Device(self._backend, n_qubits)
        return self._devices[n_qubits]

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep a session open from round to round, and close it at the end."""
        self._n_holders += 1
        try:
            yield
        finally:
            self._n_holders -= 1
            if self._n_holders == 0 and self._jobs is not None:
                self._jobs.close()
        if self._n_holders == 0 and self._jobs is not None and self._mode == "session":
            with self.ledger.locked():
                self._jobs.settle_sessions()

    def sample(
        self,
        current: Round,
        experiment: Experiment,
        suppress_errors: bool | None,
        rng: np.random.Generator,
    ) -> Bools:
        """Return every shot of `current`, from the disk where it can. Hold the ledger's lock."""
        stored = [self.ledger.read_samples(p, experiment.evolution.n_qubits) for p in current.parts]
        samples = [bits for found in stored for bits in found or []]
        parts = [part for part, found in zip(current.parts, stored, strict=True) if found is None]
        enabled = self.is_real if suppress_errors is None else suppress_errors
        options = suppression_options(enabled, experiment.device)
        if parts and self.is_real:
            samples += self._real_jobs().run(current, parts, experiment, options)
        elif parts:
            for part in parts:  # a simulation that was cut short cost nothing
                part.attempts.clear()
            seconds_left(self.ledger, parts, self._budget)
            is_ours = self._backend is not self._given  # one that the user set up stays as it is
            streams = rng.spawn(len(current.parts))  # so that a part's shots ignore the others'
            for part, stream in zip(current.parts, streams, strict=True):
                if part.attempt is None:
                    circuits = [experiment.circuits[index] for index in part.circuits]
                    shots = simulate(
                        self._backend, circuits, part.shots, options, stream, choose_method=is_ours
                    )
                    part.attempts.append(Attempt(part.estimate, settled=True))
                    self.ledger.write(current)
                    self.ledger.write_samples(part.attempts[-1], shots)
                    samples += shots
        return np.vstack(samples)

    def _real_jobs(self) -> Jobs:
        from hamembed.hardware._jobs import Jobs
        from hamembed.hardware._service import Service

        if self._jobs is None:
            self._jobs = Jobs(Service(self._backend), self.ledger, self._budget or 0.0, self._mode)
        return self._jobs

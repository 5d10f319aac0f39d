"""What has been asked of a backend, what it cost, and what came back.

docs/file-formats.md describes the files.
"""

from __future__ import annotations

import logging
import os
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from hamembed._arrays import Bools, Floats, n_words, pack, unpack
from hamembed._checks import check_bitstrings, check_floats, check_integer, check_number, check_type
from hamembed.io._archive import Format, Tree
from hamembed.io._atomic import StrPath
from hamembed.io._quantum import _product_state, _words

_ROUND = Format("round", version=1)
_SAMPLES = Format("samples", version=1)
# Another processor rounds differently, and must still find the jobs of this one.
_SKETCH_TOLERANCE = 1e-8
_log = logging.getLogger("hamembed.hardware")


@dataclass
class Attempt:
    """One submission. It is on disk, with its tag, before anything is sent.

    `seconds` is the estimate until the charge is `settled`. The client's own retries can turn one
    submission into several jobs.
    """

    seconds: float
    tag: str = field(default_factory=lambda: f"hamembed-{secrets.token_hex(10)}")
    job_ids: list[str] = field(default_factory=list)
    session: str | None = None
    settled: bool = False
    failed: bool = False


@dataclass
class Part:
    """As much of a round as one job can take."""

    circuits: list[int]
    shots: int
    estimate: int
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def attempt(self) -> Attempt | None:
        """The submission that has not failed, if there is one."""
        return self.attempts[-1] if self.attempts and not self.attempts[-1].failed else None


@dataclass
class SessionUse:
    """A session, which is charged for all the time that it is active."""

    id: str
    seconds: float = 0.0
    closed: bool = False


@dataclass
class Round:
    """The sampling for one solve. `key` and `sketch` recognise that solve when it comes again."""

    key: str
    sketch: Floats
    basis: Floats | None
    references: Bools
    n_terms: int
    parts: list[Part]
    sessions: list[SessionUse] = field(default_factory=list)
    number: int = 0


class Ledger:
    """The rounds of one backend. Without a directory only their costs are kept, in memory."""

    def __init__(self, directory: StrPath | None, backend: str) -> None:
        self.directory = None if directory is None else Path(directory).expanduser().absolute()
        self._backend = backend
        self.rounds: list[Round] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Read the directory, and keep other threads and processes out of it meanwhile."""
        if self.directory is None:
            yield
            return
        import fcntl

        self.make_directory()
        with (self.directory / "lock").open("a") as lock:  # the lock ends with its process
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                _log.info("Waiting for another run that is using %s.", self.directory)
                fcntl.flock(lock, fcntl.LOCK_EX)
            self.read()
            yield

    def make_directory(self) -> Path | None:
        if self.directory is not None:
            if self.directory.exists() and not self.directory.is_dir():
                raise ValueError(f"directory must be a folder, but {self.directory} is a file.")
            self.directory.mkdir(parents=True, exist_ok=True)
        return self.directory

    def read(self) -> None:
        if self.directory is None:
            return
        rounds = []
        for path in self.directory.glob("round-*.npz"):
            if re.fullmatch(r"round-\d+", path.stem):  # and not a copy that a file manager made
                backend, found = _ROUND.read(path, lambda tree: (tree["backend"], _restore(tree)))
                if backend != self._backend:
                    raise ValueError(
                        f"{self.directory} holds the jobs of {backend}. Use that backend, or give "
                        f"{self._backend} a directory of its own."
                    )
                rounds.append(found)
        self.rounds = sorted(rounds, key=lambda found: found.number)

    def find(self, key: str, sketch: Floats) -> Round | None:
        for known in self.rounds if self.directory else []:
            if known.key == key and np.abs(known.sketch - sketch).max() <= _SKETCH_TOLERANCE:
                return known
        return None

    def add(self, new: Round) -> None:
        """Take in a round. It reaches the disk with its first attempt."""
        new.number = self.rounds[-1].number + 1 if self.rounds else 1
        self.rounds.append(new)

    def write(self, changed: Round) -> None:
        content = {"backend": self._backend} | asdict(changed)
        self._write(_ROUND, f"round-{changed.number:05}.npz", content)

    def attempts(self) -> Iterator[tuple[Round, Part, Attempt]]:
        return ((r, part, a) for r in self.rounds for part in r.parts for a in part.attempts)

    def spent(self) -> float:
        """Return the QPU seconds used, with an estimate for each job that is not yet charged."""
        by_session: dict[str | None, float] = defaultdict(float)
        for _, _, attempt in self.attempts():
            by_session[attempt.session] += attempt.seconds
        for session in (session for known in self.rounds for session in known.sessions):
            by_session[session.id] = max(by_session[session.id], session.seconds)
        return sum(by_session.values(), 0.0)

    def write_samples(self, attempt: Attempt, samples: list[Bools]) -> None:
        content = {"n_qubits": samples[0].shape[1], "words": [pack(bits) for bits in samples]}
        self._write(_SAMPLES, f"{attempt.tag}.npz", content)

    def read_samples(self, part: Part, n_qubits: int) -> list[Bools] | None:
        """Return every shot of each circuit of `part`, or None if they are not on disk."""
        if self.directory is None or part.attempt is None:
            return None
        path = self.directory / f"{part.attempt.tag}.npz"
        if not path.exists():
            return None

        def restore(tree: Tree) -> list[Bools]:
            if (tree["n_qubits"], len(tree["words"])) != (n_qubits, len(part.circuits)):
                raise ValueError("its samples do not fit their round")
            return [unpack(_words(words, n_words(n_qubits)), n_qubits) for words in tree["words"]]

        try:
            return _SAMPLES.read(path, restore)
        except ValueError as error:
            raise ValueError(f"{error} Without it, the job's result is fetched again.") from error

    def _write(self, kind: Format, name: str, content: Tree) -> None:
        if self.directory is not None:
            kind.write(self.directory / name, content)
            # The file's new name must outlast a power cut too, or a job could run unrecorded.
            descriptor = os.open(self.directory, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _restore(tree: Tree) -> Round:
    references = check_bitstrings(tree["references"])
    basis = tree["basis"]
    return Round(
        check_type("the key", tree["key"], str),
        check_floats("the sketch", tree["sketch"], ("count",)),
        None if basis is None else _product_state(basis, references.shape[1]).bloch,
        references,
        check_integer("the number of terms", tree["n_terms"], least=0),
        [_restore_part(part) for part in tree["parts"]],
        [
            SessionUse(str(use["id"]), check_number("a charge", use["seconds"]), use["closed"])
            for use in tree["sessions"]
        ],
        check_integer("the round's number", tree["number"]),
    )


def _restore_part(tree: Tree) -> Part:
    attempts = [Attempt(**attempt) for attempt in tree["attempts"]]
    for attempt in attempts:
        check_number("a charge", attempt.seconds)
        if not re.fullmatch(r"hamembed-[0-9a-f]+", attempt.tag):  # it names a file
            raise ValueError("a tag is not one of ours")
    return Part(
        [check_integer("a circuit's index", index, least=0) for index in tree["circuits"]],
        check_integer("the shots", tree["shots"]),
        check_integer("an estimate", tree["estimate"]),
        attempts,
    )

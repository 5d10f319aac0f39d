from collections.abc import Callable, Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from hamembed._support._arrays import Bools, Complexes, Floats, Words

__version__: str
MAX_QUBITS: int

@final
class Strings:
    def __new__(cls, n_qubits: int, words: Words) -> Self: ...
    def __len__(self) -> int: ...
    @property
    def n_qubits(self) -> int: ...
    def words(self) -> Words: ...
    def merge(self, coeffs: Floats) -> tuple[Strings, Floats, float]: ...

@final
class Closure:
    def __new__(cls, strings: Strings, reaches: Bools, max_terms: int) -> Self: ...
    @property
    def strings(self) -> Strings: ...
    def rotate_coeffs(self, coeffs: Floats, frames: Floats) -> Floats: ...
    def restore_moments(self, moments: Floats, frames: Floats) -> Floats: ...

@final
class Clifford:
    def __new__(cls, n_qubits: int, words: Words, negative: Bools) -> Self: ...
    @staticmethod
    def greedy(strings: Strings, coeffs: Floats) -> Clifford: ...
    @property
    def n_qubits(self) -> int: ...
    def tableau(self) -> tuple[int, Words, Bools]: ...
    def descend(self, strings: Strings, coeffs: Floats) -> Clifford | None: ...
    def conjugate(self, strings: Strings, is_forward: bool) -> tuple[Strings, Bools]: ...
    def moments(self, strings: Strings) -> Floats: ...
    def sample(self, bases: NDArray[np.uint8], seed: int) -> Bools: ...

@final
class Plan:
    def __new__(
        cls,
        generators: Strings,
        quarter_turns: NDArray[np.int8],
        readout: Strings,
        coeffs: Floats,
        instruction_set: str,
        samples: Floats | None = None,
        max_seconds: float = ...,
    ) -> Self: ...
    @property
    def row_seconds(self) -> float: ...
    @property
    def strings(self) -> Strings: ...
    def weighted_sum(self, angles: Floats, weights: Floats, n_threads: int) -> Floats: ...
    def expectation(
        self, angles: Floats, moments: Floats, slopes: Floats | None, n_threads: int
    ) -> Floats: ...

@final
class AffinePlan:
    def __new__(
        cls,
        terms: Plan,
        generators: Strings,
        quarter_turns: NDArray[np.int8],
        readout: Strings,
        coeffs: Floats,
        n_threads: int,
    ) -> Self: ...

@final
class AffineBatch:
    def __new__(cls, plan: AffinePlan) -> Self: ...
    @property
    def plan(self) -> AffinePlan: ...
    def load(self, weights: Floats, rows: Floats, may_round: bool, n_threads: int) -> None: ...
    def sums(self, factors: Floats, n_threads: int) -> list[Floats]: ...
    def values(self, bloch: Floats, has_slopes: bool, n_threads: int) -> Floats: ...
    def pull_back(self, factors: Floats, gradient: Floats, n_threads: int) -> None: ...

def adam_step(
    gradient: Floats,
    mean: Floats,
    mean_square: Floats,
    rates: Floats,
    constants: tuple[float, float, float],
    n_threads: int,
) -> Floats: ...
def with_noise(rows: Floats, scale: float, seed: int, n_threads: int) -> Floats: ...
def shared_work() -> tuple[int, int, float]: ...

@final
class Simulation:
    def __new__(
        cls,
        circuit: tuple[Strings, NDArray[np.int8], Sequence[tuple[int, Sequence[int], Floats]]],
        observables: tuple[Strings, Floats, NDArray[np.uintp], int],
        start: Floats | Sequence[Complexes],
        is_start_fixed: bool,
        samples: Floats | None,
        pilots: Floats,
        tolerance: float,
        n_rows: int,
        method: str | None,
        instruction_set: str,
        n_threads: int,
    ) -> Self: ...
    @property
    def methods(self) -> list[tuple[str, int]]: ...
    @property
    def n_bytes(self) -> int: ...
    @property
    def compile_seconds(self) -> float: ...
    @property
    def row_seconds(self) -> float: ...
    def run(
        self,
        angles: Floats,
        start: Floats | Sequence[Complexes] | None,
        slopes: Floats | None,
        n_threads: int,
    ) -> tuple[Floats, Floats]: ...

def adjoint_images(
    circuit: tuple[Strings, NDArray[np.int8], Sequence[tuple[int, Sequence[int], Floats]]],
    angles: Floats,
    strings: Strings,
    limits: tuple[int, int],
    n_threads: int,
) -> list[tuple[Strings, Floats, bool]]: ...
def propagate_row(
    generators: Strings,
    turns: tuple[NDArray[np.int8], Floats],
    readout: Strings,
    coeffs: Floats,
    truncation: tuple[float, int | None, int | None, int],
    n_threads: int,
) -> tuple[Strings, Floats, float, float]: ...

@final
class Mpo:
    def __new__(cls, strings: Strings) -> Self: ...
    def sizes(self) -> list[tuple[int, int]]: ...
    def moments(self, tensors: Sequence[Complexes], n_threads: int) -> Floats: ...
    def mean_square(self, coeffs: Floats, tensors: Sequence[Complexes]) -> float: ...
    def dmrg(
        self,
        coeffs: Floats,
        start: Sequence[Complexes],
        n_states: int,
        settings: tuple[int, float, int, int, int, int],
        n_threads: int,
        advance: Callable[[int], object] | None = None,
    ) -> list[tuple[float, list[Complexes]]]: ...

def imaginary_time(
    strings: Strings,
    coeffs: Floats,
    start: Sequence[Complexes] | None,
    truncation: tuple[int, float],
    settings: tuple[float, float, int, int, int],
    advance: Callable[[int], object] | None = None,
) -> tuple[float, list[Complexes]]: ...
def compress_mps(
    tensors: Sequence[Complexes], max_bond: int
) -> tuple[list[Complexes], list[list[float]]]: ...
def vector_to_mps(
    n_qubits: int, bitstrings: Words | None, amplitudes: Complexes, max_bond: int
) -> list[Complexes]: ...
def sample_mps(
    tensors: Sequence[Complexes], bases: NDArray[np.uint8], bras: Complexes, seed: int
) -> Bools: ...
def sample_vector(
    bitstrings: Words | None,
    amplitudes: Complexes,
    bases: NDArray[np.uint8],
    bras: Complexes,
    seed: int,
) -> Bools: ...
def instruction_sets() -> list[str]: ...
def lowest_eigenpairs(
    strings: Strings,
    coeffs: Floats,
    bitstrings: Words | None,
    count: int,
    starts: list[Complexes],
    tolerance: float,
    n_threads: int,
) -> list[tuple[float, Complexes, float, bool]]: ...
def diagonal(strings: Strings, coeffs: Floats, bitstrings: Words, n_threads: int) -> Floats: ...
def vector_moments(
    strings: Strings, bitstrings: Words | None, amplitudes: Complexes, n_threads: int
) -> Floats: ...
def vector_mean_square(
    strings: Strings,
    coeffs: Floats,
    shift: float,
    bitstrings: Words | None,
    amplitudes: Complexes,
    n_threads: int,
) -> float: ...
def components(
    strings: Strings, coeffs: Floats, bitstrings: Words, least: float, n_threads: int
) -> NDArray[np.uint32]: ...
def anneal(
    strings: Strings,
    coeffs: Floats,
    count: int,
    seed: int,
    n_threads: int,
    n_ones: int | None = None,
) -> Words: ...
def apply_and_truncate(
    strings: Strings,
    coeffs: Floats,
    constant: float,
    vector: tuple[Words, Complexes],
    keep: int,
    n_threads: int,
    n_ones: int | None = None,
) -> tuple[Words, Complexes]: ...
def product_moments(strings: Strings, bloch: Floats) -> Floats: ...
def mean_field(
    strings: Strings,
    coeffs: Floats,
    starts: Floats,
    tolerance: float,
    max_sweeps: int,
    n_threads: int,
) -> tuple[float, Floats]: ...

@final
class Noise:
    def __new__(
        cls,
        probabilities: Floats,
        choices: NDArray[np.int32],
        channels: Sequence[Complexes],
        is_joint: bool,
    ) -> Self: ...

def sample_circuit(
    generators: Strings,
    errors: Sequence[tuple[int, Sequence[int], Noise]],
    measured: Sequence[int],
    misreadings: Floats,
    angles: Floats,
    seeds: Words,
    bits: NDArray[np.bool_],
    method: str | None,
    instruction_set: str,
    n_threads: int,
) -> list[str]: ...

"""Encode the columns of a DataFrame as an array of numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hamembed.learning._column_kinds import (
    holds_numbers,
    level_keys,
    to_numbers,
    why_unreadable,
)

if TYPE_CHECKING:
    import pandas as pd

_MAX_LEVELS = 50
_ROWS_PER_RARE_LEVEL = 30
_MAX_INDICATOR_CELLS = 1 << 29  # 4 GiB, from a table that may take a fiftieth of that


@dataclass(frozen=True)
class Number:
    name: str
    median: float


@dataclass(frozen=True)
class Category:
    """One indicator per group of levels, and none for `base`. The level "" is a missing value."""

    name: str
    groups: tuple[tuple[str, ...], ...]
    base: str | None = None


@dataclass(frozen=True)
class Unused:
    name: str
    reason: str


_Column = Number | Category | Unused


@dataclass(frozen=True)
class ColumnEncoder:
    """How each column of a DataFrame becomes zero or more columns of numbers.

    Numbers and booleans pass unchanged, with the median for a missing value. Categories become
    indicators. Dates, free text, text ids and empty columns are left out. Numeric ids and
    constants stay: `useless_columns` finds those.
    """

    columns: tuple[_Column, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> ColumnEncoder:
        """Learn the encoding of `frame`, which must have a usable column."""
        if frame.empty:
            raise ValueError(f"Expected at least one row and one column, got shape {frame.shape}.")
        encoder = cls(tuple(_fit_column(str(name), column) for name, column in frame.items()))
        if not encoder.sources:
            reasons = "; ".join(f"{name!r}: {why}" for name, why in encoder.left_out.items())
            raise ValueError(f"No column is left to learn from ({reasons}).")
        return encoder

    def transform(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """Return the array `(rows, features)` for `frame`, whose columns are taken by position."""
        if frame.shape[1] != len(self.columns):
            raise ValueError(f"Expected {len(self.columns)} columns, got {frame.shape[1]}.")
        self.check_size(len(frame))
        encoded = np.empty((len(frame), len(self.sources)))
        outputs = iter(encoded.T)
        for column, (_, cells) in zip(self.columns, frame.items(), strict=True):
            if isinstance(column, Number):
                values = _finite_numbers(column.name, cells)
                next(outputs)[:] = np.where(np.isnan(values), column.median, values)
            elif isinstance(column, Category):
                keys = level_keys(cells)
                for group in column.groups:
                    next(outputs)[:] = keys.isin(group)
        return encoded

    def check_size(self, n_rows: int) -> None:
        """Refuse so many rows that their indicators would fill the memory."""
        if n_rows * (n_indicators := int(self.is_indicator.sum())) > _MAX_INDICATOR_CELLS:
            raise MemoryError(
                f"The categories make {n_indicators:,} indicators for each of {n_rows:,} rows, "
                f"which passes the limit of {_MAX_INDICATOR_CELLS:,} in all. Take fewer rows at a "
                "time, or fewer categorical columns."
            )

    def unseen_levels(self, frame: pd.DataFrame) -> dict[str, list[str]]:
        """Return the levels that training did not see, for each column of `frame` that has any."""
        unseen = {}
        for column, (_, cells) in zip(self.columns, frame.items(), strict=True):
            if isinstance(column, Category):
                known = {"", column.base}.union(*column.groups)
                if levels := sorted(set(level_keys(cells)) - known):
                    unseen[column.name] = levels
        return unseen

    @property
    def feature_names(self) -> list[str]:
        """The name of each output: ``column`` or ``column=level``."""
        return [name for column in self.columns for name in _output_names(column)]

    @property
    def sources(self) -> list[int]:
        """The position of the input column behind each output."""
        return [index for index, column in enumerate(self.columns) for _ in _output_names(column)]

    @property
    def is_indicator(self) -> NDArray[np.bool_]:
        """Whether each output marks a level of a category."""
        return np.array([isinstance(self.columns[i], Category) for i in self.sources], dtype=bool)

    @property
    def categorical(self) -> list[str]:
        """The names of the input columns that are read as categories."""
        return [column.name for column in self.columns if isinstance(column, Category)]

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each input column that has no output."""
        return {c.name: c.reason for c in self.columns if isinstance(c, Unused)}

    def to_json(self) -> list[dict[str, Any]]:
        """Return one object per input column: its name, and a median, groups or a reason."""
        return [
            vars(column) | {"groups": [list(group) for group in column.groups]}
            if isinstance(column, Category)
            else dict(vars(column))
            for column in self.columns
        ]

    @classmethod
    def from_json(cls, obj: object) -> ColumnEncoder:
        """Rebuild an encoder from the result of `to_json`; anything else is a ValueError."""
        if not isinstance(obj, list):
            raise ValueError(f"Expected a list of column encodings, got {obj!r:.80}.")
        encoder = cls(tuple(map(_column_from_json, obj)))
        if not encoder.sources:
            raise ValueError("Expected the encoding of at least one column in use, got none.")
        return encoder


def _fit_column(name: str, cells: pd.Series) -> _Column:
    if reason := why_unreadable(name, cells):
        return Unused(name, reason)
    if holds_numbers(cells):
        return Number(name, float(np.nanmedian(_finite_numbers(name, cells))))
    counts = level_keys(cells).value_counts().to_dict()
    if len(counts) == 1:
        return Unused(name, "it is constant")
    levels = sorted(counts, key=lambda level: (-counts[level], level))
    least = min(5, 1 + len(cells) // _ROWS_PER_RARE_LEVEL)
    n_common = max(1, min(_MAX_LEVELS, sum(count >= least for count in counts.values())))
    common, rare = levels[:n_common], levels[n_common:]
    groups = [(level,) for level in sorted(common)] + ([tuple(sorted(rare))] if rare else [])
    if len(groups) == 2:  # one indicator says it all, and an unseen level joins the commoner
        groups.remove((levels[0],))
        return Category(name, tuple(groups), base=levels[0])
    return Category(name, tuple(groups))


def _finite_numbers(name: str, cells: pd.Series) -> NDArray[np.float64]:
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} must hold real numbers.")
    values, words = to_numbers(cells)
    if words:
        raise ValueError(
            f"Column {name!r} must hold numbers, got {words[0][:60]!r}. "
            "Correct it or mark it as missing."
        )
    if np.isinf(values).any():
        raise ValueError(
            f"Column {name!r} must hold finite numbers, got {values[np.isinf(values)][0]} "
            "(infinity). Correct it or mark it as missing."
        )
    return values


def _output_names(column: _Column) -> list[str]:
    if isinstance(column, Category):
        levels = ("(rare)" if len(group) > 1 else group[0] for group in column.groups)
        return [f"{column.name}={level or '(missing)'}" for level in levels]
    return [column.name] if isinstance(column, Number) else []


def _column_from_json(obj: object) -> _Column:
    match obj:
        case {"name": str(name), "median": float(median), **rest} if not rest:
            if math.isfinite(median):
                return Number(name, median)
        case {"name": str(name), "reason": str(reason), **rest} if not rest:
            return Unused(name, reason)
        case {"name": str(name), "groups": list(groups), **rest} if groups:
            base = rest.pop("base", None)
            if (
                not rest
                and isinstance(base, str | None)
                and all(isinstance(group, list) and group for group in groups)
            ):
                levels = [level for group in groups for level in group]
                if len({level for level in levels if isinstance(level, str)}) == len(levels):
                    return Category(name, tuple(map(tuple, groups)), base)
    raise ValueError(
        "Expected a column's name with a finite median, distinct groups of levels or a reason, "
        f"got {obj!r:.80}."
    )

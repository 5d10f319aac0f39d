"""Give text cells their meaning: numbers, categories or missing values."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
# Among words these can be a category of their own.
MISSING_NUMBER = MISSING | {"none", "missing", "-", "--", "–", "—", "."}

_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = f"[{_SPACES}]?[$€£¥₹][{_SPACES}]?"
_GROUPING = f"{_SPACES}'’"
_PLAIN = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
# The plain numbers that can also be read with a decimal comma.
_PLAIN_EITHER_WAY = r"[-+]?([0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})([eE][-+]?[0-9]+)?"


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}([{thousands}{_GROUPING}][0-9]{{3}})+"
    digits = f"(([0-9]+|{grouped})([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    start = f"([-+−]?({_CURRENCY})?|{_CURRENCY}[-−])"
    unit = f"[{_SPACES}]?%|{_CURRENCY}"
    amount = f"({_CURRENCY})?{digits}({unit})?"
    # The last two are how accounts write a negative number.
    return rf"{start}{digits}([eE][-+−]?[0-9]+|{unit})?|({_CURRENCY})?\({amount}\)|{amount}-"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_DECORATION = re.compile(f"[{_GROUPING}$€£¥₹]")


def fold(text: str) -> str:
    """Return text without its letter case, its spacing or its choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_number(cell: str) -> bool:
    """Say whether a cell is a number with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Say whether a cell is neither a number nor a mark for a missing one."""
    return cell.lower() not in MISSING_NUMBER and not is_number(cell)


def parse_columns(frame: pd.DataFrame, *, text: Collection[str] = ()) -> pd.DataFrame:
    """Return `frame` with each column of text cells as float64 or as a category.

    Columns named in `text` are categories whatever they hold. Typed columns pass unchanged.
    """
    import pandas as pd

    columns, numeric = {}, {}
    for name, cells in frame.items():
        columns[name] = cells
        if not isinstance(cells.dtype, pd.StringDtype):
            continue
        cells = cells.fillna("")  # noqa: PLW2901
        column = _Distinct(name, cells)
        if name not in text and column.is_numeric():
            numeric[name] = column
        elif name not in text and set(column.lowered) == {"true", "false"} & set(column.lowered):
            columns[name] = cells.str.lower().map({"true": 1.0, "false": 0.0}).astype("float64")
        else:
            columns[name] = cells.mask(cells.str.lower().isin(MISSING)).astype("category")
    marks = {column.decimal_mark() for column in numeric.values()} - {None}
    usual = next(iter(marks)) if len(marks) == 1 else None
    for name, column in numeric.items():
        columns[name] = column.numbers(usual, comma_separated=frame.attrs.get("separator") == ",")
    return pd.DataFrame(columns, index=frame.index)


class _Distinct:
    """The distinct values of a column that are not missing, each with its first line."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name, self.cells = name, cells
        values = cells.drop_duplicates()
        lowered = values.str.lower()
        present = ~lowered.isin(MISSING_NUMBER)
        self.values, self.lowered = values[present], lowered[present]
        plain = self._match(_PLAIN)
        self.is_plain = bool(plain.all())
        if self.is_plain:  # the full patterns cost milliseconds a column just to compile
            self.fits = {".": plain, ",": self._match(_PLAIN_EITHER_WAY)}
        else:
            self.fits = {mark: self._match(pattern) for mark, pattern in _NUMBER.items()}

    def _match(self, pattern: str) -> NDArray[np.bool_]:
        return np.asarray(self.values.str.fullmatch(f"(?:{pattern})"), dtype=bool)

    def is_numeric(self) -> bool:
        """Tell numbers from categories, and refuse numbers with a few words among them."""
        numeric = self.fits["."] | self.fits[","]
        if numeric.all():
            return True
        words, numbers = self.values[~numeric], self.values[numeric]
        n_words, n_numbers = self.cells.isin(words).sum(), self.cells.isin(numbers).sum()
        few_words = n_words < n_numbers and n_words <= max(2, n_numbers / 20)
        # A short scale with an open end, such as 1, 2, 3+, is a set of categories.
        scale = len(numbers) <= 12 and n_words > 2 * len(words) and words.str.contains(r"\d").all()
        if (few_words and not scale) or (len(numbers) > 12 and len(words) <= 5):
            self._refuse(words, "is not a number, unlike the rest", "Correct it or empty the cell")
        return False

    def decimal_mark(self) -> str | None:
        """Return the decimal mark that the values prove, if they prove one."""
        points, commas = self.values[~self.fits[","]], self.values[~self.fits["."]]
        if len(points) and len(commas):
            rare, usual = sorted((points, commas), key=len)
            problem = f"has another decimal mark than {usual.iloc[0]!r} on line {usual.index[0]}"
            self._refuse(rare, problem, "Use one mark throughout")
        return "." if len(points) else "," if len(commas) else None

    def numbers(self, usual_mark: str | None, *, comma_separated: bool) -> pd.Series:
        """Return the exact values, taking the decimal mark from other columns if need be."""
        import pandas as pd

        mark = self.decimal_mark() or usual_mark
        if mark is None:
            unsure = self.values[self.values.str.contains("," if comma_separated else "[.,]")]
            if len(unsure):
                whole, fraction = re.sub("[.,]", "", unsure.iloc[0]), unsure.iloc[0] + "0"
                problem = "is ambiguous: its mark may separate thousands or decimals"
                self._refuse(unsure, problem, f"Write it as {whole} or as {fraction}")
            mark = "."
        if mark == "." and self.is_plain:
            parsed = self.values.to_numpy(dtype=object).astype(np.float64)
        else:
            parsed = np.array([_to_float(value, mark) for value in self.values], dtype=np.float64)
        if np.isinf(parsed).any():
            self._refuse(self.values[np.isinf(parsed)], "is too large", "Correct it")
        # A missing value has position −1, which picks the NaN at the end.
        positions = pd.Index(self.values).get_indexer(self.cells)
        return pd.Series(np.append(parsed, np.nan)[positions], index=self.cells.index)

    def _refuse(self, values: pd.Series, problem: str, fix: str) -> NoReturn:
        raise ValueError(
            f"Line {values.index[0]}, column {self.name!r}: {values.iloc[0][:60]!r} {problem}. "
            f"{fix}, or leave the column out with --drop when fitting."
        )


def _to_float(cell: str, mark: str) -> float:
    cell = _DECORATION.sub("", cell).replace("," if mark == "." else ".", "")
    if cell.endswith((")", "-")):
        cell = "-" + cell.strip("()-")
    return float(cell.replace(",", ".").replace("−", "-").replace("%", "e-2"))


def read_number(cell: str, marks: str) -> float:
    """Return the value of a cell, or NaN, without regard to any other cell.

    Where a point or a comma could be read either way, it is a decimal mark if it is in `marks`.
    """
    fitting = [mark for mark, pattern in _NUMBER.items() if re.fullmatch(pattern, cell)]
    if not fitting:
        return {"true": 1.0, "false": 0.0}.get(cell.lower(), np.nan)
    likely = [mark for mark in fitting if mark in marks]
    return _to_float(cell, ([mark for mark in likely if mark in cell] or likely or fitting)[0])

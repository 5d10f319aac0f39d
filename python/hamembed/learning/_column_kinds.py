"""Recognise what a column of a DataFrame holds, and whether a model can learn from it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hamembed.io._table_values import MISSING, fold

if TYPE_CHECKING:
    import pandas as pd

_TRUTH = {"true": 1.0, "false": 0.0}

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_TIME = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s?([ap]\.?m\.?)?\s?(z|utc|gmt)?([-+]\d\d:?(\d\d)?)?"
_DATE_SPELLINGS = (
    r"\d{4}[-/.] ?\d{1,2}[-/.] ?\d{1,2}\.?",
    r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(\d{4}|\d\d)",
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])|\d{1,2}/(19|20)\d\d",
    r"\d{4}年\d{1,2}月\d{1,2}日",
    rf"{_DAY}[-/ ]?{_MONTH}([-/, ]*\d{{2,4}})?",
    rf"{_DAY} (de )?[^\W\d]{{3,10}}\.? (de )?(19|20)\d\d",
    rf"{_MONTH}[-/ ]({_DAY}[-/, ]+)?\d{{1,4}}",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}",
)
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DATE = re.compile(rf"({_WEEKDAY})?({'|'.join(_DATE_SPELLINGS)})([t, ]+{_TIME})?|{_TIME}")
_DATE_TYPES = frozenset({"datetime64", "datetime", "date", "time", "period"})
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_DATE_NAME = re.compile(r"(.* )?(?<!to )(date|dob)|date .*")
_SPREADSHEET_DAYS = (10_000, 60_000)  # 1927 to 2064, counted from 1900
_WITH_UNIT = re.compile(r"[<>~≤≥]? ?[-+]?\d[\d.,]* ?[^\d\s]{0,8}")

_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid|identifier)( (no|nr|num|number|code))?|id .*"
    r"|index|idx|row|rownames|key|no|nr|serial|unnamed 0"
    r"|(sample|serial|row|record|case|patient|subject|customer|user|passenger|account|order|ticket"
    r"|invoice|employee|student|phone) ?(id|no|nr|num|number|code|code number)"
)
_REMARK_NAME = re.compile(r"(.* )?(comment|note|remark|description)s?")


def level_key(value: object) -> str:
    """Return a cell's text without letter case or spacing, and "" if it is missing."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)  # pandas turns integer codes into floats when one is missing
    key = fold(str(value))
    return "" if key in MISSING else key


def level_keys(column: pd.Series) -> pd.Series:
    """Return the `level_key` of every cell."""
    import pandas as pd

    try:
        codes, values = pd.factorize(column)
    except TypeError:  # cells that hold lists or other things without a hash
        codes, values = pd.factorize(column.map(str, na_action="ignore"))
    keys = np.array([*map(level_key, values), ""], dtype=object)
    return pd.Series(keys[codes], dtype=object)


def to_numbers(column: pd.Series) -> tuple[NDArray[np.float64], list[str]]:
    """Return a column's values, NaN where there is none, and the cells that are not numbers."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan), []
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan), []
    values, words = np.full(len(column), np.nan), []
    for row, (cell, key) in enumerate(zip(column, level_keys(column), strict=True)):
        try:
            if key:  # the cell itself is parsed, since its key would turn 10² into 102
                values[row] = _TRUTH[key] if key in _TRUTH else float(str(cell).replace("_", " "))
        except ValueError:
            words.append(str(cell))
    return values, words


def holds_numbers(column: pd.Series) -> bool:
    """Say whether a column is numeric, even if stored as text or spoilt by a few words."""
    if column.dtype.name == "category":
        return False
    if column.dtype.kind in "biufcm":
        return True
    values, words = to_numbers(column)
    numbers = values[~np.isnan(values)]
    return not words or (len(np.unique(numbers)) > 12 and len(set(words)) <= 5)


def why_unreadable(name: str, column: pd.Series) -> str | None:
    """Return why a column has no encoding as numbers, or None if it has one."""
    from pandas.api.types import infer_dtype

    if column.isna().all():
        return "it is empty"
    if column.dtype.kind in "biufcm":
        return None
    if infer_dtype(column) in _DATE_TYPES:
        return "it holds dates or times"
    keys = level_keys(column)
    counts = keys[keys != ""].value_counts()
    if counts.empty:
        return "it is empty"
    if np.mean([bool(_DATE.fullmatch(key)) for key in counts.index[:200]]) >= 0.8:
        return "it holds dates or times"
    return None if holds_numbers(column) else _why_not_categories(name, counts, len(column))


def _why_not_categories(name: str, counts: pd.Series, n_rows: int) -> str | None:
    n_levels, n_filled = len(counts), counts.sum()
    wordy = np.mean([len(key.split()) for key in counts.index[:200]]) >= 4
    sparse = 2 * n_filled < n_rows
    if _REMARK_NAME.fullmatch(_words(name)) and (wordy or sparse):
        return "it is free text"
    if wordy and n_levels > 5 and (sparse or n_levels > n_filled / 5):
        return "it is free text"
    if n_levels == n_filled >= 8 or n_levels > max(20, n_filled / 2):
        if all(_WITH_UNIT.fullmatch(key) for key in counts.index[:200]):
            example = max(counts.index[:200], key=len)
            return f"it mixes numbers with text, as in {example!r}; keep only the numbers"
        return "it is an id or free text: few of its values repeat"
    if _ID_NAME.fullmatch(_words(name)) and n_levels > max(10, n_filled / 5):
        return "it is an id"
    return None


def useless_columns(frame: pd.DataFrame) -> dict[str, str]:
    """Map each id, constant, date, free-text or empty column to the reason for leaving it out.

    A reason completes the sentence "Left out because ...".
    """
    reasons, counters = {}, {}
    for position, (label, column) in enumerate(frame.items()):
        name = str(label)
        if reason := why_unreadable(name, column):
            reasons[name] = reason
        elif not holds_numbers(column):
            if level_keys(column).nunique() == 1:
                reasons[name] = "it is constant"
        else:
            values = to_numbers(column)[0]
            values = values[np.isfinite(values)]
            if len(values) and values.min() == values.max():
                reasons[name] = "it is constant"
            elif len(values) >= 5 and not (values % 1).any():
                if reason := _why_labelled_code(name, values):
                    reasons[name] = reason
                elif reason := _why_unlabelled_code(name, values, frame if position == 0 else None):
                    counters[name] = reason
    # Where only the values suggest an id, several such columns or a lone one are measurements.
    if len(counters) == 1 and len(reasons) + 1 < frame.shape[1]:
        reasons |= counters
    return {name: reasons[name] for name in map(str, frame.columns) if name in reasons}


def _why_labelled_code(name: str, values: NDArray[np.float64]) -> str | None:
    distinct = np.unique(values)
    if _ID_NAME.fullmatch(_words(name)) and len(distinct) > max(4, len(values) / 5):
        return "it is an id"
    first, last = _SPREADSHEET_DAYS
    if _DATE_NAME.fullmatch(_words(name)) and first <= distinct[0] and distinct[-1] <= last:
        return "it holds dates or times"
    if all(_COMPACT_DATE.fullmatch(f"{value:.0f}") for value in distinct):
        return "it holds dates or times"
    return None


def _why_unlabelled_code(
    name: str, values: NDArray[np.float64], heads: pd.DataFrame | None
) -> str | None:
    """Recognise an id by its values; `heads` is the frame if this is its first column."""
    n_distinct, steps = len(np.unique(values)), np.diff(values)
    nameless = heads is not None and name.isdecimal()
    if n_distinct == len(values) >= 10:
        counts_up = np.mean(steps == 1) >= 0.8 and (heads is not None or values[0] in (0, 1))
        shuffled = len(values) >= 20 and np.ptp(values) < len(values) and values.min() in (0, 1)
        if counts_up or (shuffled and nameless):
            return "it counts the rows"
    if heads is None or not nameless or len(values) < 20:
        return None
    long_codes = values.min() >= 1e4 and np.median(values) >= 1e5
    unrounded = np.mean(values % 10 == 0) < 0.3
    others = heads.iloc[:, 1:].select_dtypes("number").abs().max()
    if long_codes and unrounded and n_distinct >= 0.85 * len(values) and not (others >= 1e4).any():
        return "it looks like an id: long whole numbers that hardly repeat"
    return None


def _words(name: str) -> str:
    """Split a name such as ``PassengerId`` or ``sample_no`` into lower-case words."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).casefold()

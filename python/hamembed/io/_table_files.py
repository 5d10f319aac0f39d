"""Turn a file into a grid of text cells, or a Parquet file into a frame."""

from __future__ import annotations

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 256 * 2**20
MAX_CELLS = 60_000_000
MAX_COLUMNS = 20_000

_SAMPLE_LINES = 200
_SAVE_AS = "Save the table as CSV UTF-8, xlsx or Parquet."
_SPLIT_AT_DECIMAL_COMMAS = re.compile(r"\d *[;\t] *[-+]?\d")


@dataclass(frozen=True)
class Grid:
    """Text cells indexed by line number, with the number of fields that each line really has."""

    cells: pd.DataFrame
    n_fields: pd.Series
    separator: str
    notes: tuple[str, ...] = ()


def read_bytes(path: Path) -> bytes:
    """Return the content of a file or pipe that is within the size limit."""
    with path.open("rb") as file:
        _check_limit(path.stat().st_size, MAX_BYTES, "bytes")
        data = file.read(MAX_BYTES + 1)
    _check_limit(len(data), MAX_BYTES, "bytes")
    return data


def read_parquet(data: bytes) -> pd.DataFrame:
    """Return a Parquet table with its own types, indexed by row number from 1."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged or cut short ({error}).") from error
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    frame.index += 1
    return frame


def read_xlsx(data: bytes) -> Grid:
    """Return the first sheet of a workbook that holds a table."""
    import pandas as pd

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        _check_limit(unpacked, MAX_BYTES, "bytes when unpacked")
        with warnings.catch_warnings():
            # openpyxl warns about styles and extensions, which have no bearing on the values.
            warnings.filterwarnings("ignore", module="openpyxl")
            with pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as book:
                name, sheet = _first_table(book)
                n_sheets = len(book.sheet_names)
    except (zipfile.BadZipFile, KeyError, OSError, ParseError) as error:
        raise ValueError(f"this is a damaged workbook or another zip file. {_SAVE_AS}") from error
    _check_shape(*sheet.shape)
    sheet.index += 1
    cells = sheet.map(_cell_text).astype("string")
    notes = (f"Read the sheet {name!r}, one of {n_sheets}.",) if n_sheets > 1 else ()
    return Grid(cells, pd.Series(cells.shape[1], index=cells.index), ",", notes)


def _first_table(book: pd.ExcelFile) -> tuple[str, pd.DataFrame]:
    """Return the first sheet of several rows and columns, or else the first with any cell."""
    import pandas as pd

    fallback = "", pd.DataFrame()
    for name in book.sheet_names:
        sheet = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
        if ((sheet != "").sum(axis=1) > 1).sum() > 1:
            return name, sheet
        if fallback[1].empty:
            fallback = name, sheet
    return fallback


def read_text(data: bytes, *, one_column: bool) -> Grid:
    """Return the cells of delimited text; `one_column` says that it may have no separator."""
    import pandas as pd

    text = _decode(data)
    separator = _separator(text, one_column=one_column)
    n_fields = pd.Series(_count_fields(text, separator), dtype="int64")
    if not n_fields.any():
        return Grid(pd.DataFrame(), n_fields[:0], separator)
    _check_shape(len(n_fields), n_fields.max())
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        header=None,
        names=range(n_fields.max()),
        dtype="string",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    cells.index = n_fields.index
    return Grid(cells, n_fields, separator)


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    # A stored 1.234 is certain, so spell it in a way that cannot be taken for a thousand.
    return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value))


def _decode(data: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not UTF-8 text (byte 0x{error.object[error.start]:02x}): the file "
            f"is binary, compressed or in another encoding. {_SAVE_AS}"
        ) from error
    if "\0" in text:
        raise ValueError(f"the file holds zero bytes, so it is binary or UTF-16. {_SAVE_AS}")
    return text.rstrip("\x1a")  # the end-of-file mark of DOS programs


def _separator(text: str, *, one_column: bool) -> str:
    """Return the separator that splits most of the first lines into equally many fields."""
    lines = (match[0] for match in re.finditer(r".*\S.*\n?", text[: 2**22]))
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    shares = {separator: _regularity(sample, separator) for separator in "\t;|,"}
    best = max(shares, key=shares.__getitem__)
    if one_column and sample and best not in sample[0]:
        return "\t"
    if shares[best] == 0:
        return " " if not one_column and _regularity(sample, " ") > 0.9 else "\t"
    return best


def _regularity(lines: list[str], separator: str) -> float:
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0.0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    share = max(widths.values(), default=0) / max(len(rows), 1)
    if separator == ",":
        torn = sum(any(map(_SPLIT_AT_DECIMAL_COMMAS.search, row)) for row in rows)
        if torn and torn >= len(rows) - 1:
            return share * 0.9
    return share


def _count_fields(text: str, separator: str) -> dict[int, int]:
    """Map the first line of each row to its number of fields, which pandas does not report."""
    # A last line of our own shows whether a quote is still open at the end of the file.
    lines = itertools.chain((match[0] for match in re.finditer(r".*\n|.+", text)), ["\n"])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    counts, line, row = {}, 1, []
    problem = "opens a quote that is never closed. Close it or remove it."
    try:
        for row in reader:
            counts[line] = len(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a huge cell, or {problem}") from error
    last, _ = counts.popitem()
    if row:
        raise ValueError(f"line {last} {problem}")
    return counts


def _check_shape(n_rows: int, n_columns: int) -> None:
    _check_limit(n_columns, MAX_COLUMNS, "columns")
    _check_limit(n_rows * n_columns, MAX_CELLS, "cells")


def _check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(
            f"the table has more than the limit of {limit:,} {unit}. Use a part of it, or load "
            "it yourself and call the estimator from Python."
        )

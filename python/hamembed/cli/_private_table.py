"""Read a private table by its schema: each cell on its own, and with no word of what it held."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hamembed.cli._messages import listing
from hamembed.cli._schema import Schema
from hamembed.cli._training_table import Layout
from hamembed.io._table_target import label_key
from hamembed.io._table_values import is_number, read_number
from hamembed.io._tables import find_column, read_table

if TYPE_CHECKING:
    import pandas as pd

# Unicode's own folding would also turn 10² into 102.
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


@dataclass(frozen=True)
class PrivateTable:
    """The rows, and the classifier's `classes`, `feature_bounds` and `categories`."""

    X: pd.DataFrame
    y: NDArray[Any]
    layout: Layout
    declarations: dict[str, Any]


def read_private_table(args: argparse.Namespace, schema: Schema) -> PrivateTable:
    """Read ``args.table``. The layout follows from its header and the schema alone."""
    table, has_header = _read(args, schema)
    left_out = {find_column(table, name): "it was dropped with --drop" for name in args.drop}
    left_out = {n: why for n, why in schema.left_out.items() if n in table.columns} | left_out
    kept = [name for name in table.columns if name not in left_out]
    asked = schema.target if args.target is None else args.target
    target = find_column(table, asked) if asked is not None else kept[-1] if kept else None
    if target is None or target not in kept or len(kept) < 2:
        raise ValueError("Expected a target and at least one other column that are not dropped.")
    layout = Layout(list(table.columns), target, has_header, left_out)

    categories = _by_column(table, schema.categories, layout)
    numeric = [name for name in layout.features if name not in categories]
    if isinstance(schema.bounds, dict):
        bounds = _by_column(table, schema.bounds, layout)
    else:
        bounds = dict.fromkeys(numeric, schema.bounds)
    if lacking := [name for name in numeric if name not in bounds]:
        raise ValueError(
            f"The schema gives no bounds or categories for {listing(map(repr, lacking))}. Reading "
            "them from the table would reveal its most unusual rows. Declare them, or --drop them."
        )

    X = table[layout.features].copy()
    for name in numeric:
        marks = schema.decimal or _decimal_marks(name, bounds[name], table.attrs["separator"])
        if X[name].dtype.kind not in "biuf":
            X[name] = _each(X[name], partial(_number, marks=marks)).astype(np.float64)
    known = {_label_key(str(label)): label for label in schema.classes}
    y = _each(table[target], lambda cell: known.get(_label_key(cell)))
    declarations = {"classes": schema.classes, "feature_bounds": bounds, "categories": categories}
    return PrivateTable(X, y, layout, declarations)


def _read(args: argparse.Namespace, schema: Schema) -> tuple[pd.DataFrame, bool]:
    """Let no row decide whether there is a header, and never take a row for one."""
    named = [name for name in (*schema.names, schema.target, args.target) if name is not None]
    has_header = args.header
    if has_header is None:
        has_header = not (named and all(name.isdecimal() for name in named))
    table = read_table(args.table, header=has_header)
    if has_header and args.header is None and any(map(is_number, set(table.columns) - set(named))):
        raise ValueError(
            f"The first line of {args.table} could be column names or a private row. "
            "Say which with --header or --no-header."
        )
    return table, bool(table.attrs["has_header"])


def _decimal_marks(name: str, bounds: list[float], separator: str) -> str:
    """Decide from public facts alone which marks in a cell such as 1,500 are decimal ones."""
    if max(map(abs, bounds)) < 1000:
        return ".,"  # no value within the bounds has thousands to separate
    if separator == ",":
        return "."
    raise ValueError(
        f"Under {name!r}, 1.500 or 1,500 may mean 1500 or 1.5, and a private fit cannot look at "
        'other cells to decide. Put decimal = "," or decimal = "." atop a --schema file.'
    )


def _by_column(table: pd.DataFrame, declared: dict[str, Any], layout: Layout) -> dict[str, Any]:
    found = {find_column(table, name): value for name, value in declared.items()}
    if len(found) < len(declared):
        raise ValueError("The schema declares one column twice, under different names.")
    if layout.target in found:
        raise ValueError(
            f"The schema declares {layout.target!r} as a feature, but it is the target. "
            'Name the column of labels with target = "..." or --target.'
        )
    return {name: value for name, value in found.items() if name not in layout.left_out}


def _each(cells: pd.Series, read: Callable[[str], object]) -> NDArray[Any]:
    codes, texts = cells.astype("string").fillna("").factorize()
    return np.asarray(np.array([read(text) for text in texts], dtype=object)[codes])


def _number(cell: str, marks: str) -> float:
    return read_number(cell.translate(_FULL_WIDTH), marks)


def _label_key(text: str) -> float | str:
    return label_key(text.strip())

"""Read a table to train on, and record its layout for predicting later."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hamembed.cli._messages import counted, listing, note
from hamembed.io._tables import read_table, split_target
from hamembed.learning._column_kinds import useless_columns

if TYPE_CHECKING:
    import pandas as pd

METADATA_KEY = "table"


@dataclass(frozen=True)
class Layout:
    """All of a table's `columns` in order, the `target` among them, and why some were left out."""

    columns: list[str]
    target: str
    has_header: bool
    left_out: dict[str, str]

    @property
    def inputs(self) -> list[str]:
        """The columns other than the target."""
        return [name for name in self.columns if name != self.target]

    @property
    def features(self) -> list[str]:
        """The columns that the classifier was given."""
        return [name for name in self.inputs if name not in self.left_out]

    @classmethod
    def from_json(cls, obj: object, features: list[str]) -> Layout | None:
        """Rebuild the layout of a classifier with these `features`, or None if `obj` is not it."""
        match obj:
            case {
                "columns": list(columns),
                "target": str(target),
                "has_header": bool(has_header),
                "left_out": dict(left_out),
            } if all(isinstance(text, str) for text in (*columns, *left_out.values())):
                layout = cls(columns, target, has_header, left_out)
                distinct = len(set(columns)) == len(columns)
                if distinct and target in columns and layout.features == features:
                    return layout
        return None


def read_training_table(args: argparse.Namespace) -> tuple[pd.DataFrame, NDArray[Any], Layout]:
    """Return the useful columns, the labels and the layout, and say what was decided."""
    table = read_table(args.table, header=args.header)
    X, labels, notes = split_target(table, args.target, args.drop)
    target, useless = str(labels.name), useless_columns(X)
    if len(useless) == X.shape[1]:
        reasons = listing(f"{name!r} ({reason})" for name, reason in useless.items())
        raise ValueError(f"No column is left to learn from: {reasons}.")
    dropped = [name for name in table.columns if name != target and name not in X.columns]
    left_out = dict.fromkeys(dropped, "it was dropped with --drop") | useless
    layout = Layout(list(table.columns), target, bool(table.attrs["has_header"]), left_out)

    y = labels.to_numpy()
    classes = np.unique(y)
    header = "a header" if layout.has_header else "no header"
    note(f"Read {counted(len(table), 'row')} of {table.shape[1]:,} columns, with {header}.")
    for sentence in notes:
        note(sentence)
    for reason in dict.fromkeys(useless.values()):
        names = listing(repr(name) for name in useless if useless[name] == reason)
        note(f"Left out {names}: {reason}.")
    note(
        f"Predicting column {target!r} ({len(classes):,} classes: {listing(classes)}) "
        f"from {counted(len(layout.features), 'column')}."
    )
    return X[layout.features], y, layout

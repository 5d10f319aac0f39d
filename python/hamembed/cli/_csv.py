"""Predictions as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence

from hamembed._arrays import Floats

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Numbers stay numbers.

    >>> as_text("=1+1"), as_text("-1"), as_text("cat")
    ("'=1+1", '-1', 'cat')
    """
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def format_predictions(
    classes: Sequence[object], labels: Sequence[object], probabilities: Floats
) -> str:
    """Return a header, then a line for each row: its label, and each class's probability."""
    cells = {label: as_text(str(label)) for label in classes}
    # A reader that splits at semicolons or tabs would find a formula in a bare "a;=b".
    splits = any(re.search(r"[;\t\r]", cell) for cell in cells.values())
    text = io.StringIO()
    writer = csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL
    )
    writer.writerow(["prediction", *(f"P({label})" for label in classes)])
    for label, row in zip(labels, probabilities, strict=True):
        writer.writerow([cells[label], *row.tolist()])
    return text.getvalue()

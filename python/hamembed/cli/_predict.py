"""``hamembed predict``: label the rows of a table with a saved model."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hamembed.cli._arguments import add_command, add_jobs, add_json, add_model, add_table
from hamembed.cli._messages import counted, note
from hamembed.cli._paths import check_writable

if TYPE_CHECKING:
    from hamembed.cli._arguments import Commands


def register(commands: Commands) -> None:
    """Add ``predict``."""
    parser = add_command(
        commands,
        "predict",
        summary="label the rows of a table",
        description="Write CSV: a header, then for each row of the table its predicted label and "
        "the probability of each class. Columns are matched by name, in any order; the target and "
        "other extra columns may be present.",
        examples=["wine.npz new.csv", "wine.npz new.xlsx --out predictions.csv"],
    )
    parser.set_defaults(run=_run)
    add_model(parser)
    add_table(parser)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write here, not to standard output"
    )
    add_jobs(parser)
    add_json(parser)


def _run(args: argparse.Namespace) -> None:
    if args.out is not None:
        check_writable("--out", args.out, others={"table": args.table, "model": args.model})

    from hamembed.cli._csv import format_predictions
    from hamembed.cli._saved_model import SavedModel
    from hamembed.io._atomic import replacing

    saved = SavedModel.load(args.model, n_jobs=args.jobs)
    X = saved.read_rows(args.table, header=args.header)
    labels, probabilities = saved.classifier.predict(X), saved.classifier.predict_proba(X)
    classes = saved.classifier.classes_.tolist()
    if args.json:
        report = {
            "classes": classes,
            "predictions": labels.tolist(),
            "probabilities": probabilities.tolist(),
        }
        text = json.dumps(report, allow_nan=False) + "\n"
    else:
        text = format_predictions(classes, labels.tolist(), probabilities)
    if args.out is None:
        sys.stdout.write(text)
    else:
        with replacing(args.out) as stream:
            stream.write(text.encode())
        note(f"Wrote {counted(len(labels), 'prediction')} to {args.out}.")

"""Loss tables: numbers or observables for each data set, or each record, and each hypothesis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hamembed.information._inputs import as_numbers, check_positive
from hamembed.information._learner import Learner
from hamembed.information._matrices import Matrices


def loss_table(name: str, loss: Any, keys: Sequence[object], n_outcomes: int) -> Matrices:
    """Return an array of shape ``(keys, outcomes, m, m)``, with ``m = 1`` for plain numbers."""
    if callable(loss):
        loss = [[loss(key, w) for w in range(n_outcomes)] for key in keys]
    table = as_numbers(name, loss)
    if table.ndim not in (2, 4) or table.shape[:2] != (len(keys), n_outcomes):
        raise ValueError(
            f"{name} must give a number or a matrix for each of {(len(keys), n_outcomes)} "
            f"inputs and outcomes, got shape {table.shape}."
        )
    if table.ndim == 4:
        return check_positive(name, table, "a loss observable")
    if np.iscomplexobj(table) or table.min() < 0:
        raise ValueError(f"{name} must be real and not negative, got {table.min():.3g}.")
    return table[..., None, None]


def residue_shares(learner: Learner, size: int) -> list[tuple[int, int]]:
    """Return where in the residue each record's observable acts: dimensions before, and its own.

    An observable of this `size` acts on the record's test system, and either on the whole residue
    or, as in Eq 22, on the record's own factor of it.
    """
    n_records = learner.n_records
    test = 1 if learner._record_tests is None else len(learner._record_tests[0])
    residue = learner._outputs.dimension // learner._test_dimension
    if size == test * residue:
        return [(1, residue)] * n_records
    share = size // test
    if learner._datasets is not None and size % test == 0 and share**n_records == residue:
        return [(share**record, share) for record in range(n_records)]
    raise ValueError(
        f"record_loss has matrices of dimension {size}, but a record's test system has dimension "
        f"{test} and the residue {residue}. They must act on the first and on the whole residue, "
        "or, if the learner sees the order of records, on that record's factor of it."
    )


def mean_over_records(learner: Learner, table: Matrices) -> Matrices:
    """Return the loss of each of the learner's rows, as the mean of its records' losses."""
    size, dimension = table.shape[-1], learner._outputs.dimension
    if size > 1:
        shares = residue_shares(learner, size)
    if size in (1, dimension) or learner._datasets is None:
        return np.tensordot(learner._counts / learner.n_records, table, 1)
    total = np.zeros(learner._outputs.residues.shape, table.dtype)
    for record, (before, share) in enumerate(shares):
        test = size // share
        head = test**record
        middle = learner._test_dimension // (head * test) * before
        tail = dimension // (head * middle * size)
        local = table.reshape(*table.shape[:2], test, share, test, share)
        identities = np.eye(head), np.eye(middle), np.eye(tail)
        padded = np.einsum("zwtbTB,hH,mM,lL->zwhtmblHTMBL", local, *identities)
        total += padded.reshape(len(table), *total.shape[1:])[learner._datasets[:, record]]
    return total / learner.n_records

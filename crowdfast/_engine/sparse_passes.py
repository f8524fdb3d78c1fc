"""The passes over collapsed cells, whose tables have two columns however many classes there are."""

from typing import NamedTuple

import numpy as np

from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_rows import SparseRows
from crowdfast._kernels import _sparse
from crowdfast._utils.arrays import Codes, Floats, Offsets


def count(
    rows: Rows, labels: Codes, table: Floats, prior: Floats, shares: bool = False
) -> tuple[float, Floats, Floats]:
    """Return the log-likelihood, and the posterior's sums by cell and by class.

    With `shares`, the table comes from `weights_table`, and vote shares take the posterior's place.
    """
    counts, totals = np.zeros(table.shape), np.zeros(len(prior))
    return _sparse.run(rows, labels, table, prior, shares, counts, totals, None), counts, totals


def infer(
    rows: Rows, labels: Codes, table: Floats, prior: Floats, shares: bool = False
) -> tuple[SparseRows, float]:
    """Return each task's posterior, or the prior where it has no votes; and the log-likelihood."""
    return _written(rows, labels, table, prior, shares)


class Election(NamedTuple):
    """Votes counted as if each task's commonest label were its class."""

    counts: Floats
    totals: Floats
    #: For each block, the distinct cell × classes + elected class of wrong votes, and their counts.
    keys: list[Offsets]
    mistakes: list[Offsets]
    #: How many tasks have neither votes nor gold.
    n_blank: int


def elect(rows: Rows, labels: Codes, table: Floats, n_classes: int) -> tuple[SparseRows, Election]:
    """Return each task's vote shares, and the counts."""
    counts, totals = np.zeros(table.shape), np.zeros(n_classes)
    elected, equal = np.empty(len(rows), np.int32), np.full(n_classes, 1 / n_classes)
    shares, _ = _written(rows, labels, table, equal, True, counts, totals, elected)
    keys = np.empty(len(rows.votes), np.int64)
    keys = keys[: _sparse.list_mistakes(rows, labels, elected, n_classes, keys)]
    keys, mistakes = np.unique(keys, return_counts=True)
    return shares, Election(counts, totals, [keys], [mistakes], len(rows) - round(totals.sum()))


def _written(
    rows: Rows,
    labels: Codes,
    table: Floats,
    prior: Floats,
    shares: bool,
    counts: Floats | None = None,
    totals: Floats | None = None,
    elected: Codes | None = None,
) -> tuple[SparseRows, float]:
    room = len(rows.votes) + (0 if rows.gold is None else len(rows))
    starts, scales = np.empty(len(rows) + 1, np.int64), np.empty(len(rows))
    classes, values = np.empty(room, np.int32), np.empty(room)
    out = starts, classes, values, scales
    log_likelihood = _sparse.run(rows, labels, table, prior, shares, counts, totals, out, elected)
    used = slice(starts[-1])
    return SparseRows(starts, classes[used], values[used], scales, prior), log_likelihood


def weights_table(n_cells: int, weights: Floats | float) -> Floats:
    """Return the table under which a pass adds up each task's votes, with these weights by cell."""
    table = np.zeros((n_cells, 2))
    table[:, 0] = weights
    return table

"""The passes over collapsed cells, whose tables have two columns however many classes there are."""

import numpy as np

from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_rows import SparseRows
from crowdfast._kernels import _sparse
from crowdfast._utils.arrays import Codes, Floats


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
    room = len(rows.votes) + (0 if rows.gold is None else len(rows))
    starts, scales = np.empty(len(rows) + 1, np.int64), np.empty(len(rows))
    classes, values = np.empty(room, np.int32), np.empty(room)
    out = starts, classes, values, scales
    log_likelihood = _sparse.run(rows, labels, table, prior, shares, None, None, out)
    used = slice(starts[-1])
    return SparseRows(starts, classes[used], values[used], scales, prior), log_likelihood


def weights_table(n_cells: int, weights: Floats | float) -> Floats:
    """Return the table under which a pass adds up each task's votes, with these weights by cell."""
    table = np.zeros((n_cells, 2))
    table[:, 0] = weights
    return table

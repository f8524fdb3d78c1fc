"""The pass for tasks without features, and the padding that every pass's tables need."""

import numpy as np

from crowdfast._engine.rows import Rows
from crowdfast._kernels import _rows, _table
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags, Floats

IMPOSSIBLE = -1e300  # the log-probability of a padding class
TIE = 1e-9  # probabilities this close differ only by the order of additions


def aligned(n_rows: int, width: int) -> Floats:
    """Return an unfilled table that starts on a cache line, so that few rows lie across two."""
    memory = np.empty(n_rows * width + 7)
    skip = _skip(memory)
    return memory[skip : skip + n_rows * width].reshape(n_rows, width)


def _skip(array: Floats) -> int:
    """Return how many entries come before the first cache line."""
    return int(-array.__array_interface__["data"][0] % 64 // 8)


def padded(table: Floats, fill: float = 0.0) -> Floats:
    """Return a table with a column a class, widened to 2, 4 or a multiple of 8 for kernels."""
    n_rows, n_classes = table.shape
    width = n_classes + -n_classes % (2 if n_classes <= 4 else 8)
    if width == n_classes and table.flags.c_contiguous and (width == 2 or not _skip(table)):
        return table
    return _copied(table, fill, aligned(n_rows, width))


def padded_prior(log_prior: Floats) -> Floats:
    """Widen the classes' log-probabilities like `padded`."""
    return padded(log_prior[None], IMPOSSIBLE)[0]


def unpadded(table: Floats, n_classes: int) -> Floats:
    """Undo `padded`."""
    if table.shape[-1] == n_classes or table.ndim != 2:
        return np.ascontiguousarray(table[..., :n_classes])
    return _copied(table, 0, np.empty((len(table), n_classes)))


def _copied(source: Floats, fill: float, target: Floats) -> Floats:
    """Copy columns, which NumPy does slowly where rows are short."""
    source = np.ascontiguousarray(source)
    threads.over(lambda at: _rows.copy_columns(source[at], fill, target[at]), *target.shape)
    return target


def count(
    rows: Rows, table: Floats, prior: Floats, shares: bool = False
) -> tuple[float, Floats, Floats]:
    """Return the log-likelihood, and the posterior's sums by cell and by class. All are padded.

    With `shares`, the table comes from `one_hot`, and vote shares take the posterior's place.
    """
    counts, totals = aligned(*table.shape), np.empty(len(prior))
    return best(_table).run(rows, table, prior, counts, totals, None, shares), counts, totals


def infer(rows: Rows, out: Floats, table: Floats, prior: Floats, shares: bool = False) -> float:
    """Write each task's posterior to `out`, and return the log-likelihood."""
    return best(_table).run(rows, table, prior, None, None, out, shares)


def elect(rows: Rows, out: Floats, table: Floats, zeros: Floats) -> tuple[Floats, Floats, int]:
    """Write each task's vote shares to `out`, and count as if its commonest label were its class.

    Return the counts by cell and by class, and how many tasks have neither votes nor gold.
    """
    counts, totals = aligned(*table.shape), np.empty(len(zeros))
    best(_table).run(rows, table, zeros, counts, totals, out, True, elect=True)
    return counts, totals, len(rows) - round(totals.sum())


def infer_shares(rows: Rows, out: Floats, prior: Floats, table: Floats, zeros: Floats) -> float:
    """Write each task's vote shares to `out`, or `prior` where it has neither votes nor gold."""
    infer(rows, out, table, zeros, shares=True)
    unknown = rows.offsets[1:] == rows.offsets[:-1]
    out[unknown if rows.gold is None else unknown & (rows.gold < 0)] = prior
    return 0.0


def one_hot(label: Codes, n_classes: int, weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """Return the padded table and prior under which a pass counts each task's labels."""
    prior = padded(np.zeros((1, n_classes)))[0]
    table = np.zeros((len(label), len(prior)))
    table[np.arange(len(label)), label] = weights
    return table, prior


def choose(posterior: Floats) -> tuple[Codes, Flags]:
    """Return each task's likeliest class, the first if several tie, and whether several do."""
    chosen, tied = np.empty(len(posterior), np.int32), np.empty(len(posterior), np.uint8)
    best(_table).choose(posterior, TIE, chosen, tied)
    return chosen, tied.view(np.bool_)

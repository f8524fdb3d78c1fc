"""Votes that are not independent: measure how far they go together, and merge those of a source."""
import numpy as np

from libc.stdint cimport int32_t, int64_t


def residual_products(
    rows,
    const int32_t[::1] worker,
    const int32_t[::1] label,
    const double[:, ::1] posterior,
    const double[:, ::1] expected,
    const double[::1] weight,
    const double[::1] spread,
):
    """Add up, over the pairs of votes on each row, the products of their residuals.

    For the class k, a vote's residual is weight × ([its label is k] − expected[its worker, k]).
    Classes count by their posterior, or all fully if that is None. Return the sum, its variance,
    the same sum for weight × spread, and that with each row's part times its number of votes.
    """
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] cells = rows.cells
    cdef const double[::1] repeats = rows.weights
    cdef Py_ssize_t i, k, j, vote, n, own, n_classes = expected.shape[1]
    cdef double[::1] memory = np.empty(n_classes), ones = np.ones(n_classes)
    cdef double* sums = &memory[0]
    cdef const double* share = &ones[0]
    cdef const double* usual
    cdef double w, times = 1, product, squares, scale, most, residual
    cdef double total = 0, variance = 0, largest = 0, crowding = 0
    cdef bint by_class = posterior is not None, weighted = repeats is not None
    if not (
        rows.n_cells == len(worker) == len(label)
        and len(expected) == len(weight) == len(spread)
        and (not by_class or (len(posterior), posterior.shape[1]) == (len(rows), n_classes))
    ):
        raise ValueError("the tables do not match the rows")
    with nogil:
        for i in range(offsets.shape[0] - 1):
            n = offsets[i + 1] - offsets[i]
            if n < 2:
                continue
            if by_class:
                share = &posterior[i, 0]
            if weighted:
                times = repeats[i]
            squares = scale = most = 0
            for k in range(n_classes):
                sums[k] = 0
            for vote in range(offsets[i], offsets[i + 1]):
                j, own = worker[cells[vote]], label[cells[vote]]
                w, usual = weight[j], &expected[j, 0]
                for k in range(n_classes):
                    residual = w * ((k == own) - usual[k])
                    sums[k] += residual
                    squares += share[k] * residual * residual
                w *= spread[j]
                most += 2 * scale * w
                scale += w
            product = -squares
            for k in range(n_classes):
                product += share[k] * sums[k] * sums[k]
            total += times * product
            variance += times * product * product
            largest += times * most
            crowding += times * most * n
    return total, variance, largest, crowding


def has_repeats(rows, const int32_t[::1] source, Py_ssize_t n_sources):
    """Return whether any row has two votes from one source. `source` is by cell."""
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] cells = rows.cells
    cdef int64_t[::1] last_row = np.full(n_sources, -1, np.int64)
    cdef Py_ssize_t i, vote
    cdef bint found = False
    if rows.n_cells != len(source):
        raise ValueError("the sources do not match the rows")
    with nogil:
        for i in range(offsets.shape[0] - 1):
            for vote in range(offsets[i], offsets[i + 1]):
                found |= last_row[source[cells[vote]]] == i
                last_row[source[cells[vote]]] = i
            if found:
                break
    return found


def merge(
    rows,
    const int32_t[::1] merged,
    const double[::1] say,
    const int32_t[::1] source,
    Py_ssize_t n_sources,
    int64_t[::1] new_offsets,
    int32_t[::1] new_cells,
):
    """Keep one vote from each source on a row: the label with most say, or all that tie.

    A vote in the cell c has say[c] > 0, and goes to the cell merged[c], of source[merged[c]].
    """
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] cells = rows.cells
    cdef double[::1] tally = np.zeros(len(source)), most = np.zeros(n_sources)
    cdef Py_ssize_t i, vote, cell, kept = 0
    if not (
        rows.n_cells == len(merged) == len(say)
        and len(new_offsets) == len(offsets)
        and len(new_cells) >= len(rows.votes)
    ):
        raise ValueError("the tables do not match the rows")
    with nogil:
        new_offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            if offsets[i + 1] - offsets[i] == 1:  # spares a lone vote the tables' cache misses
                new_cells[kept] = merged[cells[offsets[i]]]
                kept = new_offsets[i + 1] = kept + 1
                continue
            for vote in range(offsets[i], offsets[i + 1]):
                cell = merged[cells[vote]]
                tally[cell] += say[cells[vote]]
                most[source[cell]] = max(most[source[cell]], tally[cell])
            for vote in range(offsets[i], offsets[i + 1]):
                cell = merged[cells[vote]]
                new_cells[kept] = cell
                kept += tally[cell] > most[source[cell]] - 1e-9
                tally[cell] = 0
            for vote in range(new_offsets[i], kept):
                most[source[new_cells[vote]]] = 0
            new_offsets[i + 1] = kept

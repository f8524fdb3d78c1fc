"""The middle of a cluster sandwich: total each item's residuals by cluster, and square the totals.

`sums` has a row for each item. Its first entry gets the squares of the item's total weights. Then
come the squares of its total residuals or, if the row is wide enough, their products with every
item's.
"""
cimport cython
from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.vector cimport dot_of  # no-cython-lint: asks for the vector builds

import numpy as np


cdef struct Row:  # five int32 columns of a NumPy array
    int32_t left
    int32_t right
    float weight
    float residual
    int32_t other_key


cdef inline void square_row(double* sums, Py_ssize_t width, Row row) noexcept nogil:
    cdef double* left = sums + width * row.left
    cdef double* right = sums + width * row.right
    cdef double weight = <double>row.weight * row.weight
    cdef double square = <double>row.residual * row.residual
    left[0] += weight
    right[0] += weight
    if width == 2:
        left[1] += square
        right[1] += square
    else:
        left[1 + row.left] += square
        right[1 + row.right] += square
        left[1 + row.right] -= square
        right[1 + row.left] -= square


def square_rows(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const double[::1] weights,
    const double[::1] residuals,
    double[:, ::1] sums,
):
    """Add to `sums`, with each comparison as a cluster."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(left.shape[0]):
            square_row(
                &sums[0, 0], sums.shape[1], Row(left[i], right[i], weights[i], residuals[i], 0)
            )


def deal(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const double[::1] weights,
    const double[::1] residuals,
    const int32_t[::1] key,
    const int32_t[::1] other_key,
    int64_t[::1] starts,
    int32_t[:, ::1] rows,
):
    """Copy the comparisons to `rows` in order of key, and set the zeroed `starts` of the keys."""
    cdef Row* out = <Row*>&rows[0, 0]
    cdef Py_ssize_t i, before = 0
    with nogil:
        for i in range(key.shape[0]):
            starts[key[i] + 1] += 1
        for i in range(1, starts.shape[0]):
            starts[i], before = before, before + starts[i]
        for i in range(key.shape[0]):
            out[starts[key[i] + 1]] = Row(left[i], right[i], weights[i], residuals[i], other_key[i])
            starts[key[i] + 1] += 1


@cython.final
@cython.auto_pickle(False)
cdef class ClusterSquares:
    """Squares the clusters of rows that were dealt. It holds one cluster's totals at a time."""

    cdef double[::1] weights, residuals
    cdef int32_t[::1] met
    cdef Py_ssize_t n_items

    def __init__(self, Py_ssize_t n_items):
        self.weights, self.residuals = np.zeros((2, n_items))
        self.met, self.n_items = np.empty(n_items + 1, np.int32), n_items

    def add(self, const int32_t[:, ::1] rows, const int64_t[::1] starts, double[:, ::1] sums):
        """Add to `sums`, with each key as a cluster."""
        cdef const Row* first = <const Row*>&rows[0, 0]
        cdef Py_ssize_t k, width = sums.shape[1]
        with nogil:
            for k in range(starts.shape[0] - 1):
                self.square(first + starts[k], starts[k + 1] - starts[k], &sums[0, 0], width)

    def add_within(
        self,
        const int32_t[:, ::1] rows,
        const int64_t[::1] starts,
        Py_ssize_t n_other_keys,
        double[:, ::1] sums,
    ):
        """Add to `sums`, with each pair of a key and an other key as a cluster."""
        cdef const Row* row = <const Row*>&rows[0, 0]
        cdef int32_t[::1] sizes = np.zeros(n_other_keys, np.int32)
        cdef int32_t[::1] cursors = np.empty(n_other_keys, np.int32)
        cdef int32_t[:, ::1] spare = np.empty((np.diff(starts).max(), 5), np.int32)
        cdef Row* ordered = <Row*>&spare[0, 0]
        cdef Py_ssize_t i, k, other, size, taken
        with nogil:
            for k in range(starts.shape[0] - 1):
                for i in range(starts[k], starts[k + 1]):
                    sizes[row[i].other_key] += 1
                    cursors[row[i].other_key] = -1
                taken = 0
                for i in range(starts[k], starts[k + 1]):
                    other = row[i].other_key
                    size = sizes[other]
                    if size == 1:
                        square_row(&sums[0, 0], sums.shape[1], row[i])
                        sizes[other] = 0
                        continue
                    if cursors[other] < 0:
                        cursors[other], taken = taken, taken + size
                    ordered[cursors[other]] = row[i]
                    cursors[other] += 1
                i = 0
                while i < taken:
                    size, sizes[ordered[i].other_key] = sizes[ordered[i].other_key], 0
                    self.square(ordered + i, size, &sums[0, 0], sums.shape[1])
                    i += size

    cdef void square(
        self, const Row* rows, Py_ssize_t n, double* sums, Py_ssize_t width
    ) noexcept nogil:
        cdef double* weights = &self.weights[0]
        cdef double* residuals = &self.residuals[0]
        cdef int32_t* met = &self.met[0]
        cdef double* line
        cdef double total
        cdef Py_ssize_t i, k, item, n_met = 0, n_items = self.n_items
        if n == 1:
            square_row(sums, width, rows[0])
            return
        for i in range(n):
            residuals[rows[i].left] += rows[i].residual
            residuals[rows[i].right] -= rows[i].residual
            weights[rows[i].left] += rows[i].weight
            weights[rows[i].right] += rows[i].weight
        # An item's weight is cleared when it is first met, so that it is listed once.
        for i in range(min(2 * n, n_items)):
            item = i if n_items <= 2 * n else rows[i // 2].right if i & 1 else rows[i // 2].left
            total, weights[item], met[n_met] = weights[item], 0, item
            sums[width * item] += total * total
            n_met += total > 0
        for i in range(n_met):
            line, total = sums + width * met[i] + 1, residuals[met[i]]
            if width == 2:
                line[0] += total * total
            elif 8 * n_met > n_items:  # whole vectors are faster than picking
                for k in range(n_items):
                    line[k] += total * residuals[k]
            else:
                for k in range(n_met):
                    line[met[k]] += total * residuals[met[k]]
        for i in range(n):
            residuals[rows[i].left] = residuals[rows[i].right] = 0

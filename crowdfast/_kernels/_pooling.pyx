"""Each worker's profile: the crowd's confusion, with the odds of being right scaled for the worker.

    m[l, k] = crowd[l, k] × (odds if l = k, else 1) / (1 + crowd[k, k] × (odds − 1))
"""
import numpy as np

from libc.stdint cimport int32_t, int64_t


def expect(
    cells, const double[:, ::1] crowd, const double[::1] odds, double scale, double[:, ::1] out
):
    """Write `scale` times the profile's P(label | class) for each cell."""
    cdef const int64_t[::1] starts = cells.starts
    cdef const int32_t[::1] label = cells.label
    cdef Py_ssize_t j, k, cell, n_classes = cells.n_classes
    cdef double[::1] factor = np.empty(n_classes), right = np.diagonal(crowd).copy()
    if not (
        crowd.shape[0] == crowd.shape[1] == out.shape[1] == n_classes
        and len(odds) == cells.n_workers
        and len(out) == len(label)
    ):
        raise ValueError("the tables do not match the cells")
    with nogil:
        for j in range(odds.shape[0]):
            if starts[j] == starts[j + 1]:
                continue
            for k in range(n_classes):
                factor[k] = scale / (1 + right[k] * (odds[j] - 1))
            for cell in range(starts[j], starts[j + 1]):
                for k in range(n_classes):
                    out[cell, k] = crowd[label[cell], k] * factor[k]
                out[cell, label[cell]] *= odds[j]


def overdispersion(
    cells, const double[:, ::1] counts, const double[:, ::1] crowd, const double[::1] odds,
    double damping,
):
    """Compare the counts' squared distance from the profiles with what sampling alone would give.

    Return the excess, and what it would be if each worker gave one label for each class. A worker's
    n votes on a class are weighted by 1 / (n + damping)², so that busy workers do not decide alone.
    """
    cdef const int64_t[::1] starts = cells.starts
    cdef const int32_t[::1] label = cells.label
    cdef Py_ssize_t j, k, cell, n_classes = cells.n_classes
    cdef double[::1] right = np.diagonal(crowd).copy(), squared = np.square(crowd).sum(axis=0)
    cdef double[:, ::1] sums = np.empty((3, n_classes))
    cdef double count, n, norm, purity, weight, excess = 0, most = 0
    if not (
        crowd.shape[0] == crowd.shape[1] == counts.shape[1] == n_classes
        and len(odds) == cells.n_workers
        and len(counts) == len(label)
    ):
        raise ValueError("the tables do not match the cells")
    with nogil:
        for j in range(odds.shape[0]):
            for k in range(n_classes):
                sums[0, k] = sums[1, k] = sums[2, k] = 0
            for cell in range(starts[j], starts[j + 1]):
                for k in range(n_classes):
                    count = counts[cell, k]
                    sums[0, k] += count
                    sums[1, k] += count * count
                    sums[2, k] += count * crowd[label[cell], k]
                k = label[cell]
                sums[2, k] += counts[cell, k] * right[k] * (odds[j] - 1)
            for k in range(n_classes):
                n, norm = sums[0, k], 1 / (1 + right[k] * (odds[j] - 1))
                purity = (squared[k] + right[k] * right[k] * (odds[j] * odds[j] - 1)) * norm * norm
                weight = 1 / ((n + damping) * (n + damping))
                excess += weight * (
                    sums[1, k] - 2 * n * norm * sums[2, k] + n * n * purity - n * (1 - purity)
                )
                most += weight * n * max(n - 1, 0) * (1 - purity)
    return excess, most

"""From counts to the logs of confusion matrices."""
import numpy as np

from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.vector cimport dot_of, fast_log


cdef enum:
    BATCH = 1024  # entries that stay in cache between the steps


cdef struct Arrays:
    const double* counts
    const int64_t* starts
    const int32_t* workers
    const int32_t* labels
    const double* pseudo
    const double* strength
    double floor
    double* table
    double* totals  # scratch, with a row for each worker of a batch


def log_confusions(
    const double[:, ::1] counts,
    cells,
    Py_ssize_t first,
    Py_ssize_t stop,
    const int32_t[::1] labels,
    const double[:, ::1] pseudo,
    const double[::1] strength,
    double floor,
    double[:, ::1] table,
):
    """Fill `table` with log θ, and return the part of the log prior that depends on the counts.

    This covers the workers from `first` to `stop`. For a cell with the worker j and the label l,

        θ[k] = (max(count[k], floor) + pseudo[l, k]) / total[j, k],

    where the total is the sum of the worker's floored counts and `strength`, the sum of `pseudo`
    over all labels, stored or not.
    """
    cdef const int64_t[::1] starts = cells.starts
    cdef const int32_t[::1] workers = cells.worker
    cdef Py_ssize_t last, width = counts.shape[1]
    if not (
        width == pseudo.shape[1] == strength.shape[0] == table.shape[1]
        and counts.shape[0] == workers.shape[0] == labels.shape[0] == table.shape[0]
        and 0 <= first <= stop < starts.shape[0]
    ):
        raise ValueError("the tables' shapes differ")
    if not counts.shape[0] * width:
        return 0.0
    cdef double[::1] totals = np.empty(BATCH + width)
    cdef Arrays arrays = Arrays(
        &counts[0, 0], &starts[0], &workers[0], &labels[0], &pseudo[0, 0], &strength[0], floor,
        &table[0, 0], &totals[0],
    )
    cdef double log_prior = 0
    with nogil:
        while first < stop:
            last = first + 1
            while last < stop and (last - first + starts[last] - starts[first]) * width < BATCH:
                last += 1
            if width == 2:  # a constant width lets the compiler unroll
                log_prior += fill(arrays, first, last, 2)
            elif width == 3:
                log_prior += fill(arrays, first, last, 3)
            elif width == 4:
                log_prior += fill(arrays, first, last, 4)
            else:
                log_prior += fill(arrays, first, last, width)
            first = last
    return log_prior


cdef inline void take_logs(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = fast_log(values[i])


cdef inline double dot(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    if n > 4:
        return dot_of(x, y, n)
    for k in range(n):
        total += x[k] * y[k]
    return total


cdef inline double fill(
    Arrays on, Py_ssize_t first, Py_ssize_t last, Py_ssize_t width
) noexcept nogil:
    """Loop over the workers' cells together: where one worker's end is hard to predict."""
    cdef Py_ssize_t j, cell, k, start = on.starts[first], stop = on.starts[last]
    cdef double count, log_prior = 0
    cdef double* own
    cdef double* row
    cdef const double* prior
    for j in range(last - first):
        for k in range(width):
            on.totals[j * width + k] = max(on.strength[k], 1e-300)
    for cell in range(start, stop):
        own, row = on.totals + (on.workers[cell] - first) * width, on.table + cell * width
        prior = on.pseudo + on.labels[cell] * width
        for k in range(width):
            count = max(on.counts[cell * width + k], on.floor)
            own[k] += count
            row[k] = count + prior[k]
    take_logs(on.table + start * width, (stop - start) * width)
    take_logs(on.totals, (last - first) * width)
    for j in range(last - first):
        log_prior -= dot(on.strength, on.totals + j * width, width)
    for cell in range(start, stop):
        own, row = on.totals + (on.workers[cell] - first) * width, on.table + cell * width
        log_prior += dot(on.pseudo + on.labels[cell] * width, row, width)
        for k in range(width):
            row[k] -= own[k]
    return log_prior

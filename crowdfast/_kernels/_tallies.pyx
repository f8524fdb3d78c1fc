"""Tally each task's labels, and sum distances over the pairs of votes in a tally."""
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from .hashing cimport fold, mix, uint128


cpdef enum:
    ABSOLUTE, RATIO, JACCARD, MASI


def tally(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    int32_t[::1] times,
    int32_t[::1] recent,
    uint64_t[::1] keys,
    double[:, ::1] totals,
    int64_t[::1] lengths,
    int32_t[::1] labels,
    double[::1] counts,
):
    """Write the tallies of the tasks with two votes or more. Return the rows and entries used.

    A row has a key, `lengths` entries of `labels` and `counts`, and a column of `totals`: its
    tasks, their votes each, and the ordered pairs of those that differ. A task joins the row that
    `recent` remembers for its key, a 64-bit hash. `times`, a place a label, and `recent`, whose
    size is a power of two, are zeroed scratch.
    """
    cdef Py_ssize_t i, vote, at, n, row, first, n_rows = 0, used = 0
    cdef int32_t label
    cdef uint64_t key, mask = recent.shape[0] - 1
    cdef double agreeing
    if not (
        keys.shape[0] == totals.shape[1] == lengths.shape[0] == offsets.shape[0] - 1
        and labels.shape[0] == counts.shape[0] > offsets[keys.shape[0]] - offsets[0]
        and totals.shape[0] == 3
    ):
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(keys.shape[0]):
            n, key = offsets[i + 1] - offsets[i], 0
            if n < 2:
                continue
            for vote in range(offsets[i], offsets[i + 1]):
                key += mix(cell_label[cells[vote]] + <uint64_t>1)
            row = recent[key & mask] - 1
            if row >= 0 and keys[row] == key:
                totals[0, row] += 1
                continue
            first, agreeing = used, 0
            for vote in range(offsets[i], offsets[i + 1]):
                label = labels[used] = cell_label[cells[vote]]
                used += times[label] == 0
                times[label] += 1
            for at in range(first, used):
                counts[at], times[labels[at]] = times[labels[at]], 0
                agreeing += counts[at] * counts[at]
            keys[n_rows], lengths[n_rows] = key, used - first
            totals[0, n_rows], totals[1, n_rows] = 1, n
            totals[2, n_rows] = <double>n * n - agreeing
            n_rows += 1
            recent[key & mask] = n_rows
    return n_rows, used


cdef inline int count_bits(uint64_t x) noexcept nogil:
    x -= (x >> 1) & 0x5555555555555555ULL
    x = (x & 0x3333333333333333ULL) + ((x >> 2) & 0x3333333333333333ULL)
    return (((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef inline double distance(
    int metric, double x, double y, const uint64_t* own, const uint64_t* other, Py_ssize_t words
) noexcept nogil:
    """Return the distance between two numbers, or two sets of those sizes and with these bits."""
    cdef Py_ssize_t word, n_shared = 0
    cdef double ratio, shared
    if metric == ABSOLUTE:
        return fabs(x - y)
    if metric == RATIO:
        ratio = (x - y) / (x + y) if x != y else 0
        return ratio * ratio
    for word in range(words):
        n_shared += count_bits(own[word] & other[word])
    shared = n_shared
    ratio = shared / (x + y - shared) if x + y else 1
    if metric == MASI:  # thirds: one for overlapping, one more for each set within the other
        ratio *= (1 + (shared == x) + (shared == y)) * (1.0 / 3)
    return 1 - ratio


def within(
    int metric,
    const double[::1] values,
    const uint64_t[:, ::1] bits,
    const int64_t[::1] starts,
    const int32_t[::1] labels,
    const double[::1] counts,
    double[::1] sums,
):
    """Sum the distances over the ordered pairs of votes in each tally."""
    cdef Py_ssize_t row, a, b, own, other
    cdef double total
    if not (starts.shape[0] == sums.shape[0] + 1 and values.shape[0] == bits.shape[0]):
        raise ValueError("the shapes differ")
    with nogil:
        for row in range(sums.shape[0]):
            total = 0
            for a in range(starts[row] + 1, starts[row + 1]):
                for b in range(starts[row], a):
                    own, other = labels[a], labels[b]
                    total += counts[a] * counts[b] * distance(
                        metric, values[own], values[other], &bits[own, 0], &bits[other, 0],
                        bits.shape[1],
                    )
            sums[row] = 2 * total


def between(
    int metric,
    const double[::1] values,
    const uint64_t[:, ::1] bits,
    Py_ssize_t first,
    double[:, ::1] table,
):
    """Fill `table` with the distances from the labels that begin at `first` to every label."""
    cdef Py_ssize_t own, other
    if not (first + table.shape[0] <= values.shape[0] == bits.shape[0] == table.shape[1]):
        raise ValueError("the shapes differ")
    with nogil:
        for own in range(first, first + table.shape[0]):
            for other in range(table.shape[1]):
                table[own - first, other] = distance(
                    metric, values[own], values[other], &bits[own, 0], &bits[other, 0],
                    bits.shape[1],
                )


def resample(const int32_t[::1] task_row, const uint64_t[::1] seeds, int32_t[:, ::1] drawn):
    """For each seed, draw as many tasks as there are, and count them by row in zeroed `drawn`."""
    cdef Py_ssize_t i, _, n = task_row.shape[0]
    cdef uint64_t state, word
    if seeds.shape[0] != drawn.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(seeds.shape[0]):
            state = seeds[i]
            for _ in range(n):  # Wang Yi's generator, wyrand
                state += 0xA0761D6478BD642FULL
                word = fold(state, state ^ 0xE7037ED1A0B428DBULL)
                drawn[i, task_row[<uint64_t>((<uint128>word * <uint64_t>n) >> 64)]] += 1

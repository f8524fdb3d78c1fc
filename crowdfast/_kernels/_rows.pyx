"""Rearrange grouped votes so that a pass over them is faster."""
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from crowdfast._kernels.hashing cimport mix


cdef enum:
    WINDOW = 8192  # rows sorted together, few enough that their votes stay in cache
    LONG = 64      # rows of this many votes gain nothing from being sorted further


def hash_patterns(const int64_t[::1] offsets, const int32_t[::1] cells, int64_t[::1] keys):
    """Add to each row's key a hash of its cells that ignores their order."""
    cdef Py_ssize_t row, vote
    cdef uint64_t key
    with nogil:
        for row in range(keys.shape[0]):
            key = mix(keys[row])
            for vote in range(offsets[row], offsets[row + 1]):
                key += mix(0x100000000ULL + cells[vote])
            keys[row] = key


cdef inline Py_ssize_t length_class(const int64_t* offsets, Py_ssize_t row) noexcept nogil:
    return min(offsets[row + 1] - offsets[row], <int64_t>LONG)


def order_by_length(const int64_t[::1] offsets, int32_t[::1] order):
    """Order the rows, a window at a time, by their number of votes."""
    cdef Py_ssize_t cursors[LONG + 2]
    cdef Py_ssize_t row, length, last, first = 0
    with nogil:
        while first < order.shape[0]:
            last = min(first + WINDOW, order.shape[0])
            memset(cursors, 0, sizeof(cursors))
            cursors[0] = first
            for row in range(first, last):
                cursors[length_class(&offsets[0], row) + 1] += 1
            for length in range(LONG):
                cursors[length + 1] += cursors[length]
            for row in range(first, last):
                length = length_class(&offsets[0], row)
                order[cursors[length]] = row
                cursors[length] += 1
            first = last


def taken_offsets(const int64_t[::1] offsets, const int32_t[::1] order, int64_t[::1] out):
    """Set the offsets that the rows in `order` would have. -1 is a row with no votes."""
    cdef Py_ssize_t i
    with nogil:
        out[0] = 0
        for i in range(order.shape[0]):
            out[i + 1] = out[i] + offsets[order[i] + 1] - offsets[max(order[i], 0)]


def take_cells(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] order,
    int32_t[::1] out,
):
    """Copy the cells of the rows in `order`."""
    cdef Py_ssize_t i, start, length, at = 0
    with nogil:
        for i in range(order.shape[0]):
            start = offsets[max(order[i], 0)]
            length = offsets[order[i] + 1] - start
            if length:
                memcpy(&out[at], &cells[start], length * sizeof(int32_t))
            at += length


def sort_cells(const int64_t[::1] offsets, int32_t[::1] cells):
    """Sort the cells of each row of fewer than LONG votes, by insertion."""
    cdef Py_ssize_t row, vote, at
    cdef int32_t cell
    with nogil:
        for row in range(offsets.shape[0] - 1):
            if length_class(&offsets[0], row) < LONG:
                for vote in range(offsets[row] + 1, offsets[row + 1]):
                    cell, at = cells[vote], vote
                    while at > offsets[row] and cells[at - 1] > cell:
                        cells[at] = cells[at - 1]
                        at -= 1
                    cells[at] = cell


def hear(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_worker,
    const int32_t[::1] cell_label,
    const int32_t[::1] leaders,
    int64_t n_classes,
    int64_t[::1] said,
    int64_t[::1] keys,
):
    """Set each vote's key to cell × (classes + 1) + 1 + the label that its worker's leader gave.

    That label is -1 where the leader gave none, or several that differ. `said` is zeroed scratch,
    with a place for each worker and, first, one for nobody.
    """
    cdef Py_ssize_t row, vote, first = offsets[0]
    cdef int64_t heard, label, conflict = n_classes + 1
    cdef int64_t* own
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for vote in range(offsets[row], offsets[row + 1]):
                own, label = &said[cell_worker[cells[vote]] + 1], cell_label[cells[vote]] + 1
                own[0] = label if own[0] == 0 or own[0] == label else conflict
            for vote in range(offsets[row], offsets[row + 1]):
                heard = said[leaders[cell_worker[cells[vote]]] + 1]
                keys[vote - first] = cells[vote] * conflict + (0 if heard == conflict else heard)
            for vote in range(offsets[row], offsets[row + 1]):
                said[cell_worker[cells[vote]] + 1] = 0


def add_rows(const double[:, ::1] values, const int32_t[::1] group, double[:, ::1] sums):
    """Add each row of `values` to the row of `sums` that its group names."""
    cdef Py_ssize_t row, k
    if values.shape[0] != group.shape[0] or values.shape[1] != sums.shape[1]:
        raise ValueError("the shapes differ")
    with nogil:
        for row in range(values.shape[0]):
            if 0 <= group[row] < sums.shape[0]:
                for k in range(values.shape[1]):
                    sums[group[row], k] += values[row, k]


cdef inline void copy_rows(
    const double* source, Py_ssize_t n, Py_ssize_t old, Py_ssize_t new, double fill, double* target
) noexcept nogil:
    cdef Py_ssize_t row, k
    for row in range(n):
        for k in range(min(old, new)):
            target[row * new + k] = source[row * old + k]
        for k in range(old, new):
            target[row * new + k] = fill


def copy_columns(const double[:, ::1] source, double fill, double[:, ::1] target):
    """Copy the columns that both have, and set the target's others to `fill`."""
    cdef Py_ssize_t n = source.shape[0], old = source.shape[1], new = target.shape[1]
    if n != target.shape[0]:
        raise ValueError("the shapes differ")
    if not n * old * new:
        return
    with nogil:
        if old == 3 and new == 4:  # constant widths let the compiler unroll
            copy_rows(&source[0, 0], n, 3, 4, fill, &target[0, 0])
        elif old == 4 and new == 3:
            copy_rows(&source[0, 0], n, 4, 3, fill, &target[0, 0])
        else:
            copy_rows(&source[0, 0], n, old, new, fill, &target[0, 0])

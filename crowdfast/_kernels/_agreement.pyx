"""Sums over the pairs of votes that share a task."""
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef enum:
    AHEAD = 16  # votes; enough to hide a read from memory


def coincidences(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    bint by_task,
    int64_t[:, ::1] scratch,
    double[:, ::1] table,
):
    """Add each ordered pair of different votes on a task to table[label, label].

    A task with n votes weighs n in all, or with `by_task`, 1. `scratch` is 2 × (K + 1) zeros.
    """
    cdef Py_ssize_t i, vote, a, b, n, n_labels, label
    cdef double weight, own
    if not (scratch.shape[0] == 2 and scratch.shape[1] - 1 == table.shape[0] == table.shape[1]):
        raise ValueError("the shapes differ")
    cdef int64_t* times = &scratch[0, 0]
    cdef int64_t* labels = &scratch[1, 0]
    with nogil:
        for i in range(offsets.shape[0] - 1):
            n, n_labels = offsets[i + 1] - offsets[i], 0
            if n < 2:
                continue
            for vote in range(offsets[i], offsets[i + 1]):
                label = labels[n_labels] = cell_label[cells[vote]]
                n_labels += times[label] == 0
                times[label] += 1
            weight = 1.0 / ((n - 1) * (n if by_task else 1))
            for a in range(n_labels):
                own = weight * times[labels[a]]
                for b in range(n_labels):
                    table[labels[a], labels[b]] += own * (times[labels[b]] - (a == b))
            for a in range(n_labels):
                times[labels[a]] = 0


def spread(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_column,
    float[:, ::1] matrix,
):
    """Count each task's votes in its row of `matrix`."""
    cdef Py_ssize_t i, vote
    if offsets.shape[0] != matrix.shape[0] + 1:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(matrix.shape[0]):
            for vote in range(offsets[i], offsets[i + 1]):
                matrix[i, cell_column[cells[vote]]] += 1


def list_tasks(
    const int64_t[::1] offsets, const int32_t[::1] cells, int64_t[::1] cursors, int32_t[::1] tasks
):
    """Write each task at its cells' cursors, and advance those."""
    cdef Py_ssize_t i, vote
    with nogil:
        for i in range(offsets.shape[0] - 1):
            for vote in range(offsets[i], offsets[i + 1]):
                tasks[cursors[cells[vote]]] = i
                cursors[cells[vote]] += 1


def pairs(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_worker,
    const int32_t[::1] cell_label,
    const int64_t[::1] starts,
    const int64_t[::1] task_starts,
    const int32_t[::1] tasks,
    Py_ssize_t worker,
    Py_ssize_t last,
    int64_t least,
    int32_t[::1] slots,
    int32_t[:, ::1] tallies,
    int64_t[:, ::1] found,
):
    """List the pairs of a worker up to `last` and a later one that share `least` tasks.

    Cell c is on the tasks[task_starts[c]:task_starts[c + 1]]. A row of `found` is the two workers,
    their shared tasks, their agreements, and the sum over labels of the product of their counts.
    Returns the next worker and the rows used, as soon as another worker's might not fit.

    `slots` and `tallies` are zeroed scratch. A partner takes the next row of `tallies`, so few rows
    are touched: the partner, tasks, agreements, then each of the two workers' labels.
    """
    cdef Py_ssize_t n_workers = starts.shape[0] - 1, width = (tallies.shape[1] - 3) // 2
    cdef Py_ssize_t cell, at, vote, k, slot, n_partners, used = 0, end = tasks.shape[0] - 1
    cdef int32_t own, other, label, later
    cdef int64_t chance
    cdef int32_t* tally
    if not (slots.shape[0] == n_workers == tallies.shape[0] and found.shape[1] == 5):
        raise ValueError("the shapes differ")
    with nogil:
        while worker < last and used + n_workers <= found.shape[0]:
            n_partners, later = 0, starts[worker + 1]
            for cell in range(starts[worker], later):
                own = cell_label[cell]
                for at in range(task_starts[cell], task_starts[cell + 1]):
                    prefetch(&offsets[tasks[min(at + 2 * AHEAD, end)]])
                    prefetch(&cells[offsets[tasks[min(at + AHEAD, end)]]])
                    for vote in range(offsets[tasks[at]], offsets[tasks[at] + 1]):
                        if cells[vote] < later:
                            continue
                        other, label = cell_worker[cells[vote]], cell_label[cells[vote]]
                        if not slots[other]:
                            n_partners += 1
                            slots[other], tallies[n_partners, 0] = n_partners, other
                        tally = &tallies[slots[other], 0]
                        tally[1] += 1
                        tally[2] += own == label
                        tally[3 + own] += 1
                        tally[3 + width + label] += 1
            for slot in range(1, n_partners + 1):
                tally, chance = &tallies[slot, 0], 0
                if tally[1] >= least:
                    for k in range(3, 3 + width):
                        chance += <int64_t>tally[k] * tally[width + k]
                    found[used, 0], found[used, 4] = worker, chance
                    found[used, 1], found[used, 2], found[used, 3] = tally[0], tally[1], tally[2]
                    used += 1
                slots[tally[0]] = 0
                memset(tally, 0, tallies.shape[1] * sizeof(int32_t))
            worker += 1
    return worker, used


def shared_errors(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    const double[:, ::1] cell_moments,
    const double[:, ::1] posterior,
    int64_t[::1] times,
):
    """Sum the expected covariance of being right over the pairs of votes on each task.

    Returns that, and the same at a correlation of 1. `cell_moments` has the accuracy of each cell's
    worker, and the standard deviation that goes with it. `times` is a zero for each class.
    """
    cdef Py_ssize_t i, vote, label
    cdef double accuracy, deviation, right, accuracies, deviations, rights
    cdef double covariance = 0, most = 0
    if not (
        offsets.shape[0] == posterior.shape[0] + 1
        and times.shape[0] == posterior.shape[1]
        and cell_moments.shape[0] == cell_label.shape[0]
        and cell_moments.shape[1] == 2
    ):
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(posterior.shape[0]):
            accuracies = deviations = rights = 0
            for vote in range(offsets[i], offsets[i + 1]):  # pair each vote with those before it
                label = cell_label[cells[vote]]
                accuracy, deviation = cell_moments[cells[vote], 0], cell_moments[cells[vote], 1]
                right = posterior[i, label]
                covariance += right * (times[label] - accuracies) + accuracy * (accuracies - rights)
                most += deviation * deviations
                times[label] += 1
                accuracies += accuracy
                deviations += deviation
                rights += right
            for vote in range(offsets[i], offsets[i + 1]):
                times[cell_label[cells[vote]]] = 0
    return covariance, most

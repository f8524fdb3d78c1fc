"""Look up every vote of a tasks × workers matrix in a table, by what its worker heard.

A table is workers × 3 × 3 × entries: the leader's vote, then the worker's own, with 2 for none.
"""
cimport cython
from libc.math cimport NAN, floor, log
from libc.stdint cimport int8_t, int32_t, int64_t

from crowdfast._kernels.vector cimport strip, strip_add, strip_load, strip_store

import numpy as np

ctypedef fused vote_t:
    double
    float
    int64_t
    int8_t


cdef enum:
    CHUNK = 1024  # votes


def outside(const double[::1] values, double low, double high, bint whole):
    """Return the place of the first value that is out of range, or not `whole`, or else -1."""
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        if not low <= values[i] <= high or (whole and values[i] != floor(values[i])):
            return i
    return -1


def in_circle(const int32_t[::1] leaders):
    """Return a worker who follows themselves, directly or through others, or else -1."""
    cdef Py_ssize_t start, j, n = leaders.shape[0]
    cdef int64_t[::1] met_from = np.zeros(n, np.int64)
    for start in range(n):
        j = start
        while 0 <= j < n and not met_from[j]:
            met_from[j] = start + 1
            j = leaders[j]
        if 0 <= j < n and met_from[j] == start + 1:
            return j
    return -1


def fill_table(
    const double[::1] alpha,
    const double[::1] beta,
    const int32_t[::1] leaders,
    const double[::1] rates,
    double[:, :, :, ::1] table,
):
    """Fill two entries with log P(vote | class 1) and class 0, or four with Ψ, Φ, r_1 and r_0.

    Without `rates`, a follower copies at the leader's accuracy on the label heard.
    """
    cdef Py_ssize_t n = leaders.shape[0], n_entries = table.shape[3], j, heard, given, at
    if not (
        n == alpha.shape[0] == beta.shape[0] == table.shape[0]
        and (rates is None or rates.shape[0] == n)
        and table.shape[1] == table.shape[2] == 3
        and n_entries in (2, 4)
    ):
        raise ValueError("the table does not match the workers")
    cdef double rate, accuracy, copied, total, share
    cdef bint right
    cdef double* entries
    for j in range(n):
        for heard in range(3):
            if heard == 2 or not 0 <= leaders[j] < n:
                rate = 0
            elif rates is None:
                rate = alpha[leaders[j]] if heard else beta[leaders[j]]
            else:
                rate = rates[j]
            for given in range(3):
                entries = &table[j, heard, given, 0]
                for at in range(2):  # class 1, then class 0
                    accuracy, right = beta[j] if at else alpha[j], given != at
                    copied = rate if given == heard else 0
                    total = copied + (1 - rate) * (accuracy if right else 1 - accuracy)
                    if n_entries == 2:
                        entries[at] = 0 if given == 2 else log(total)
                    else:
                        share = copied / total if copied > 0 else 0
                        entries[at] = NAN if given == 2 else (1 - share) * right + share * accuracy
                        entries[at + 2] = share


@cython.internal
@cython.auto_pickle(False)
cdef class Places:
    """The table row of each vote in a chunk of tasks, and what it takes to find them."""

    cdef int32_t[:, ::1] memory
    cdef int32_t* codes
    cdef int32_t* heard_at
    cdef int32_t* first_row
    cdef int32_t* rows
    cdef Py_ssize_t n_tasks
    cdef bint any_leader

    def __init__(self, const int32_t[::1] leaders, Py_ssize_t n_workers, Py_ssize_t n_table_rows):
        if not (leaders.shape[0] == n_workers >= 1 and n_table_rows == 9 * n_workers < 2**29):
            raise ValueError("the table does not match the votes")
        self.n_tasks = max(1, CHUNK // n_workers)
        cdef Py_ssize_t size = self.n_tasks * n_workers, i, j, first
        self.memory = np.empty((4, size + 1), np.int32)
        self.codes, self.heard_at = &self.memory[0, 0], &self.memory[1, 0]
        self.first_row, self.rows = &self.memory[2, 0], &self.memory[3, 0]
        self.codes[size] = 2  # what a worker with no leader hears
        for j in range(n_workers):
            self.any_leader |= leaders[j] >= 0
        for i in range(self.n_tasks):
            first = i * n_workers
            for j in range(n_workers):
                self.first_row[first + j] = 9 * j
                self.heard_at[first + j] = (
                    first + leaders[j] if 0 <= leaders[j] < n_workers else size
                )


cdef bint find_rows(Places places, const vote_t* votes, Py_ssize_t n) noexcept nogil:
    """Fill `places.rows` for n votes, and return whether each was 0, 1 or NaN."""
    cdef int32_t* codes = places.codes
    cdef int32_t* rows = places.rows
    cdef const int32_t* heard_at = places.heard_at
    cdef const int32_t* first_row = places.first_row
    cdef int32_t one, absent, n_valid = 0
    cdef Py_ssize_t i
    for i in range(n):
        one, absent = votes[i] == 1, votes[i] != votes[i]
        codes[i] = one + 2 * absent
        n_valid += one + absent + (votes[i] == 0)
    if places.any_leader:
        for i in range(n):
            rows[i] = first_row[i] + 3 * codes[heard_at[i]] + codes[i]
    else:  # the same without a gather, so that it vectorises
        for i in range(n):
            rows[i] = first_row[i] + 3 * 2 + codes[i]
    return n_valid == n


def add_up(
    const vote_t[:, ::1] votes, leaders, const double[:, ::1] table, double[::1] first,
    double[::1] second,
):
    """Sum each task's two entries. Return whether every vote was valid."""
    cdef Py_ssize_t n_tasks = votes.shape[0], n_workers = votes.shape[1], start = 0, size, i, j
    cdef Places places = Places(leaders, n_workers, table.shape[0])
    if not (table.shape[1] == 2 and n_tasks == first.shape[0] == second.shape[0]):
        raise ValueError("the outputs do not match the votes")
    cdef const int32_t* rows
    cdef const double* entries = &table[0, 0]
    cdef double sums[2]
    cdef strip total
    cdef bint valid = True
    with nogil:
        while start < n_tasks:
            size = min(places.n_tasks, n_tasks - start)
            valid &= find_rows(places, &votes[start, 0], size * n_workers)
            for i in range(size):
                rows = &places.rows[i * n_workers]
                strip_load(&total, entries + 2 * rows[0], 2)
                for j in range(1, n_workers):
                    strip_add(&total, entries + 2 * rows[j], 2)
                strip_store(&total, sums, 2)
                first[start + i], second[start + i] = sums[0], sums[1]
            start += size
    return valid


def look_up(
    const vote_t[:, ::1] votes, leaders, const double[:, ::1] table, double[:, :, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Copy the entries of tasks `start` to `stop` to `out`. Return whether every vote was valid."""
    cdef Py_ssize_t n_workers = votes.shape[1], n_entries = table.shape[1], n, i, entry
    cdef Places places = Places(leaders, n_workers, table.shape[0])
    if not (
        0 <= start and stop <= votes.shape[0] == out.shape[1]
        and (out.shape[0], out.shape[2]) == (n_entries, n_workers)
    ):
        raise ValueError("the outputs do not match the votes")
    cdef const int32_t* rows = places.rows
    cdef const double* entries
    cdef double* target
    cdef bint valid = True
    with nogil:
        while start < stop:
            n = min(places.n_tasks, stop - start) * n_workers
            valid &= find_rows(places, &votes[start, 0], n)
            for entry in range(n_entries):
                entries, target = &table[0, entry], &out[entry, start, 0]
                for i in range(n):
                    target[i] = entries[rows[i] * n_entries]
            start += places.n_tasks
    return valid

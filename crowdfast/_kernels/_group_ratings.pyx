"""Group ratings by task, in linear time, keeping their order within a task.

As with other votes, they are dealt into buckets of neighbouring tasks, and each bucket is sorted in
cache. Here they are dealt straight into their final arrays, since a rating is too wide to pack.
"""
import numpy as np

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t


def count_buckets(
    const int32_t[::1] task,
    const int32_t[::1] worker,
    const double[::1] value,
    int shift,
    int64_t[::1] sizes,
):
    """Count each bucket's ratings. Return the first row with a rating but no id, or -1."""
    cdef Py_ssize_t i, bad = -1
    with nogil:
        for i in range(task.shape[0]):
            if not isnan(value[i]):
                if (task[i] | worker[i]) < 0:
                    bad = i
                    break
                sizes[task[i] >> shift] += 1
    return bad


def deal(
    const int32_t[::1] task,
    const int32_t[::1] worker,
    const double[::1] value,
    int shift,
    int64_t[::1] cursors,
    int32_t[::1] tasks,
    int32_t[::1] workers,
    double[::1] values,
):
    """Write each rating at its bucket's cursor."""
    cdef Py_ssize_t i, at
    with nogil:
        for i in range(task.shape[0]):
            if not isnan(value[i]):
                at = cursors[task[i] >> shift]
                cursors[task[i] >> shift] = at + 1
                tasks[at], workers[at], values[at] = task[i], worker[i], value[i]


def sort_buckets(
    const int64_t[::1] starts,
    Py_ssize_t first,
    Py_ssize_t last,
    int shift,
    const int32_t[::1] tasks,
    int32_t[::1] workers,
    double[::1] values,
    int64_t[::1] ends,
):
    """Sort buckets `first` to `last` in place; ends[task], zero on entry, gets where it ends."""
    cdef Py_ssize_t bucket, i, task, start, stop
    cdef Py_ssize_t largest = np.diff(starts[first:last + 1]).max(initial=0)
    cdef int32_t[::1] held_workers = np.empty(largest, np.int32)
    cdef double[::1] held_values = np.empty(largest)
    cdef int64_t at, size
    cdef bint shuffled
    with nogil:
        for bucket in range(first, last):
            start, stop, shuffled = starts[bucket], starts[bucket + 1], False
            for i in range(start + 1, stop):
                shuffled |= tasks[i] < tasks[i - 1]
            at = start
            if not shuffled:
                for i in range(start, stop):
                    ends[tasks[i]] = i + 1
                for task in range(bucket << shift, min((bucket + 1) << shift, ends.shape[0])):
                    at = ends[task] = max(at, ends[task])
                continue
            for i in range(start, stop):
                ends[tasks[i]] += 1
                held_workers[i - start], held_values[i - start] = workers[i], values[i]
            for task in range(bucket << shift, min((bucket + 1) << shift, ends.shape[0])):
                size = ends[task]
                ends[task] = at
                at += size
            for i in range(start, stop):
                at = ends[tasks[i]]
                ends[tasks[i]] = at + 1
                workers[at], values[at] = held_workers[i - start], held_values[i - start]


def tasks_with_repeats(
    const int64_t[::1] offsets,
    const int32_t[::1] workers,
    int32_t[::1] latest,
    unsigned char[::1] repeated,
):
    """Flag the tasks that a worker answered twice, and return whether any has two workers.

    `latest` (all -1) is scratch, with a place for each worker.
    """
    cdef Py_ssize_t task, vote, repeats
    cdef bint shared = False
    with nogil:
        for task in range(offsets.shape[0] - 1):
            repeats = 0
            for vote in range(offsets[task], offsets[task + 1]):
                repeats += latest[workers[vote]] == task
                latest[workers[vote]] = task
            repeated[task] = repeats > 0
            shared |= offsets[task + 1] - offsets[task] - repeats > 1
    return shared

"""Group votes by task, in linear time, keeping their order within a task.

A single counting sort writes all over memory. This one deals the votes into a few hundred buckets
of neighbouring tasks, then sorts each bucket in cache. A vote's key is worker × classes + label.
"""
from libc.stdint cimport int32_t, int64_t, uint8_t


def count_buckets(
    const int32_t[::1] task,
    const int32_t[::1] worker,
    const int32_t[::1] label,
    int shift,
    int64_t[::1] sizes,
):
    """Count each bucket's votes. Return the first row with a label but no id, or -1."""
    cdef Py_ssize_t i, bad = -1
    with nogil:
        for i in range(task.shape[0]):
            if label[i] >= 0:
                if (task[i] | worker[i]) < 0:
                    bad = i
                    break
                sizes[task[i] >> shift] += 1
    return bad


def deal(
    const int32_t[::1] task,
    const int32_t[::1] worker,
    const int32_t[::1] label,
    int32_t n_classes,
    int shift,
    int64_t[::1] cursors,
    int64_t[::1] dealt,
):
    """Write each vote at its bucket's cursor: the task in the high half, the key in the low."""
    cdef Py_ssize_t i, bucket
    with nogil:
        for i in range(task.shape[0]):
            if label[i] >= 0:
                bucket = task[i] >> shift
                dealt[cursors[bucket]] = <int64_t>task[i] << 32 | worker[i] * n_classes + label[i]
                cursors[bucket] += 1


def sort_buckets(
    const int64_t[::1] dealt,
    const int64_t[::1] bucket_starts,
    Py_ssize_t first,
    Py_ssize_t last,
    int shift,
    int64_t[::1] ends,
    int32_t[::1] keys,
):
    """Sort buckets `first` to `last` into `keys`; ends[task], zero on entry, gets where it ends."""
    cdef Py_ssize_t bucket, i, task
    cdef int64_t at, size
    with nogil:
        for bucket in range(first, last):
            for i in range(bucket_starts[bucket], bucket_starts[bucket + 1]):
                ends[dealt[i] >> 32] += 1
            at = bucket_starts[bucket]
            for task in range(bucket << shift, min((bucket + 1) << shift, ends.shape[0])):
                size = ends[task]
                ends[task] = at
                at += size
            for i in range(bucket_starts[bucket], bucket_starts[bucket + 1]):
                task = dealt[i] >> 32
                keys[ends[task]] = <int32_t>dealt[i]
                ends[task] += 1


def group_matrix(
    const int32_t[:, ::1] label, const int32_t[::1] first_key, int64_t[::1] ends, int32_t[::1] keys
):
    """Write the keys of a matrix whose column j has keys from first_key[j] up.

    `keys` needs one spare place at its end.
    """
    cdef Py_ssize_t task, worker, at = 0
    with nogil:
        for task in range(label.shape[0]):
            for worker in range(label.shape[1]):
                keys[at] = first_key[worker] + label[task, worker]
                at += label[task, worker] >= 0
            ends[task] = at


def mark_repeats(
    const int64_t[::1] offsets,
    int32_t[::1] cells,
    const int32_t[::1] cell_worker,
    bint drop_agreeing,
    bint drop_differing,
    int32_t[::1] latest,
    uint8_t[::1] differs,
):
    """Where a worker voted on a task more than once, set all but the last vote to -1, as asked.

    `latest` (all -1) and `differs` (all 0) are scratch, with a place for each worker. Return the
    repeats dropped, the repeats kept, and whether any task has two workers.
    """
    cdef Py_ssize_t task, vote, start, stop, repeats, dropped = 0, kept = 0
    cdef int32_t worker
    cdef bint shared = False
    with nogil:
        for task in range(offsets.shape[0] - 1):
            start, stop, repeats = offsets[task], offsets[task + 1], 0
            for vote in range(start, stop):
                worker = cell_worker[cells[vote]]
                if latest[worker] >= start:
                    repeats += 1
                    differs[worker] |= cells[latest[worker]] != cells[vote]
                latest[worker] = vote
            shared |= stop - start - repeats > 1
            if not repeats:
                continue
            for vote in range(start, stop):
                worker = cell_worker[cells[vote]]
                if vote == latest[worker]:
                    differs[worker] = False
                elif drop_differing if differs[worker] else drop_agreeing:
                    cells[vote] = -1
                    dropped += 1
                else:
                    kept += 1
    return dropped, kept, shared


def drop_marked(int64_t[::1] offsets, int32_t[::1] cells):
    """Close the gaps left by cells of -1, in place."""
    cdef Py_ssize_t task, vote = 0, at = 0
    with nogil:
        for task in range(1, offsets.shape[0]):
            while vote < offsets[task]:
                cells[at] = cells[vote]
                at += cells[vote] >= 0
                vote += 1
            offsets[task] = at

"""Passes whose cost follows the votes, however many classes there are.

They serve models in which a vote favours its own label, and all other classes alike. A task then
has an *entry* for each class that was voted for. Every other class k has the probability
scale × prior[k]. Tables and counts have two columns: the cell's label is the class, or it is not.
"""
import numpy as np

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from crowdfast._kernels.hashing cimport prefetch


cdef enum:
    AHEAD = 24  # votes


cdef double TIE = 1e-9


cdef struct Task:
    Py_ssize_t size   # its number of entries
    int32_t* classes  # each entry's class
    double* values    # each entry's score, and then its probability
    int32_t* entry    # by class; valid only where it points at an entry of that class
    double scale


cdef inline Py_ssize_t find(const Task* task, int32_t label) noexcept nogil:
    """Return a class's entry, or -1."""
    cdef Py_ssize_t at = task.entry[label]
    return at if at < task.size and task.classes[at] == label else -1


cdef inline void add(Task* task, int32_t label, double score) noexcept nogil:
    cdef Py_ssize_t at = find(task, label)
    if at < 0:
        task.entry[label], task.classes[task.size], task.values[task.size] = task.size, label, score
        task.size += 1
    else:
        task.values[at] += score


cdef inline double certain(Task* task, int32_t label) noexcept nogil:
    """Put all the probability on one class, and return the score that it had."""
    cdef Py_ssize_t at = find(task, label)
    cdef double score = 0 if at < 0 else task.values[at]
    task.size, task.scale, task.entry[label], task.classes[0], task.values[0] = 1, 0, 0, label, 1
    return score


cdef inline double normalise(Task* task, const double* prior, Py_ssize_t n_classes) noexcept nogil:
    """Turn log-odds into probabilities, and return the log of their normaliser."""
    cdef Py_ssize_t at
    cdef bint others = task.size < n_classes
    cdef double top = 0 if others else -INFINITY, unvoted = 1, total = 0
    for at in range(task.size):
        top = max(top, task.values[at])
    for at in range(task.size):
        task.values[at] = prior[task.classes[at]] * exp(task.values[at] - top)
        total += task.values[at]
        unvoted -= prior[task.classes[at]]
    task.scale = exp(-top) if others else 0
    total += task.scale * max(unvoted, 1e-16)
    for at in range(task.size):
        task.values[at] /= total
    task.scale /= total
    return top + log(total)


cdef inline void to_shares(Task* task) noexcept nogil:
    cdef Py_ssize_t at
    cdef double total = 0
    for at in range(task.size):
        total += task.values[at]
    for at in range(task.size):
        task.values[at] = task.values[at] / total if total > 0 else 0
    task.scale = 0


cdef inline int32_t likeliest(const Task* task) noexcept nogil:
    """Return the class of the largest entry: the lowest, of those that tie."""
    cdef Py_ssize_t at
    cdef double top = 0
    cdef int32_t best = INT32_MAX
    for at in range(task.size):
        top = max(top, task.values[at])
    for at in range(task.size):
        best = min(best, task.classes[at] if task.values[at] >= top * (1 - TIE) else INT32_MAX)
    return best


def run(
    rows,
    const int32_t[::1] cell_label,
    const double[:, ::1] table,
    const double[::1] prior,
    bint shares,
    double[:, ::1] counts,
    double[::1] totals,
    out,
    int32_t[::1] elected=None,
):
    """Return the rows' log-likelihood, and fill whichever outputs are not None.

    `table` holds log P(vote | class), and `prior` is not a log. `counts` and `totals` are added to.
    `out` has the arrays of `SparseRows`, with room for an entry a vote and one more a row. With
    `shares`, the table's first column is a vote's weight, and shares take the posterior's place.
    With `elected`, each row's likeliest class (-1 if it has no entry) goes there, and takes all of
    the row's counts. If the rows have `values`, those are the votes' labels.
    """
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] cells = rows.cells, gold = rows.gold
    cdef const double[::1] weights = rows.weights, said = rows.values
    cdef Py_ssize_t i, at, vote, cell, n_rows = offsets.shape[0] - 1, n_classes = prior.shape[0]
    cdef Py_ssize_t last = offsets[n_rows] - 1
    cdef bint counting = counts is not None, exporting = out is not None
    cdef bint has_gold = gold is not None, weighted = weights is not None
    cdef bint electing = elected is not None, by_vote = said is not None
    cdef int32_t label
    cdef int64_t[::1] starts
    cdef int32_t[::1] classes
    cdef double[::1] values, scales
    if not rows.n_cells == cell_label.shape[0] == table.shape[0] or table.shape[1] != 2:
        raise ValueError("the table does not match the rows")
    if counting and (counts.shape[0], counts.shape[1], totals.shape[0]) != (
        table.shape[0], 2, n_classes
    ):
        raise ValueError("the counts do not match the table")
    if electing and elected.shape[0] != n_rows:
        raise ValueError("the outputs do not match the rows")
    if exporting:
        starts, classes, values, scales = out
        if not starts.shape[0] - 1 == scales.shape[0] == n_rows or (
            min(classes.shape[0], values.shape[0]) < last + 1 - offsets[0] + has_gold * n_rows
        ):
            raise ValueError("the outputs do not match the rows")
        starts[0] = 0

    cdef int32_t[:, ::1] places = np.zeros((2, n_classes), np.int32)
    cdef double[::1] scores = np.empty(n_classes)
    cdef Task task = Task(0, &places[0, 0], &scores[0], &places[1, 0], 0)
    cdef double own, right, weight = 1, log_likelihood = 0, scaled = 0
    with nogil:
        for i in range(n_rows):
            task.size, own = 0, 0
            for vote in range(offsets[i], offsets[i + 1]):
                cell = cells[min(vote + AHEAD, last)]
                prefetch(&cell_label[cell])
                prefetch(&table[cell, 0])
                if counting:
                    prefetch(&counts[cell, 0])
                cell = cells[vote]
                label = <int32_t>said[vote] if by_vote else cell_label[cell]
                add(&task, label, table[cell, 0] - table[cell, 1])
                own += table[cell, 1]
            if has_gold and gold[i] >= 0:
                own += certain(&task, gold[i]) + log(prior[gold[i]])
            elif shares:
                to_shares(&task)
            else:
                own += normalise(&task, &prior[0], n_classes)
            if weighted:
                weight = weights[i]
            log_likelihood += weight * own

            if exporting:
                for at in range(task.size):
                    classes[starts[i] + at] = task.classes[at]
                    values[starts[i] + at] = task.values[at]
                starts[i + 1], scales[i] = starts[i] + task.size, task.scale if task.size else 1
            if electing:
                elected[i] = likeliest(&task) if task.size else -1
                if task.size:
                    certain(&task, elected[i])
            if counting:
                own = task.scale
                for at in range(task.size):
                    right = task.values[at] - task.scale * prior[task.classes[at]]
                    totals[task.classes[at]] += weight * right
                    own += right
                scaled += weight * task.scale
                for vote in range(offsets[i], offsets[i + 1]):
                    at = find(&task, <int32_t>said[vote] if by_vote else cell_label[cells[vote]])
                    right = 0 if at < 0 else task.values[at]
                    counts[cells[vote], 0] += weight * right
                    counts[cells[vote], 1] += weight * max(own - right, 0)
        if counting:
            for at in range(n_classes):
                totals[at] = max(totals[at] + scaled * prior[at], 0)
    return log_likelihood


def add_up(
    ballots,
    Py_ssize_t n_classes,
    const double[:, ::1] by_worker,
    int64_t[::1] starts,
    int32_t[::1] classes,
    double[:, ::1] sums,
    int32_t[::1] row,
):
    """List each row's entries, with their votes and the sums of their voters' two numbers."""
    cdef const int64_t[::1] offsets = ballots.offsets
    cdef const int32_t[::1] workers = ballots.cells
    cdef const double[::1] said = ballots.values
    cdef Py_ssize_t i, at, vote, label, worker, n_rows = offsets.shape[0] - 1, end = 0
    cdef Py_ssize_t last = offsets[n_rows] - 1
    if not (
        ballots.n_cells == by_worker.shape[0]
        and starts.shape[0] == offsets.shape[0]
        and last - offsets[0] < classes.shape[0] == sums.shape[1] == row.shape[0]
        and (by_worker.shape[1], sums.shape[0]) == (2, 3)
    ):
        raise ValueError("the shapes differ")
    cdef int64_t[::1] entry = np.full(n_classes, -1, np.int64)
    with nogil:
        for i in range(n_rows):
            starts[i] = end
            for vote in range(offsets[i], offsets[i + 1]):
                prefetch(&by_worker[workers[min(vote + AHEAD, last)], 0])
                label, worker = <Py_ssize_t>said[vote], workers[vote]
                at = entry[label]
                if at < starts[i]:
                    at = entry[label] = end
                    classes[at], row[at] = label, i
                    sums[0, at] = sums[1, at] = sums[2, at] = 0
                    end += 1
                sums[0, at] += 1
                sums[1, at] += by_worker[worker, 0]
                sums[2, at] += by_worker[worker, 1]
        starts[n_rows] = end


def softmax(const int64_t[::1] starts, double[::1] values, double[::1] rest):
    """Turn the logits of each row's entries and of its remainder into probabilities, in place."""
    cdef Py_ssize_t i, at
    cdef double top, total
    if starts.shape[0] != rest.shape[0] + 1 or starts[rest.shape[0]] > values.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(rest.shape[0]):
            top = rest[i]
            for at in range(starts[i], starts[i + 1]):
                top = max(top, values[at])
            rest[i] = total = exp(rest[i] - top)
            for at in range(starts[i], starts[i + 1]):
                values[at] = exp(values[at] - top)
                total += values[at]
            rest[i] /= total
            for at in range(starts[i], starts[i + 1]):
                values[at] /= total


def list_mistakes(
    rows, const int32_t[::1] cell_label, const int32_t[::1] elected, int64_t n_classes,
    int64_t[::1] keys,
):
    """List cell × classes + the elected class for each vote against it, and return their number."""
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] cells = rows.cells
    cdef Py_ssize_t i, vote, found = 0, n_rows = offsets.shape[0] - 1
    if elected.shape[0] != n_rows or keys.shape[0] < offsets[n_rows] - offsets[0]:
        raise ValueError("the outputs do not match the rows")
    with nogil:
        for i in range(n_rows):
            for vote in range(offsets[i], offsets[i + 1]):
                keys[found] = cells[vote] * n_classes + elected[i]
                found += cell_label[cells[vote]] != elected[i]
    return found


def rank(
    const int64_t[::1] starts,
    const int32_t[::1] classes,
    const double[::1] values,
    const double[::1] scales,
    const double[::1] base,
    const int32_t[::1] order,
    double slack,
    int32_t[:, ::1] top,
    double[:, ::1] probabilities,
):
    """Find each row's likeliest classes in turn. `order` has all classes by falling `base`.

    Of classes within `slack` of each other, relatively, the lowest comes first. One that cannot be
    is -1.
    """
    cdef Py_ssize_t i, at, place, unvoted, n_classes = base.shape[0]
    cdef int32_t best, label
    cdef double value, most
    if not (
        starts.shape[0] - 1 == scales.shape[0] == top.shape[0] == probabilities.shape[0]
        and top.shape[1] == probabilities.shape[1]
        and order.shape[0] == n_classes
    ):
        raise ValueError("the shapes differ")
    # For the row i, a class's mark is 2i + 1 if it has an entry, and 2i + 2 once it is ranked.
    cdef int64_t[::1] marks = np.zeros(n_classes, np.int64)
    with nogil:
        for i in range(scales.shape[0]):
            for at in range(starts[i], starts[i + 1]):
                marks[classes[at]] = 2 * i + 1
            unvoted = 0 if scales[i] > 0 else n_classes
            for place in range(top.shape[1]):
                while unvoted < n_classes and marks[order[unvoted]] > 2 * i:
                    unvoted += 1
                best = order[unvoted] if unvoted < n_classes else -1
                most = scales[i] * base[best] if best >= 0 else 0
                for at in range(starts[i], starts[i + 1]):
                    label = classes[at]
                    value = values[at] if marks[label] == 2 * i + 1 else 0
                    if value > most * (1 - slack if label < best else 1 + slack):
                        best, most = label, value
                top[i, place], probabilities[i, place] = best if most > 0 else -1, most
                if best >= 0:
                    marks[best] = 2 * i + 2


def look_up(
    const int64_t[::1] starts,
    const int32_t[::1] classes,
    const double[::1] values,
    const double[::1] scales,
    const double[::1] base,
    const int64_t[::1] offsets,
    const int32_t[::1] wanted,
    double[::1] out,
):
    """Set `out` to the probability of the `wanted` classes, which `offsets` groups by row."""
    cdef Py_ssize_t i, at, vote
    if not (
        starts.shape[0] == offsets.shape[0] == scales.shape[0] + 1
        and offsets[scales.shape[0]] <= wanted.shape[0] == out.shape[0]
    ):
        raise ValueError("the shapes differ")
    cdef int64_t[::1] entry = np.full(base.shape[0], -1, np.int64)
    with nogil:
        for i in range(scales.shape[0]):
            for at in range(starts[i], starts[i + 1]):
                entry[classes[at]] = at
            for vote in range(offsets[i], offsets[i + 1]):
                at = entry[wanted[vote]]
                out[vote] = values[at] if at >= starts[i] else scales[i] * base[wanted[vote]]

"""Count votes against their tasks' winners, and the other steps that weigh workers."""
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t


def count_wins(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] gold,
    const int32_t[::1] cell_label,
    const double[::1] cell_weight,
    double tie,
    double[::1] scores,
    int64_t[:, ::1] counts,
):
    """Count each cell's votes against and for the winner: the `gold` class, or else the heaviest.

    Weights are above 0. Of the labels within the share `tie` of the heaviest, the first wins.
    Without weights, only the tasks with `gold` count. `scores` is a zero for each class.
    """
    cdef Py_ssize_t i, vote
    cdef int32_t label, winner
    cdef double top, score
    cdef bint has_gold = gold is not None, weighted = cell_weight is not None
    if (len(cell_label), 2) != (len(counts), counts.shape[1]) or (
        weighted and len(cell_weight) != len(counts)
    ):
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(offsets.shape[0] - 1):
            if has_gold and gold[i] >= 0:
                for vote in range(offsets[i], offsets[i + 1]):
                    counts[cells[vote], <int>(cell_label[cells[vote]] == gold[i])] += 1
                continue
            if not weighted:
                continue
            top, winner = 0, scores.shape[0]
            for vote in range(offsets[i], offsets[i + 1]):
                label = cell_label[cells[vote]]
                score = scores[label] = scores[label] + cell_weight[cells[vote]]
                top = max(top, score)
            top *= 1 - tie
            for vote in range(offsets[i], offsets[i + 1]):
                label = cell_label[cells[vote]]
                winner = min(winner, label | (0x7FFFFFFF * (scores[label] < top)))
            for vote in range(offsets[i], offsets[i + 1]):
                label = cell_label[cells[vote]]
                counts[cells[vote], <int>(label == winner)] += 1
                scores[label] = 0


def count_overturned(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] gold,
    const int32_t[::1] cell_label,
    const int32_t[::1] chosen,
    Py_ssize_t step,
    double nearly_all,
    int64_t[:, ::1] counts,
):
    """Look at one task in every `step`, unless it has `gold`, which may be None.

    By class, `counts` gets the tasks with most of their votes for it, those with `nearly_all`,
    those of the latter for which another class was `chosen`, and those for which it was.
    """
    cdef Py_ssize_t i = 0, vote, lead, n_votes
    cdef int32_t label = 0
    cdef bint has_gold = gold is not None
    if offsets.shape[0] != chosen.shape[0] + 1 or counts.shape[0] != 4:
        raise ValueError("the shapes differ")
    with nogil:
        while i < chosen.shape[0]:
            lead, n_votes = 0, offsets[i + 1] - offsets[i]
            if n_votes and not (has_gold and gold[i] >= 0):
                for vote in range(offsets[i], offsets[i + 1]):  # Boyer and Moore's majority
                    label = label if lead else cell_label[cells[vote]]
                    lead += 2 * (cell_label[cells[vote]] == label) - 1
                lead = 0
                for vote in range(offsets[i], offsets[i + 1]):
                    lead += cell_label[cells[vote]] == label
                counts[0, label] += 2 * lead > n_votes
                counts[1, label] += lead >= nearly_all * n_votes
                counts[2, label] += (lead >= nearly_all * n_votes) & (chosen[i] != label)
                counts[3, chosen[i]] += 1
            i += step


def pass_messages(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const double[::1] row_weights,
    const double[::1] sent,
    double growth,
    double[::1] received,
):
    """Sum what each task's cells have `sent`, and add that to what each of them has `received`.

    The sum of a task with n votes is scaled by growth / (growth + n − 1), and by any weight.
    """
    cdef Py_ssize_t i, vote
    cdef double total
    cdef bint weighted = row_weights is not None
    if sent.shape[0] != received.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(offsets.shape[0] - 1):
            total = 0
            for vote in range(offsets[i], offsets[i + 1]):
                total += sent[cells[vote]]
            total *= row_weights[i] if weighted else 1
            total *= growth / (growth + (offsets[i + 1] - offsets[i] - 1))
            for vote in range(offsets[i], offsets[i + 1]):
                received[cells[vote]] += total


cdef double sum_without_least(double* x, Py_ssize_t n, Py_ssize_t n_dropped) noexcept nogil:
    """Sum all but the `n_dropped` least values, which are moved to the front (Hoare's FIND)."""
    cdef Py_ssize_t low = 0, high = n - 1, i, j
    cdef double pivot, total = 0
    while low < high and 0 < n_dropped < n:
        pivot, i, j = x[n_dropped], low, high
        while i <= j:
            while x[i] < pivot:
                i += 1
            while pivot < x[j]:
                j -= 1
            if i <= j:
                x[i], x[j] = x[j], x[i]
                i, j = i + 1, j - 1
        if j < n_dropped:
            low = i
        if n_dropped < i:
            high = j
    for i in range(n_dropped, n):
        total += x[i]
    return total


def trimmed_means(
    const int64_t[::1] starts,
    const int32_t[::1] columns,
    const double[::1] entries,
    const double[::1] factors,
    Py_ssize_t n_trimmed,
    double[:, ::1] scratch,
    double[::1] means,
):
    """Replace each of `means` by that of its sparse row's |entries| × their columns' `factors`.

    The `n_trimmed` values furthest below the old mean are left out, and as many above it.
    `scratch` has two rows as long as the longest.
    """
    cdef Py_ssize_t row, at, n_below, n_above, n_kept
    cdef double value, old, total
    if starts.shape[0] != means.shape[0] + 1 or scratch.shape[0] != 2:
        raise ValueError("the shapes differ")
    cdef double* below = &scratch[0, 0]
    cdef double* above = &scratch[1, 0]
    with nogil:
        for row in range(means.shape[0]):
            old, n_below, n_above = means[row], 0, 0
            for at in range(starts[row], starts[row + 1]):
                value = fabs(entries[at]) * factors[columns[at]]
                below[n_below], above[n_above] = value, -value
                n_below += value < old
                n_above += value > old
            n_kept = starts[row + 1] - starts[row]
            total = old * (n_kept - n_below - n_above)
            total += sum_without_least(below, n_below, n_trimmed)
            total -= sum_without_least(above, n_above, n_trimmed)
            n_kept -= min(n_below, n_trimmed) + min(n_above, n_trimmed)
            if n_kept:
                means[row] = total / n_kept

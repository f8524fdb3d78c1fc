"""Count each worker's votes against a posterior, and describe the counts."""
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, int64_t


def count(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    const double[:, ::1] posterior,
    const int32_t[::1] gold,
    Py_ssize_t least,
    double[:, ::1] counts,
    double[:, ::1] checks,
):
    """Add each task's posterior to its cells' `counts`, and four sums to their `checks`.

    Those are p (1 - p), where p is the probability that the vote is right; the votes on tasks
    with gold or at least `least` votes; the votes on tasks with gold; and those that match it.
    """
    cdef Py_ssize_t i, k, vote, cell, width = posterior.shape[1]
    cdef double right, known, checked
    cdef bint has_gold = gold is not None
    if not (
        offsets.shape[0] == posterior.shape[0] + 1
        and cell_label.shape[0] == counts.shape[0] == checks.shape[0]
        and counts.shape[1] == width
        and checks.shape[1] == 4
    ):
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(posterior.shape[0]):
            known = has_gold and gold[i] >= 0
            checked = known or offsets[i + 1] - offsets[i] >= least
            for vote in range(offsets[i], offsets[i + 1]):
                cell = cells[vote]
                for k in range(width):
                    counts[cell, k] += posterior[i, k]
                right = posterior[i, cell_label[cell]]
                checks[cell, 0] += right * (1 - right)
                checks[cell, 1] += checked
                checks[cell, 2] += known
                checks[cell, 3] += known and gold[i] == cell_label[cell]


def describe(
    const double[:, ::1] counts,
    const int32_t[::1] cell_label,
    const int64_t[::1] starts,
    const double[:, ::1] per_task,
    double[::1] score,
    int64_t[::1] worst,
):
    """Find the spammer score of each worker, whose cells are starts[j] to starts[j + 1].

    `per_task` is 1 over the worker's tasks of each class, or 0 to leave the class out. `worst`
    gets the place in the flattened `counts` of the worker's largest count of wrong votes, or -1.
    """
    cdef Py_ssize_t j, k, cell, n_met, width = counts.shape[1]
    cdef double rate, total, squares, spread, most
    if not (
        starts.shape[0] - 1 == per_task.shape[0] == score.shape[0] == worst.shape[0]
        and per_task.shape[1] == width
        and starts[starts.shape[0] - 1] <= counts.shape[0] == cell_label.shape[0]
    ):
        raise ValueError("the shapes differ")
    with nogil:
        for j in range(score.shape[0]):
            n_met, spread, most, worst[j] = 0, 0, 0, -1
            for k in range(width):
                n_met += per_task[j, k] > 0
            for cell in range(starts[j], starts[j + 1]):
                total = squares = 0
                for k in range(width):
                    rate = counts[cell, k] * per_task[j, k]
                    total += rate
                    squares += rate * rate
                    if counts[cell, k] > most and k != cell_label[cell]:
                        most, worst[j] = counts[cell, k], cell * width + k
                spread += n_met * squares - total * total  # the squared differences of all pairs
            score[j] = sqrt(max(spread, 0) / (n_met * (n_met - 1))) if n_met > 1 else NAN

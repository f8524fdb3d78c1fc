"""What each task's posterior and votes say: its runner-up, and the worth of another vote."""
from libc.stdint cimport int32_t, int64_t


def runners_up(
    const double[:, ::1] posterior,
    const int32_t[::1] chosen,
    double slack,
    double[::1] confidence,
    int32_t[::1] second,
    double[::1] second_confidence,
):
    """Find the chosen class's probability, and the likeliest other class, or -1 if none can be.

    Of others within `slack` of each other, relatively, the first is taken.
    """
    cdef Py_ssize_t i, k
    cdef int32_t found
    cdef double top
    cdef bint better
    if not (
        posterior.shape[0] == chosen.shape[0] == confidence.shape[0]
        and posterior.shape[0] == second.shape[0] == second_confidence.shape[0]
    ):
        raise ValueError("the outputs do not match the posterior")
    with nogil:
        for i in range(posterior.shape[0]):
            found, top = -1, 0
            for k in range(posterior.shape[1]):
                better = (k != chosen[i]) & (posterior[i, k] > top * (1 + slack))
                found = k if better else found
                top = posterior[i, k] if better else top
            confidence[i], second[i], second_confidence[i] = posterior[i, chosen[i]], found, top


def gains(
    const double[:, ::1] posterior,
    const double[:, ::1] confusion,
    const double[::1] usual,
    const double[::1] edge,
    double negligible,
    double[:, ::1] scratch,
    double[::1] gain,
    double[::1] corrected,
):
    """Find what each task can expect from one vote, drawn by confusion[class, label].

    A task's `edge` changes that: above 0 it is how often the voter simply knows the class, and
    below 0, how often the voter guesses by `usual`.

    `gain` gets the rise in the true class's probability, which is the sum of the variances of
    the classes' new probabilities. `corrected` gets the rise in the largest probability. Classes
    below `negligible` times the largest count as one, whose votes are drawn by `usual`.
    """
    cdef Py_ssize_t i, k, said, width = posterior.shape[1]
    cdef double top, rest, p, moved, variance, largest
    if not (
        width == confusion.shape[0] == confusion.shape[1] == usual.shape[0] == scratch.shape[1]
        and posterior.shape[0] == edge.shape[0] == gain.shape[0] == corrected.shape[0]
        and scratch.shape[0] == 4
    ):
        raise ValueError("the shapes differ")
    # For each label: its probability given a class, and overall; its likeliest class's share of
    # that; and the squared moves that it would cause.
    cdef double* given = &scratch[0, 0]
    cdef double* chance = &scratch[1, 0]
    cdef double* winner = &scratch[2, 0]
    cdef double* moves = &scratch[3, 0]
    with nogil:
        for i in range(posterior.shape[0]):
            top = rest = variance = largest = 0
            for k in range(width):
                top = max(top, posterior[i, k])
                chance[k] = winner[k] = moves[k] = 0
            if top >= 1 - 1e-15:  # certain, but for rounding
                gain[i] = corrected[i] = 0
                continue
            for k in range(width):
                p = posterior[i, k]
                if p < negligible * top:
                    rest += p
                    continue
                answers(&confusion[k, 0], &usual[0], edge[i], k, width, given)
                for said in range(width):
                    chance[said] += p * given[said]
                    winner[said] = max(winner[said], p * given[said])
            for said in range(width):
                chance[said] += rest * usual[said]
            for k in range(width):
                p = posterior[i, k]
                if p >= negligible * top:
                    answers(&confusion[k, 0], &usual[0], edge[i], k, width, given)
                    for said in range(width):
                        moved = p * (given[said] - chance[said])
                        moves[said] += moved * moved
            for said in range(width):
                variance += moves[said] / max(chance[said], 1e-300)
                largest += winner[said]
            gain[i], corrected[i] = variance, max(largest - top, 0)


cdef inline void answers(
    const double* typical, const double* usual, double edge, Py_ssize_t right, Py_ssize_t width,
    double* given,
) noexcept nogil:
    cdef Py_ssize_t said
    cdef double knows = max(edge, 0), guesses = max(-edge, 0)
    for said in range(width):
        given[said] = (1 - knows - guesses) * typical[said] + guesses * usual[said]
    given[right] += knows


def assign(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_rank,
    const int64_t[::1] tasks,
    const int64_t[::1] allowed_starts,
    const int32_t[::1] allowed,
    int64_t[::1] room,
    int64_t[::1] seen,
    int32_t[::1] after,
    int32_t[::1] assigned,
):
    """Give each of `tasks` the first worker, by rank, who has not voted on it and has room.

    `cell_rank` is the rank of each cell's worker, and the last rank stands for nobody. If `allowed`
    is not None, task t may have only the ranks allowed[allowed_starts[t]:allowed_starts[t + 1]].
    `after` links the ranks in a circle, and `seen` is scratch, filled with -1.
    """
    cdef Py_ssize_t i, at, rank, before, nobody = room.shape[0] - 1
    cdef bint limited = allowed is not None
    if not (
        room.shape[0] == seen.shape[0] == after.shape[0] and tasks.shape[0] == assigned.shape[0]
    ):
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(tasks.shape[0]):
            for at in range(offsets[tasks[i]], offsets[tasks[i] + 1]):
                seen[cell_rank[cells[at]]] = i
            if limited:
                rank = nobody
                for at in range(allowed_starts[tasks[i]], allowed_starts[tasks[i] + 1]):
                    if seen[allowed[at]] != i and room[allowed[at]] > 0:
                        rank = min(rank, allowed[at])
            else:
                before, rank = nobody, after[nobody]
                while rank != nobody and seen[rank] == i:
                    before, rank = rank, after[rank]
                if rank != nobody and room[rank] == 1:
                    after[before] = after[rank]
            assigned[i] = rank
            room[rank] -= 1


def pluralities(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    const int64_t[::1] tasks,
    int64_t[::1] tally,
    int32_t[::1] label,
    double[::1] share,
):
    """Find the commonest label on each of `tasks`, the lowest if they tie, and its share of votes.

    `tally` is scratch: a zero for each class.
    """
    cdef Py_ssize_t i, vote, start, stop
    cdef int64_t most
    cdef int32_t said
    if not tasks.shape[0] == label.shape[0] == share.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(tasks.shape[0]):
            start, stop, most, label[i] = offsets[tasks[i]], offsets[tasks[i] + 1], 0, 0
            for vote in range(start, stop):
                said = cell_label[cells[vote]]
                tally[said] += 1
                if tally[said] > most or (tally[said] == most and said < label[i]):
                    most, label[i] = tally[said], said
            for vote in range(start, stop):
                tally[cell_label[cells[vote]]] = 0
            share[i] = <double>most / max(stop - start, 1)


def support(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    const int32_t[::1] chosen,
    double[::1] share,
):
    """Find the share of each task's votes that give its `chosen` label."""
    cdef Py_ssize_t i, vote, n
    if not offsets.shape[0] - 1 == chosen.shape[0] == share.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(chosen.shape[0]):
            n = 0
            for vote in range(offsets[i], offsets[i + 1]):
                n += cell_label[cells[vote]] == chosen[i]
            share[i] = <double>n / max(offsets[i + 1] - offsets[i], 1)


def add_shares(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    const int32_t[::1] rows,
    double[:, ::1] totals,
):
    """Add each task's shares of votes, by label, to its row of `totals`, unless that is -1."""
    cdef Py_ssize_t i, vote
    cdef double each
    if offsets.shape[0] - 1 != rows.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(rows.shape[0]):
            if rows[i] >= 0:
                each = 1.0 / max(offsets[i + 1] - offsets[i], 1)
                for vote in range(offsets[i], offsets[i + 1]):
                    totals[rows[i], cell_label[cells[vote]]] += each

"""The mixture that says what to expect of each worker, and its EM step."""
from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.vector cimport sum_of


def attribute(
    const double[:, ::1] counts,
    const int64_t[::1] starts,
    const int32_t[::1] labels,
    const double[:, ::1] crowd,
    const double[::1] usual_mix,
    const double[::1] usual_habit,
    double[:, ::1] mix,
    double[::1] habit,
    double[:, ::1] causes,
    double[:, ::1] crowd_counts,
):
    """Share each cell's counts among three causes, and update `mix` and `habit` to match.

    Worker j has the cells starts[j] to starts[j + 1]. Its cell c, with the label l, has

        P(l | class k) = mix[j, 0] [l = k] + mix[j, 1] crowd[l, k] + mix[j, 2] habit[c].

    `usual_mix` (by cause) and `usual_habit` (by label) are imagined counts. `causes` gets each
    cell's counts by cause, and those of the second are added to `crowd_counts`.
    """
    cdef Py_ssize_t n_classes = counts.shape[1], n_workers = starts.shape[0] - 1
    if not (
        counts.shape[0] == labels.shape[0] == habit.shape[0] == causes.shape[0] == starts[n_workers]
        and n_classes == crowd.shape[0] == crowd.shape[1] == usual_habit.shape[0]
        and n_classes == crowd_counts.shape[0] == crowd_counts.shape[1]
        and mix.shape[0] == n_workers
        and 3 == mix.shape[1] == causes.shape[1] == usual_mix.shape[0]
    ):
        raise ValueError("the tables' shapes differ")
    cdef Py_ssize_t j, cell, k, label
    cdef double total[3]
    cdef double scale, imagined = sum_of(&usual_habit[0], n_classes)
    with nogil:
        for j in range(n_workers):
            total[0] = total[1] = total[2] = 0
            for cell in range(starts[j], starts[j + 1]):
                label = labels[cell]
                share_out(
                    &counts[cell, 0], &crowd[label, 0], n_classes, label, &mix[j, 0], habit[cell],
                    &causes[cell, 0], &crowd_counts[label, 0],
                )
                for k in range(3):
                    total[k] += causes[cell, k]
            scale = 1 / (total[2] + imagined)
            for cell in range(starts[j], starts[j + 1]):
                habit[cell] = (causes[cell, 2] + usual_habit[labels[cell]]) * scale
            for k in range(3):
                total[k] += usual_mix[k]
            scale = 1 / (total[0] + total[1] + total[2])
            for k in range(3):
                mix[j, k] = total[k] * scale


cdef inline void share_out(
    const double* counts, const double* crowd, Py_ssize_t n_classes, Py_ssize_t label,
    const double* mix, double habit, double* causes, double* crowd_counts,
) noexcept nogil:
    cdef Py_ssize_t k
    cdef double knows = mix[0], follows = mix[1], guesses = mix[2] * habit
    cdef double ratio, usual, ratios = 0, usuals = 0
    for k in range(n_classes):
        usual = follows * crowd[k]
        ratio = counts[k] / (usual + guesses + (knows if k == label else 0))
        crowd_counts[k] += ratio * usual
        usuals += ratio * usual
        ratios += ratio
    causes[0] = knows * counts[label] / (follows * crowd[label] + guesses + knows)
    causes[1] = usuals
    causes[2] = guesses * ratios


def expect(
    const int32_t[::1] workers,
    const int32_t[::1] labels,
    const double[:, ::1] crowd,
    const double[:, ::1] mix,
    const double[::1] habit,
    double[:, ::1] out,
):
    """Fill `out` with each cell's P(label | class), as `attribute` defines it."""
    cdef Py_ssize_t cell, k, n_classes = out.shape[1]
    cdef double follows, guesses
    if not (
        workers.shape[0] == labels.shape[0] == habit.shape[0] == out.shape[0]
        and n_classes == crowd.shape[0] == crowd.shape[1]
        and mix.shape[1] == 3
    ):
        raise ValueError("the tables' shapes differ")
    with nogil:
        for cell in range(out.shape[0]):
            follows, guesses = mix[workers[cell], 1], mix[workers[cell], 2] * habit[cell]
            for k in range(n_classes):
                out[cell, k] = follows * crowd[labels[cell], k] + guesses
            out[cell, labels[cell]] += mix[workers[cell], 0]

"""The M-step and table of workers who may copy a leader.

A cell is (worker, label heard, label given). `own` maps it to its (worker, label given), and
`group` to the copy rate that it uses, or to -1 if nothing was heard.
"""
from libc.math cimport exp, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset


def pool(
    const double[:, :, ::1] by_cause,
    const int32_t[::1] own,
    const int32_t[::1] group,
    double[:, ::1] alone,
    double[:, ::1] choices,
):
    """Sum the votes given alone by own cell, and each group's choices: not to copy, and to copy."""
    cdef Py_ssize_t cell, k, n_classes = by_cause.shape[2]
    cdef double declined, copied
    if not (
        by_cause.shape[0] == choices.shape[1] == 2
        and by_cause.shape[1] == own.shape[0] == group.shape[0]
        and n_classes == alone.shape[1]
    ):
        raise ValueError("the tables' shapes differ")
    with nogil:
        memset(&alone[0, 0], 0, alone.shape[0] * n_classes * sizeof(double))
        memset(&choices[0, 0], 0, choices.shape[0] * 2 * sizeof(double))
        for cell in range(own.shape[0]):
            for k in range(n_classes):
                alone[own[cell], k] += by_cause[0, cell, k]
            if group[cell] >= 0:
                declined = copied = 0
                for k in range(n_classes):
                    declined += by_cause[0, cell, k]
                    copied += by_cause[1, cell, k]
                choices[group[cell], 0] += declined
                choices[group[cell], 1] += copied


def free_rates(const double[:, ::1] choices, double pseudo, double floor, double[::1] rates):
    """Set each rate as if `pseudo` more votes were not copies."""
    cdef Py_ssize_t group
    if choices.shape[0] != rates.shape[0] or choices.shape[1] != 2:
        raise ValueError("the tables' shapes differ")
    for group in range(rates.shape[0]):
        rates[group] = min(
            choices[group, 1] / max(choices[group, 0] + choices[group, 1] + pseudo, floor),
            1 - floor,
        )


cdef inline double tilted(double right, double wrong, double tilt) noexcept nogil:
    """Return the p that maximises right × log p + wrong × log(1 - p) + tilt × p."""
    cdef double b = right + wrong - tilt, root = sqrt(b * b + 4 * tilt * right)
    return 2 * right / (b + root) if b > 0 else (root - b) / (2 * tilt)


cdef double least_tilt(const double* right, const double* wrong, Py_ssize_t n) noexcept nogil:
    """Return the Lagrange multiplier at which the accuracies on the classes add up to 1 or more."""
    cdef double tilt, total = 0, low = 0, high = 0
    cdef Py_ssize_t k
    for k in range(n):
        total += right[k] / (right[k] + wrong[k])
        high += 2 * wrong[k]  # enough to make every accuracy a half
    if total >= 1:
        return 0
    for _ in range(50):
        tilt, total = (low + high) / 2, 0
        for k in range(n):
            total += tilted(right[k], wrong[k], tilt)
        low, high = (tilt, high) if total < 1 else (low, tilt)
    return high


def tied_confusions(
    const double[:, ::1] alone,
    const double[:, ::1] choices,
    const int64_t[::1] starts,
    const int32_t[::1] labels,
    const double[:, ::1] pseudo,
    double strength,
    double floor,
    double[:, ::1] scratch,
    double[:, ::1] table,
    double[::1] rates,
):
    """Fill `table` with log θ and `rates` with θ[m, m], by own cell. Return the log prior.

    Followers' choices on hearing m count as the leader's right and wrong votes on class m, and the
    other labels share what θ[m, m] leaves. `pseudo` and `strength` are as in `log_confusions`.
    """
    cdef Py_ssize_t n_classes = alone.shape[1], n_cells = alone.shape[0], j, cell, k
    if not (
        n_classes == pseudo.shape[0] == pseudo.shape[1] == scratch.shape[1] == table.shape[1]
        and n_cells == choices.shape[0] == labels.shape[0] == table.shape[0] == rates.shape[0]
        and (scratch.shape[0], choices.shape[1], starts[starts.shape[0] - 1]) == (3, 2, n_cells)
    ):
        raise ValueError("the tables' shapes differ")
    cdef double* right = &scratch[0, 0]
    cdef double* wrong = &scratch[1, 0]
    cdef double* mistakes = &scratch[2, 0]  # the worker's own part of `wrong`
    cdef double count, tilt, accuracy, log_right, log_scale, log_prior = 0
    with nogil:
        for j in range(starts.shape[0] - 1):
            for k in range(n_classes):
                right[k], wrong[k] = max(pseudo[k, k], floor), 0
                mistakes[k] = max(strength - pseudo[k, k], 1e-300)
            for cell in range(starts[j], starts[j + 1]):
                for k in range(n_classes):
                    if k == labels[cell]:
                        right[k] += alone[cell, k] + choices[cell, 1]
                        wrong[k] = choices[cell, 0]
                    else:
                        count = max(alone[cell, k], floor)
                        mistakes[k] += count
                        table[cell, k] = log(count + pseudo[labels[cell], k])
                        log_prior += pseudo[labels[cell], k] * table[cell, k]
            for k in range(n_classes):
                wrong[k] += mistakes[k]

            tilt = least_tilt(right, wrong, n_classes)
            for k in range(n_classes):
                accuracy = min(tilted(right[k], wrong[k], tilt), 1 - floor)
                log_right, log_scale = log(accuracy), log((1 - accuracy) / mistakes[k])
                log_prior += pseudo[k, k] * log_right + (strength - pseudo[k, k]) * log_scale
                for cell in range(starts[j], starts[j + 1]):
                    if k == labels[cell]:
                        table[cell, k], rates[cell] = log_right, accuracy
                    else:
                        table[cell, k] += log_scale
    return log_prior


def mix(
    const double[:, ::1] log_alone,
    const double[::1] rates,
    const int32_t[::1] own,
    const int32_t[::1] group,
    const uint8_t[::1] agrees,
    double[:, ::1] table,
    double[:, :, ::1] causes,
):
    """Fill `table` with log(c [agrees] + (1 - c) θ), and `causes` with each term's share of it.

    Only the cells that agree with what was heard have their `causes` written.
    """
    cdef Py_ssize_t cell, k, n_classes = table.shape[1]
    cdef double rate, unaided, log_declines = 0
    cdef int32_t last_group = -1
    if not (
        table.shape[0] == own.shape[0] == group.shape[0] == agrees.shape[0] == causes.shape[1]
        and n_classes == log_alone.shape[1] == causes.shape[2]
        and causes.shape[0] == 2
    ):
        raise ValueError("the tables' shapes differ")
    with nogil:
        for cell in range(own.shape[0]):
            if agrees[cell]:
                rate = rates[group[cell]]
                for k in range(n_classes):
                    unaided = (1 - rate) * exp(log_alone[own[cell], k])
                    table[cell, k] = log(rate + unaided)
                    causes[0, cell, k] = unaided / (rate + unaided)
                    causes[1, cell, k] = rate / (rate + unaided)
            else:
                if group[cell] != last_group:  # a group's cells are neighbours
                    last_group = group[cell]
                    log_declines = log(1 - rates[last_group]) if last_group >= 0 else 0
                for k in range(n_classes):
                    table[cell, k] = log_alone[own[cell], k] + log_declines


def split(
    const double[:, ::1] counts,
    const uint8_t[::1] agrees,
    const double[:, :, ::1] causes,
    double[:, :, ::1] by_cause,
):
    """Share the counts between the votes given alone and the copies, by the `causes` of `mix`."""
    cdef Py_ssize_t cell, k, n_cells = counts.shape[0], n_classes = counts.shape[1]
    if not (
        causes.shape[0] == by_cause.shape[0] == 2
        and n_cells == agrees.shape[0] == causes.shape[1] == by_cause.shape[1]
        and n_classes == causes.shape[2] == by_cause.shape[2]
    ):
        raise ValueError("the tables' shapes differ")
    with nogil:
        memcpy(&by_cause[0, 0, 0], &counts[0, 0], n_cells * n_classes * sizeof(double))
        memset(&by_cause[1, 0, 0], 0, n_cells * n_classes * sizeof(double))
        for cell in range(n_cells):
            if agrees[cell]:
                for k in range(n_classes):
                    by_cause[0, cell, k] = causes[0, cell, k] * counts[cell, k]
                    by_cause[1, cell, k] = causes[1, cell, k] * counts[cell, k]

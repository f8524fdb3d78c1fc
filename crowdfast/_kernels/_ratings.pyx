"""The fused pass for numeric answers: rating = intercept + slope × score + Student-t noise.

A task's score has a Student-t prior, and its posterior is approximated by a Gaussian, found by
reweighting. Tasks of about one length are laid side by side in a tile, a lane each, so that every
step vectorises across tasks. A short task's lane is padded with votes of no precision.
"""
import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.address cimport start_of
from crowdfast._kernels.vector cimport fast_log, strip, strip_add_to, strip_load, sum_of


cdef enum:
    LANES = 32
    WINDOW = 1024    # tasks that are ordered by length together
    SHORT = 32       # lengths past this are ordered only by their power of two
    CLASSES = 96
    TILE = 16384     # votes, past which a tile has fewer lanes
    SWEEPS = 2       # reweightings that every task gets
    MAX_SWEEPS = 50  # and those that a task with outliers may go on to
    COLUMNS = 5      # of the table: slope, intercept, precision, prior mean, prior variance
    STATISTICS = 8

cdef double SETTLED = 0.02  # a move this small, in variances, leaves a far smaller one to come


cdef struct Pass:
    const int64_t* offsets
    const int32_t* workers
    const double* values
    const double* table
    double dof
    double prior_mean
    double prior_variance
    bint own_priors
    double* statistics  # or NULL
    double* posterior   # or NULL
    Py_ssize_t n_columns
    # Scratch: depth × lanes. `excess` is the rating less its intercept.
    double* slope
    double* excess
    double* precision


cdef inline double tile(
    Pass p, const int64_t* tasks, Py_ssize_t lanes, Py_ssize_t depth
) noexcept nogil:
    """Settle some tasks, write their outputs, and return their part of the lower bound."""
    cdef int64_t start[LANES]
    cdef int64_t length[LANES]
    cdef double prior_mean[LANES]
    cdef double prior_variance[LANES]
    cdef double mean[LANES]
    cdef double spread[LANES]  # the posterior's variance
    cdef double moved[LANES]
    cdef double pull[LANES]
    cdef double mass[LANES]
    cdef double terms[LANES * STATISTICS]
    cdef Py_ssize_t i, j, at, sweep
    cdef double slope, residual, weight, score, variance, n_moving, dof = p.dof
    cdef const double* row
    cdef strip held
    cdef bint moving

    for i in range(lanes):
        start[i], length[i] = p.offsets[tasks[i]], p.offsets[tasks[i] + 1] - p.offsets[tasks[i]]
        prior_mean[i], prior_variance[i] = p.prior_mean, p.prior_variance
        for j in range(length[i]):
            at, row = j * lanes + i, p.table + p.workers[start[i] + j] * COLUMNS
            p.slope[at], p.precision[at] = row[0], row[2]
            p.excess[at] = p.values[start[i] + j] - row[1]
        for j in range(length[i], depth):
            at = j * lanes + i
            p.slope[at], p.excess[at], p.precision[at] = 0, 0, 0
        if p.own_priors and length[i]:
            score, variance = 0, 0
            for j in range(length[i]):
                row = p.table + p.workers[start[i] + j] * COLUMNS
                score += row[3]
                variance += row[4]
            prior_mean[i], prior_variance[i] = score / length[i], variance / length[i]

    # At first, no vote counts as an outlier.
    for i in range(lanes):
        mass[i] = 1 / prior_variance[i]
        pull[i] = mass[i] * prior_mean[i]
    for j in range(depth):
        for i in range(lanes):
            weight = p.precision[j * lanes + i] * p.slope[j * lanes + i]
            pull[i] += weight * p.excess[j * lanes + i]
            mass[i] += weight * p.slope[j * lanes + i]
    for i in range(lanes):
        spread[i] = 1 / mass[i]
        mean[i], moved[i] = pull[i] * spread[i], 1

    for sweep in range(MAX_SWEEPS):
        for i in range(lanes):
            residual = mean[i] - prior_mean[i]
            mass[i] = (dof + 1) / (dof * prior_variance[i] + residual * residual + spread[i])
            pull[i] = mass[i] * prior_mean[i]
        for j in range(depth):
            for i in range(lanes):
                at = j * lanes + i
                slope = p.slope[at]
                weight = p.precision[at] * slope * weight_of(p, at, mean[i], spread[i])
                pull[i] += weight * p.excess[at]
                mass[i] += weight * slope
        # A task that has settled stays, so that its score does not depend on its neighbours.
        for i in range(lanes):
            moving, variance = (sweep < SWEEPS) | (moved[i] > SETTLED), 1 / mass[i]
            score = pull[i] * variance
            weight = ((score - mean[i]) * (score - mean[i]) + fabs(variance - spread[i])) * mass[i]
            mean[i] = score if moving else mean[i]
            spread[i] = variance if moving else spread[i]
            moved[i] = weight if moving else 0
            pull[i] = 1 if moved[i] > SETTLED else 0
        n_moving = sum_of(pull, lanes)
        if sweep + 1 >= SWEEPS and not n_moving:
            break

    if p.posterior:
        for i in range(lanes):
            at = tasks[i] * p.n_columns
            p.posterior[at], p.posterior[at + 1] = mean[i], spread[i]
    if not p.statistics:
        return 0

    for i in range(lanes):
        residual = mean[i] - prior_mean[i]
        variance = (dof * prior_variance[i] + residual * residual + spread[i]) / (dof + 1)
        mass[i] = fast_log(spread[i] / prior_variance[i])
        pull[i] = fast_log(prior_variance[i] / variance)
    for j in range(depth):
        for i in range(lanes):
            at, score, variance = j * lanes + i, mean[i], spread[i]
            weight, slope = weight_of(p, at, score, variance), p.slope[at]
            residual = p.excess[at] - slope * score
            pull[i] += fast_log(weight if p.precision[at] > 0 else 1)
            terms[8 * i] = 1
            terms[8 * i + 1] = weight
            terms[8 * i + 2] = weight * score
            terms[8 * i + 3] = weight * score * score
            terms[8 * i + 4] = weight * variance
            terms[8 * i + 5] = weight * residual
            terms[8 * i + 6] = weight * (residual * score - slope * variance)
            terms[8 * i + 7] = weight * (residual * residual + slope * slope * variance)
        for i in range(lanes):
            if j < length[i]:
                strip_load(&held, terms + STATISTICS * i, STATISTICS)
                strip_add_to(&held, p.statistics + STATISTICS * p.workers[start[i] + j], STATISTICS)
    return ((dof + 1) * sum_of(pull, lanes) + sum_of(mass, lanes)) / 2


cdef inline double weight_of(Pass p, Py_ssize_t at, double score, double variance) noexcept nogil:
    """Return the share of its worker's precision that a vote's residual earns it."""
    cdef double slope = p.slope[at], residual = p.excess[at] - slope * score
    cdef double squared = residual * residual + slope * slope * variance
    return (p.dof + 1) / (p.dof + squared * p.precision[at])


cdef inline Py_ssize_t length_class(const int64_t* offsets, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t doublings = 0, length = offsets[task + 1] - offsets[task]
    while length > SHORT:
        length, doublings = max(length // 2, SHORT), doublings + 1
    return length + doublings


cdef double window(Pass p, Py_ssize_t first, Py_ssize_t n_tasks) noexcept nogil:
    """Order some tasks by length, and pass over them in tiles."""
    cdef Py_ssize_t cursors[CLASSES + 1]
    cdef int64_t order[WINDOW]
    cdef Py_ssize_t i, at, lanes, depth, length, done = 0
    cdef double bound = 0
    cdef int64_t uneven = 0
    length = p.offsets[first + 1] - p.offsets[first]
    for i in range(n_tasks):
        order[i] = first + i
        uneven |= (p.offsets[first + i + 1] - p.offsets[first + i]) ^ length
    if uneven:
        for i in range(CLASSES + 1):
            cursors[i] = 0
        for i in range(n_tasks):
            cursors[length_class(p.offsets, first + i) + 1] += 1
        for i in range(CLASSES):
            cursors[i + 1] += cursors[i]
        for i in range(n_tasks):
            at = length_class(p.offsets, first + i)
            order[cursors[at]] = first + i
            cursors[at] += 1
    while done < n_tasks:
        lanes, depth = 0, 0
        while lanes < min(LANES, n_tasks - done):
            at = order[done + lanes]
            length = max(depth, p.offsets[at + 1] - p.offsets[at])
            if lanes and length * (lanes + 1) > TILE:
                break
            lanes, depth = lanes + 1, length
        if lanes == LANES:  # a constant lets the compiler unroll
            bound += tile(p, order + done, LANES, depth)
        else:
            bound += tile(p, order + done, lanes, depth)
        done += lanes
    return bound


def run(
    const int64_t[::1] offsets,
    const int32_t[::1] workers,
    const double[::1] values,
    const double[:, ::1] table,
    double dof,
    double prior_mean,
    double prior_variance,
    bint own_priors,
    double[:, ::1] statistics,
    double[:, ::1] posterior,
):
    """Fill whichever outputs are not None. With `statistics`, return the lower bound.

    The bound leaves out each vote's ½ log precision, and constants. With `own_priors`, a task's
    prior comes from its workers' rows of the table. `posterior` gets a mean and a variance a task.
    """
    cdef Py_ssize_t i, first = 0, n_tasks = offsets.shape[0] - 1, room = TILE
    cdef double bound = 0
    if table.shape[1] != COLUMNS or not table.shape[0] or workers.shape[0] != values.shape[0]:
        raise ValueError("the table or the values do not match the votes")
    with nogil:
        for i in range(n_tasks):
            room = max(room, offsets[i + 1] - offsets[i])
    cdef double[:, ::1] scratch = np.empty((3, room + 8))
    cdef Pass p = Pass(
        &offsets[0], start_of(workers), start_of(values), &table[0, 0], dof, prior_mean,
        prior_variance, own_priors, NULL, NULL, 0, &scratch[0, 0], &scratch[1, 0], &scratch[2, 0],
    )
    if statistics is not None:
        if statistics.shape[0] != table.shape[0] or statistics.shape[1] != STATISTICS:
            raise ValueError("the statistics do not match the table")
        p.statistics = &statistics[0, 0]
    if posterior is not None and n_tasks:
        if posterior.shape[0] != n_tasks or posterior.shape[1] < 2:
            raise ValueError("the posterior does not match the tasks")
        p.posterior, p.n_columns = &posterior[0, 0], posterior.shape[1]
    with nogil:
        while first < n_tasks:
            bound += window(p, first, min(WINDOW, n_tasks - first))
            first += WINDOW
    return bound

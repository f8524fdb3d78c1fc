"""The fused pass for numeric answers: rating = intercept + slope × score + Student-t noise.

A task's score has a Student-t prior, and its posterior is approximated by a Gaussian, found by
reweighting. Each step runs over a whole chunk of votes, so that its arithmetic vectorises.
"""
import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from crowdfast._kernels.address cimport start_of
from crowdfast._kernels.vector cimport fast_log, sum_of


cdef enum:
    CHUNK = 384      # votes, or tasks, whose scratch fits the nearest cache
    SWEEPS = 2       # reweightings that every task gets
    MAX_SWEEPS = 50  # and those that a task with outliers may go on to
    COLUMNS = 5      # of the table: slope, intercept, precision, prior mean, prior variance
    STATISTICS = 8

cdef double SETTLED = 0.02  # a move this small, in variances, leaves a far smaller one to come


cdef struct Chunk:
    Py_ssize_t n_tasks
    Py_ssize_t n_votes
    const int32_t* workers
    double dof
    # By vote. `excess` is the rating less its intercept; `score` and `variance` repeat the task's.
    double* slope
    double* excess
    double* precision
    double* score
    double* variance
    double* weight
    # By task. `spread` is the posterior's variance.
    int64_t starts[CHUNK + 1]
    double prior_mean[CHUNK]
    double prior_variance[CHUNK]
    double mean[CHUNK]
    double spread[CHUNK]
    double moved[CHUNK]
    double pull[CHUNK]
    double mass[CHUNK]


cdef void load(Chunk* c, const double* values, const double* table) noexcept nogil:
    cdef Py_ssize_t vote
    cdef const double* row
    for vote in range(c.n_votes):
        row = table + c.workers[vote] * COLUMNS
        c.slope[vote], c.excess[vote], c.precision[vote] = row[0], values[vote] - row[1], row[2]


cdef void average_priors(Chunk* c, const double* table) noexcept nogil:
    """Give each task that has votes the mean of its workers' priors."""
    cdef Py_ssize_t i, vote
    cdef double means, variances, share
    for i in range(c.n_tasks):
        means, variances = 0, 0
        for vote in range(c.starts[i], c.starts[i + 1]):
            means += table[c.workers[vote] * COLUMNS + 3]
            variances += table[c.workers[vote] * COLUMNS + 4]
        if c.starts[i + 1] > c.starts[i]:
            share = 1.0 / (c.starts[i + 1] - c.starts[i])
            c.prior_mean[i], c.prior_variance[i] = means * share, variances * share


cdef inline void weigh(Chunk* c, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Give each vote the precision that its residual earns it."""
    cdef Py_ssize_t vote
    cdef double slope, residual, squared, dof = c.dof
    for vote in range(start, stop):
        slope = c.slope[vote]
        residual = c.excess[vote] - slope * c.score[vote]
        squared = residual * residual + slope * slope * c.variance[vote]
        c.weight[vote] = (dof + 1) * c.precision[vote] / (dof + squared * c.precision[vote])


cdef inline double prior_misfit(Chunk* c, Py_ssize_t i) noexcept nogil:
    cdef double residual = c.mean[i] - c.prior_mean[i]
    return (c.dof * c.prior_variance[i] + residual * residual + c.spread[i]) / (c.dof + 1)


cdef inline void sweep(Chunk* c, Py_ssize_t start, Py_ssize_t stop, bint first) noexcept nogil:
    """Update the scores of tasks `start` to `stop`. At first, no vote counts as an outlier."""
    cdef Py_ssize_t i, vote
    cdef double weighted, pull, mass, mean, spread
    cdef const double* weight = c.precision if first else c.weight
    if not first:
        weigh(c, c.starts[start], c.starts[stop])
    for i in range(start, stop):
        pull, mass = 0, 0
        for vote in range(c.starts[i], c.starts[i + 1]):
            weighted = weight[vote] * c.slope[vote]
            pull += weighted * c.excess[vote]
            mass += weighted * c.slope[vote]
        c.pull[i], c.mass[i] = pull, mass
    for i in range(start, stop):
        weighted = 1 / (c.prior_variance[i] if first else prior_misfit(c, i))
        mass = c.mass[i] + weighted
        spread = 1 / mass
        mean = (c.pull[i] + weighted * c.prior_mean[i]) * spread
        c.moved[i] = ((mean - c.mean[i]) * (mean - c.mean[i]) + fabs(spread - c.spread[i])) * mass
        c.mean[i], c.spread[i] = mean, spread
    for i in range(start, stop):
        mean, spread, vote = c.mean[i], c.spread[i], c.starts[i]
        # Among many tasks, write eight at a time: the next task overwrites what runs over.
        while vote < c.starts[i + 1] and stop - start == c.n_tasks:
            repeat(c.score + vote, mean, 8)
            repeat(c.variance + vote, spread, 8)
            vote += 8
        if stop - start < c.n_tasks:
            repeat(c.score + vote, mean, c.starts[i + 1] - vote)
            repeat(c.variance + vote, spread, c.starts[i + 1] - vote)


cdef inline void repeat(double* out, double value, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        out[k] = value


cdef void settle(Chunk* c) noexcept nogil:
    cdef Py_ssize_t i, _
    sweep(c, 0, c.n_tasks, True)
    for _ in range(SWEEPS):
        sweep(c, 0, c.n_tasks, False)
    for i in range(c.n_tasks):
        if c.moved[i] > SETTLED:
            for _ in range(MAX_SWEEPS):
                sweep(c, i, i + 1, False)
                if c.moved[i] <= SETTLED:
                    break


cdef double count(Chunk* c, double* statistics) noexcept nogil:
    """Add to the workers' statistics, and return the chunk's part of the lower bound."""
    cdef Py_ssize_t i, vote
    cdef double weight, score, residual, hidden, total
    cdef double* row
    weigh(c, 0, c.n_votes)
    for vote in range(c.n_votes):
        c.weight[vote] /= c.precision[vote]
    for vote in range(c.n_votes):
        row = statistics + c.workers[vote] * STATISTICS
        weight, score = c.weight[vote], c.score[vote]
        residual = c.excess[vote] - c.slope[vote] * score
        hidden = c.slope[vote] * c.variance[vote]
        row[0] += 1
        row[1] += weight
        row[2] += weight * score
        row[3] += weight * score * score
        row[4] += weight * c.variance[vote]
        row[5] += weight * residual
        row[6] += weight * (residual * score - hidden)
        row[7] += weight * (residual * residual + hidden * c.slope[vote])
    for vote in range(c.n_votes):
        c.weight[vote] = fast_log(c.weight[vote])
    for i in range(c.n_tasks):
        c.mass[i] = (
            fast_log(c.spread[i] / c.prior_variance[i])
            - (c.dof + 1) * fast_log(prior_misfit(c, i) / c.prior_variance[i])
        )
    total = (c.dof + 1) * sum_of(c.weight, c.n_votes) + sum_of(c.mass, c.n_tasks)
    return total / 2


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
    cdef Chunk c
    cdef Py_ssize_t i, first = 0, n_tasks = offsets.shape[0] - 1, room = CHUNK
    cdef bint counting = statistics is not None, exporting = posterior is not None
    cdef double bound = 0
    if table.shape[1] != COLUMNS or not table.shape[0] or workers.shape[0] != values.shape[0]:
        raise ValueError("the table or the values do not match the votes")
    if counting and (statistics.shape[0] != table.shape[0] or statistics.shape[1] != STATISTICS):
        raise ValueError("the statistics do not match the table")
    if exporting and (posterior.shape[0] != n_tasks or posterior.shape[1] < 2):
        raise ValueError("the posterior does not match the tasks")
    with nogil:
        for i in range(n_tasks):
            room = max(room, offsets[i + 1] - offsets[i])
    cdef double[:, ::1] scratch = np.empty((6, room + 8))
    c.slope, c.excess, c.precision = &scratch[0, 0], &scratch[1, 0], &scratch[2, 0]
    c.score, c.variance, c.weight = &scratch[3, 0], &scratch[4, 0], &scratch[5, 0]
    c.dof, c.starts[0] = dof, 0
    memset(c.mean, 0, sizeof(c.mean))
    memset(c.spread, 0, sizeof(c.spread))
    with nogil:
        while first < n_tasks:
            i = 0
            while i < min(CHUNK, n_tasks - first) and (
                i == 0 or offsets[first + i + 1] - offsets[first] <= CHUNK
            ):
                c.prior_mean[i], c.prior_variance[i] = prior_mean, prior_variance
                i += 1
                c.starts[i] = offsets[first + i] - offsets[first]
            c.n_tasks, c.n_votes, c.workers = i, c.starts[i], start_of(workers) + offsets[first]
            load(&c, start_of(values) + offsets[first], &table[0, 0])
            if own_priors:
                average_priors(&c, &table[0, 0])
            settle(&c)
            if counting:
                bound += count(&c, &statistics[0, 0])
            if exporting:
                for i in range(c.n_tasks):
                    posterior[first + i, 0], posterior[first + i, 1] = c.mean[i], c.spread[i]
            first += c.n_tasks
    return bound

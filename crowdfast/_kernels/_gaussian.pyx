"""The fused pass for two normal classes, whose log-odds are linear in the features."""
from libc.math cimport fabs

import numpy as np

from crowdfast._kernels.chunk cimport Chunk, chunk_at, gather, open_rows, scatter, weigh
from crowdfast._kernels.design cimport (
    Design, accumulate, add_outer, design_at, open_design, project
)
from crowdfast._kernels.hashing cimport prefetch
from crowdfast._kernels.vector cimport dot_of, fast_exp, fast_log, sum_of


cdef enum:
    ROWS = 64  # in a chunk, whose features are read twice and so must stay in cache
    LANES = 8  # partial sums of a dot product, which the compiler keeps in registers
    CERTAIN = 1000  # log-odds


cdef inline void project_rows(Design x, const double* slopes, double* scores) noexcept nogil:
    """Do what `project` does, for features laid out by row.

    A pass is bound by memory. Unlike BLAS, this asks for the next rows while it works on these.
    """
    cdef double parts[LANES]
    cdef double total
    cdef const double* row
    cdef Py_ssize_t i, j, lane, whole = x.n_columns // LANES
    for i in range(x.n_rows):
        row, total = <const double*>x.data + i * x.step, 0
        for j in range(whole + 1):
            prefetch(row + ROWS * x.step + j * LANES)
        for lane in range(LANES):
            parts[lane] = 0
        for j in range(whole):
            for lane in range(LANES):
                parts[lane] += row[j * LANES + lane] * slopes[j * LANES + lane]
        for j in range(whole * LANES, x.n_columns):
            total += row[j] * slopes[j]
        scores[i] += total + (
            ((parts[0] + parts[4]) + (parts[2] + parts[6]))
            + ((parts[1] + parts[5]) + (parts[3] + parts[7]))
        )


cdef inline double add_cells(
    Chunk rows, const double* table, double* pairs, double* odds
) noexcept nogil:
    """Add the cells' evidence to the log-odds, and return their log-probability in class 0."""
    cdef double zeros[2]
    cdef double in_class_0[ROWS]
    cdef Py_ssize_t i
    zeros[0] = zeros[1] = 0
    gather(rows, table, zeros, 0, 2, pairs)
    for i in range(rows.size):
        in_class_0[i] = pairs[2 * i]
        odds[i] += pairs[2 * i + 1] - pairs[2 * i]
    if rows.weights:
        return dot_of(in_class_0, rows.weights, rows.size)
    return sum_of(in_class_0, rows.size)


cdef inline double settle_gold(Chunk rows, double* odds) noexcept nogil:
    """Make known classes certain, and return what that takes from the log-likelihood."""
    cdef double lost = 0
    cdef Py_ssize_t i
    if rows.gold:
        for i in range(rows.size):
            if rows.gold[i] >= 0:
                if rows.gold[i]:
                    lost += (odds[i] - CERTAIN) * (rows.weights[i] if rows.weights else 1)
                odds[i] = CERTAIN if rows.gold[i] else -CERTAIN
    return lost


cdef inline double logistic(double* odds, Py_ssize_t n, const double* weights) noexcept nogil:
    """Turn log-odds into probabilities, and return the sum of log(1 + odds).

    This is `softmax` for two classes, with one exponential a row and one logarithm a chunk.
    """
    cdef double tops[ROWS]
    cdef double sums[ROWS]
    cdef double smaller
    cdef Py_ssize_t i, half = ROWS // 2
    for i in range(ROWS):
        sums[i] = 1
    for i in range(n):
        smaller = fast_exp(-fabs(odds[i]))
        tops[i], sums[i] = max(odds[i], 0.0), 1 + smaller
        odds[i] = (1 if odds[i] > 0 else smaller) / sums[i]
    if weights:
        for i in range(n):
            tops[i] += fast_log(sums[i])
        return dot_of(tops, weights, n)
    while half:
        for i in range(half):
            sums[i] *= sums[half + i]
        half //= 2
    return sum_of(tops, n) + fast_log(sums[0])


cdef inline void as_pairs(const double* second, Py_ssize_t n, double* pairs) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        pairs[2 * i], pairs[2 * i + 1] = 1 - second[i], second[i]


def run(
    rows,
    features,
    const double[::1] logits,
    const double[::1] slopes,
    const double[::1] prior,
    const double[:, ::1] table,
    double[:, ::1] posterior,
):
    """Return the rows' log-likelihood, and the posterior's sums by cell, by class and by feature.

    A row's scores are `prior` plus its cells' table rows, and for class 1 also `slopes` times its
    features, the last of which is its logit (None means 0). The sums by feature are for class 1.
    """
    cdef Chunk chunk, whole = open_rows(rows, table.shape[0])
    cdef Design x, design = open_design(features, whole.size)
    cdef Py_ssize_t i, first = 0, p = design.n_columns
    cdef bint soft = logits is not None, exporting = posterior is not None
    if soft and logits.shape[0] != whole.size:
        raise ValueError("the logits do not match the rows")
    if slopes.shape[0] != p + 1 or table.shape[1] != 2 or prior.shape[0] != 2:
        raise ValueError("the parameters do not match the features and two classes")
    if exporting and (posterior.shape[0] != whole.size or posterior.shape[1] != 2):
        raise ValueError("the posterior does not match the rows")

    sums = np.zeros((table.shape[0], 2)), np.zeros(2), np.zeros(p + 1)
    cdef double[:, ::1] counts = sums[0]
    cdef double[::1] totals = sums[1], moments = sums[2]
    cdef double[::1] widened = np.empty(ROWS * p if design.single else 1)
    cdef double odds[ROWS]  # the log-odds of class 1, and then its probability
    cdef double pairs[2 * ROWS]
    cdef double unused[2]
    cdef double size = sum_of(whole.weights, whole.size) if whole.weights else whole.size
    cdef double log_likelihood = size * prior[0]
    cdef bint voted
    with nogil:
        while first < whole.size:
            chunk = chunk_at(whole, first, ROWS)
            x = design_at(design, first, chunk.size, &widened[0])
            for i in range(chunk.size):
                odds[i] = prior[1] - prior[0] + (slopes[p] * logits[first + i] if soft else 0)
            if x.by_row and not x.starts:
                project_rows(x, &slopes[0], odds)
            else:
                project(x, &slopes[0], 1, odds)
            voted = chunk.offsets[chunk.size] > chunk.offsets[0]
            if voted:
                log_likelihood += add_cells(chunk, &table[0, 0], pairs, odds)
            log_likelihood += settle_gold(chunk, odds)
            log_likelihood += logistic(odds, chunk.size, chunk.weights)

            if exporting:
                as_pairs(odds, chunk.size, &posterior[first, 0])
            if voted:
                as_pairs(odds, chunk.size, pairs)
                weigh(chunk, 2, pairs)
                unused[0] = unused[1] = 0
                scatter(chunk, pairs, 2, &counts[0, 0], unused)
            for i in range(chunk.size if chunk.weights else 0):
                odds[i] *= chunk.weights[i]
            totals[1] += sum_of(odds, chunk.size)
            accumulate(x, odds, 1, &moments[0])
            if soft:
                moments[p] += dot_of(odds, &logits[first], chunk.size)
            first += ROWS
    totals[0] = size - totals[1]
    return log_likelihood, *sums


def outer_products(features, const double[::1] weights, const double[::1] origin):
    """Return the lower triangle of Σ weight z zᵀ over dense rows, where z is (x − origin, 1)."""
    cdef Design x, design = open_design(features, len(features))
    cdef Py_ssize_t first = 0, p = design.n_columns, size = 4 * ROWS
    cdef bint weighted = weights is not None
    if origin.shape[0] != p or design.starts or (weighted and len(weights) != design.n_rows):
        raise ValueError("the origin does not match dense features")
    lower = np.zeros((p + 1, p + 1))
    cdef double[:, ::1] total = lower, scratch = np.empty((2, size * (p + 1)))
    cdef double[::1] ones = np.ones(p + 1)
    with nogil:
        while first < design.n_rows:
            x = design_at(design, first, min(size, design.n_rows - first), &scratch[0, 0])
            add_outer(
                x, &weights[first] if weighted else &ones[0], weighted, &origin[0], &ones[0],
                &scratch[1, 0], &total[0, 0],
            )
            first += size
    return lower

"""Passes over comparisons: the log-likelihood of Bradley-Terry models, and its derivatives.

Each pass gathers a chunk's parameters, does the maths on whole vectors, and scatters the results.
"""
cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int8_t, int32_t

from crowdfast._kernels.vector cimport fast_exp, fast_log, sum_of

ctypedef fused integer:
    int8_t
    int32_t


cdef enum:
    CHUNK = 256
    WIDEST = 100  # logits are held within this, so that products of their exponentials are finite


def plain_pass(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const integer[::1] lead,
    const int32_t[::1] counts,
    const double[::1] scores,
    double[:, ::1] sums,
    double[::1] weights,
    double[::1] residuals,
):
    """Return the log-likelihood, and add each item's gradient and curvature to `sums`.

    Row i stands for counts[i] comparisons (None: one), of which left won lead[i] more than right.
    Each row's curvature goes to `weights`, and its gradient to `residuals` unless that is None.
    """
    cdef double gap[CHUNK]
    cdef double games[CHUNK]
    cdef double slope[CHUNK]
    cdef double term[CHUNK]
    cdef double odds, upset, total = 0
    cdef Py_ssize_t i, at, size, start = 0, n = left.shape[0]
    cdef bint counted = counts is not None, keep = residuals is not None
    with nogil:
        while start < n:
            size = min(n - start, <Py_ssize_t>CHUNK)
            for i in range(size):
                gap[i] = scores[left[start + i]] - scores[right[start + i]]
                games[i] = counts[start + i] if counted else 1
                slope[i] = 0.5 * lead[start + i]
            for i in range(size):
                odds = fast_exp(-fabs(gap[i]))
                upset = odds / (1 + odds)
                term[i] = slope[i] * gap[i] - games[i] * (0.5 * fabs(gap[i]) + fast_log(1 + odds))
                slope[i] -= games[i] * (0.5 - upset if gap[i] > 0 else upset - 0.5)
                weights[start + i] = games[i] * upset * (1 - upset)
            total += sum_of(term, size)
            for i in range(size):
                at = start + i
                add_to_pair(&sums[left[at], 0], &sums[right[at], 0], slope[i], weights[at])
                if keep:
                    residuals[at] = slope[i]
            start += size
    return total


cdef inline void add_to_pair(
    double* left, double* right, double slope, double weight
) noexcept nogil:
    left[0], left[1] = left[0] + slope, left[1] + weight
    right[0], right[1] = right[0] - slope, right[1] + weight


cdef struct Chunk:
    double gap[CHUNK]  # left's score less right's
    double gap_variance[CHUNK]
    double skill[CHUNK]
    double skill_variance[CHUNK]
    double side[CHUNK]
    double side_variance[CHUNK]
    double tie[CHUNK]  # the judge's tie strength, and then the probability of a tie
    double slope[CHUNK]  # of the log-likelihood in the logit's mean
    double curvature[CHUNK]  # minus twice its slope in the logit's variance
    double normaliser[CHUNK]
    double term[CHUNK]  # of the log-likelihood


@cython.final
@cython.auto_pickle(False)
cdef class NoisyPass:
    """A pass of the model with judges, at a posterior with independent parameters.

    `items` has each score's mean and variance. `judges` has the skill's mean and variance, the
    side's, and the tie strength. Left, right and a tie have odds exp(x / 2), exp(-x / 2) and the
    tie strength, where x = skill * gap + side. The expectation over x is taken at two points, a
    standard deviation either side of its mean.
    """

    cdef const int32_t[::1] left, right, judge
    cdef const int8_t[::1] outcome
    cdef const double[:, ::1] items, judges

    def __init__(self, left, right, judge, outcome, items, judges):
        self.left, self.right, self.judge, self.outcome = left, right, judge, outcome
        self.items, self.judges = items, judges
        if self.items.shape[1] != 2 or self.judges.shape[1] != 5:
            raise ValueError("the shapes differ")

    cdef inline Py_ssize_t fill(self, Chunk* c, Py_ssize_t start, bint terms) noexcept nogil:
        """Work out the chunk that begins at `start`, with its terms if asked. Return its size."""
        cdef Py_ssize_t i, size = min(self.left.shape[0] - start, <Py_ssize_t>CHUNK)
        cdef const int32_t* left = &self.left[start]
        cdef const int32_t* right = &self.right[start]
        cdef const int32_t* judge = &self.judge[start]
        cdef const int8_t* outcome = &self.outcome[start]
        cdef const double* items = &self.items[0, 0]
        cdef const double* judges = &self.judges[0, 0]
        cdef const double* row
        cdef double mean, spread, up, down, z_up, z_down, inverse, lean_up, lean_down
        for i in range(size):
            c.gap[i] = items[2 * <Py_ssize_t>left[i]] - items[2 * <Py_ssize_t>right[i]]
            c.gap_variance[i] = (
                items[2 * <Py_ssize_t>left[i] + 1] + items[2 * <Py_ssize_t>right[i] + 1]
            )
            row = judges + 5 * <Py_ssize_t>judge[i]
            c.skill[i], c.skill_variance[i], c.side[i] = row[0], row[1], row[2]
            c.side_variance[i], c.tie[i] = row[3], row[4]
        for i in range(size):
            c.slope[i] = 0.5 * outcome[i]
        for i in range(size):
            mean = max(min(c.skill[i] * c.gap[i] + c.side[i], <double>WIDEST), -<double>WIDEST)
            spread = sqrt(
                (c.skill[i] * c.skill[i] + c.skill_variance[i]) * c.gap_variance[i]
                + c.skill_variance[i] * c.gap[i] * c.gap[i] + c.side_variance[i] + 1e-10
            )
            spread = min(spread, <double>WIDEST)
            up, down = fast_exp(0.5 * (mean + spread)), fast_exp(0.5 * (mean - spread))
            z_up, z_down = 1 + up * (up + c.tie[i]), 1 + down * (down + c.tie[i])
            inverse = 1 / (z_up * z_down * spread)
            lean_up, lean_down = (up * up - 1) * z_down, (down * down - 1) * z_up
            c.term[i], c.normaliser[i] = (c.slope[i] + 0.5) * mean, z_up * z_down
            c.slope[i] -= 0.25 * (lean_up + lean_down) * inverse * spread
            c.curvature[i] = 0.25 * fabs(lean_up - lean_down) * inverse
            c.tie[i] *= 0.5 * (up * z_down + down * z_up) * inverse * spread
        if terms:
            for i in range(size):
                c.term[i] -= 0.5 * fast_log(c.normaliser[i])
        return size

    def for_items(self, double[:, ::1] sums, double[::1] weights):
        """Like `plain_pass`. The log-likelihood leaves out the tie strengths of the ties."""
        cdef Chunk c
        cdef Py_ssize_t i, at, size, start = 0
        cdef double total = 0
        with nogil:
            while start < self.left.shape[0]:
                size = self.fill(&c, start, True)
                total += sum_of(c.term, size)
                for i in range(size):
                    c.slope[i] *= c.skill[i]
                    c.slope[i] -= c.curvature[i] * c.skill_variance[i] * c.gap[i]
                    weights[start + i] = (
                        c.curvature[i] * (c.skill[i] * c.skill[i] + c.skill_variance[i])
                    )
                for i in range(size):
                    at = start + i
                    add_to_pair(
                        &sums[self.left[at], 0], &sums[self.right[at], 0], c.slope[i], weights[at]
                    )
                start += size
        return total

    def for_judges(self, double[:, ::1] sums):
        """Add six sums for each judge.

        They are the skill's gradient and curvature, the side's, the curvature that the two share,
        and the expected number of ties.
        """
        cdef Chunk c
        cdef Py_ssize_t i, size, start = 0
        cdef double* row
        cdef double h
        with nogil:
            while start < self.left.shape[0]:
                size = self.fill(&c, start, False)
                for i in range(size):
                    row, h = &sums[self.judge[start + i], 0], c.curvature[i]
                    row[0] += c.slope[i] * c.gap[i] - h * c.skill[i] * c.gap_variance[i]
                    row[1] += h * (c.gap[i] * c.gap[i] + c.gap_variance[i])
                    row[2] += c.slope[i]
                    row[3] += h
                    row[4] += h * c.gap[i]
                    row[5] += c.tie[i]
                start += size

    def for_intervals(self, double[:, ::1] sums, double[::1] weights, double[::1] residuals):
        """Write each row's information on its gap, and its gradient.

        What the row spends on finding its judge's traits is left out of the information. Each
        item's sums are its information on the left less that on the right, and their total.
        """
        cdef Chunk c
        cdef Py_ssize_t i, at, size, start = 0
        cdef double spent
        with nogil:
            while start < self.left.shape[0]:
                size = self.fill(&c, start, False)
                for i in range(size):
                    spent = c.skill_variance[i] * c.gap[i] * c.gap[i] + c.side_variance[i]
                    c.term[i] = c.curvature[i] / (1 + c.curvature[i] * spent)
                    c.term[i] *= c.skill[i] * c.skill[i]
                    weights[start + i], residuals[start + i] = c.term[i], c.slope[i] * c.skill[i]
                for i in range(size):
                    at = start + i
                    add_to_pair(
                        &sums[self.left[at], 0], &sums[self.right[at], 0], c.term[i], c.term[i]
                    )
                start += size

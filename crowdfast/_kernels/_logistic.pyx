"""The fused pass for tasks with features: posterior, counts, gradient and Hessian.

Two classes have one output, the log-odds of the second; otherwise each class has one. `weights` has
a column an output, and a row a feature followed by one of intercepts. So has a gradient.
In every sum, a row counts as often as its own weight in `rows` says.
"""
import numpy as np

cimport cython
from libc.string cimport memcpy

from crowdfast._kernels.chunk cimport (
    IMPOSSIBLE, MAX_CHUNK, Chunk, chunk_at, export, gather, impose_gold, open_rows, scatter,
    softmax, weigh,
)
from crowdfast._kernels.design cimport (
    Design, accumulate, add_outer, design_at, open_design, project
)
from crowdfast._kernels.vector cimport sum_of


@cython.final
@cython.auto_pickle(False)
cdef class _Pass:
    """Room for the work on one chunk of rows, and the steps that every pass takes on it."""
    cdef Chunk all_rows, rows
    cdef Design all_x, x
    cdef Py_ssize_t first, size, width, n_classes, n_out, lowest
    cdef const double[:, ::1] soft
    cdef bint is_soft
    cdef double[::1] buffer, scores, prior

    def __init__(self, rows, Py_ssize_t n_classes, weights, Py_ssize_t least_size):
        self.all_rows = open_rows(rows, rows.n_cells)
        self.all_x = open_design(rows.features, self.all_rows.size)
        self.n_classes, self.lowest = n_classes, n_classes == 2
        self.n_out = n_classes - self.lowest
        self.width = n_classes + (8192 - n_classes) % (2 if n_classes <= 4 else 8)
        self.soft, self.is_soft = rows.features.soft, rows.features.soft is not None
        if (weights.shape[0], weights.shape[1]) != (self.all_x.n_columns + 1, self.n_out):
            raise ValueError("the weights do not match the features and classes")
        if self.is_soft and self.soft.shape[1] != n_classes:
            raise ValueError("the soft labels do not match the classes")
        # A chunk's features are read twice, so they should stay in cache.
        dense = 0 if self.all_x.starts else self.all_x.n_columns
        self.size = min(<Py_ssize_t>MAX_CHUNK, max(least_size, 16384 // (dense + 2 * self.width)))
        self.first = -self.size
        self.buffer = np.empty(1 + self.size * dense * self.all_x.single)
        self.scores, self.prior = np.empty(self.size * self.n_out), np.empty(self.size * self.width)

    cdef inline bint advance(self) noexcept nogil:
        self.first += self.size
        if self.first >= self.all_rows.size:
            return False
        self.rows = chunk_at(self.all_rows, self.first, self.size)
        self.x = design_at(self.all_x, self.first, self.rows.size, &self.buffer[0])
        return True

    cdef inline void score(self, const double* weights) noexcept nogil:
        cdef Py_ssize_t i, k, n_out = self.n_out
        cdef double* scores = &self.scores[0]
        for k in range(n_out):
            for i in range(self.rows.size):
                scores[i * n_out + k] = weights[self.x.n_columns * n_out + k]
        project(self.x, weights, n_out, scores)

    cdef inline void find_logits(self, const double* weights) noexcept nogil:
        """Set `prior` to the classes' padded, unnormalised log-probabilities."""
        cdef Py_ssize_t i, k, n_out = self.n_out, width = self.width
        cdef double* prior = &self.prior[0]
        cdef double* scores = &self.scores[0]
        self.score(weights)
        if self.lowest:
            for i in range(self.rows.size):
                prior[2 * i], prior[2 * i + 1] = 0, scores[i]
        else:
            for i in range(self.rows.size):
                for k in range(width):
                    prior[i * width + k] = scores[i * n_out + k] if k < n_out else IMPOSSIBLE

    cdef inline bint told(self, Py_ssize_t i) noexcept nogil:
        """Return whether a row has any label. One that has none says nothing of the weights."""
        if self.is_soft:
            return self.soft[self.first + i, 0] >= 0
        return (
            self.rows.offsets[i + 1] > self.rows.offsets[i]
            or (self.rows.gold and self.rows.gold[i] >= 0)
        )

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return self.rows.weights[i] if self.rows.weights else 1.0

    cdef inline void add_scores_to(self, double* gradient) noexcept nogil:
        """Add [X, 1].T @ scores to `gradient`."""
        accumulate(self.x, &self.scores[0], self.n_out, gradient)
        add_columns(
            &self.scores[0], self.rows.size, self.n_out, gradient + self.x.n_columns * self.n_out
        )


cdef inline void add_columns(
    const double* values, Py_ssize_t n, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, k
    if width == 1:
        sums[0] += sum_of(values, n)
    else:
        for i in range(n):
            for k in range(width):
                sums[k] += values[i * width + k]


cdef double follow_soft_labels(_Pass work, double* posterior) noexcept nogil:
    """Make the soft labels the posterior, and return their expected log-probability."""
    cdef Py_ssize_t i, k, width = work.width
    cdef double total = 0
    cdef double told[MAX_CHUNK]
    for i in range(work.rows.size):
        told[i] = work.told(i) * work.weight(i)
        if told[i]:
            for k in range(work.n_classes):
                total += told[i] * work.soft[work.first + i, k] * work.prior[i * width + k]
    total -= softmax(&work.prior[0], work.rows.size, width, told)
    memcpy(posterior, &work.prior[0], work.rows.size * width * sizeof(double))
    for i in range(work.rows.size):
        if work.told(i):
            for k in range(work.n_classes):
                posterior[i * width + k] = work.soft[work.first + i, k]
    return total


cdef double find_posterior(
    _Pass work, const double* weights, const double[:, ::1] table, double* posterior
) noexcept nogil:
    """Set the posterior, and `work.prior` to P(class | features). Return the log-likelihood."""
    cdef double* prior = &work.prior[0]
    work.find_logits(weights)
    if work.is_soft:
        return follow_soft_labels(work, posterior)
    gather(work.rows, &table[0, 0], prior, work.width, work.width, posterior)
    impose_gold(work.rows, work.width, posterior, IMPOSSIBLE)
    return (
        softmax(posterior, work.rows.size, work.width, work.rows.weights)
        - softmax(prior, work.rows.size, work.width, work.rows.weights)
    )


def infer(rows, const double[:, ::1] table, weights, double[:, ::1] out):
    """Write each row's posterior to `out`, and return the log-likelihood."""
    cdef const double[:, ::1] w = weights
    cdef _Pass work = _Pass(rows, out.shape[1], weights, 16)
    cdef double[::1] posterior = np.empty(work.size * work.width)
    cdef double log_likelihood = 0
    if (table.shape[0], table.shape[1], out.shape[0]) != (rows.n_cells, work.width, len(rows)):
        raise ValueError("the table or the posterior does not match the rows")
    with nogil:
        while work.advance():
            log_likelihood += find_posterior(work, &w[0, 0], table, &posterior[0])
            export(&posterior[0], work.rows.size, work.width, work.n_classes, &out[work.first, 0])
    return log_likelihood


def count(
    rows,
    Py_ssize_t n_classes,
    const double[:, ::1] table,
    weights,
    double[:, ::1] counts,
    const double[:, ::1] standardising,
):
    """Add the posterior μ to `counts`, and return these sums, with p = P(class | features):

    the log-likelihood; the doubt Σ μ (1 - μ) over the outputs; Σ μ for each padded class; the
    gradient Σ (μ - p) x; the curvature Σ p (1 - p) for each output; and for each output the lower
    triangle of Σ p (1 - p) z zᵀ. The last is made only if `standardising` gives the centres and
    scales that turn x into z.
    """
    cdef const double[:, ::1] w = weights
    cdef bint outer = standardising is not None
    cdef _Pass work = _Pass(rows, n_classes, weights, 256 if outer else 16)
    cdef Py_ssize_t i, k, at, width = work.width, n_out = work.n_out
    cdef Py_ssize_t size = w.shape[0] if outer else 0
    if not rows.n_cells == table.shape[0] == counts.shape[0] or not (
        width == table.shape[1] == counts.shape[1]
    ):
        raise ValueError("the tables do not match the rows")
    if outer and (
        work.all_x.starts or (standardising.shape[0], standardising.shape[1]) != (2, size - 1)
    ):
        raise ValueError("a Hessian needs dense features, and a centre and scale for each")

    sums = np.zeros(width), np.zeros_like(weights), np.zeros(n_out), np.zeros((n_out, size, size))
    cdef double[::1] totals = sums[0], curvature = sums[2]
    cdef double[:, ::1] gradient = sums[1]
    cdef double[:, :, ::1] hessians = sums[3]
    cdef double[::1] posterior = np.empty(work.size * width), bends = np.empty(work.size * n_out)
    cdef double[::1] scratch = np.empty(1 + work.size * size)
    cdef double told, log_likelihood = 0, doubt = 0
    cdef double* prior = &work.prior[0]
    cdef double* residuals = &work.scores[0]
    cdef double* tallies = &counts[0, 0] if counts.shape[0] else NULL
    with nogil:
        while work.advance():
            log_likelihood += find_posterior(work, &w[0, 0], table, &posterior[0])
            for i in range(work.rows.size):
                told, at = work.told(i) * work.weight(i), i * width + work.lowest
                if n_out == 1:
                    residuals[i] = told * (posterior[at] - prior[at])
                    bends[i] = told * prior[2 * i] * prior[2 * i + 1]
                    doubt += told * posterior[2 * i] * posterior[2 * i + 1]
                    continue
                for k in range(n_out):
                    residuals[i * n_out + k] = told * (posterior[at + k] - prior[at + k])
                    bends[i * n_out + k] = told * prior[at + k] * max(0.0, 1 - prior[at + k])
                    doubt += told * posterior[at + k] * (1 - posterior[at + k])
            weigh(work.rows, width, &posterior[0])
            scatter(work.rows, &posterior[0], width, tallies, &totals[0])
            work.add_scores_to(&gradient[0, 0])
            add_columns(&bends[0], work.rows.size, n_out, &curvature[0])
            for k in range(n_out * outer):
                add_outer(
                    work.x, &bends[k], n_out, &standardising[0, 0], &standardising[1, 0],
                    &scratch[0], &hessians[k, 0, 0],
                )
    return (log_likelihood, doubt, *sums)


def bend(rows, Py_ssize_t n_classes, weights, const double[:, ::1] direction):
    """Return minus the Hessian at `weights`, times `direction`, without forming it."""
    cdef const double[:, ::1] w = weights
    cdef _Pass work = _Pass(rows, n_classes, weights, 16)
    cdef Py_ssize_t i, k, n_out = work.n_out
    cdef double mean, told
    cdef double* p
    cdef double* change
    if (direction.shape[0], direction.shape[1]) != weights.shape:
        raise ValueError("the direction does not match the weights")
    product = np.zeros_like(weights)
    cdef double[:, ::1] out = product
    with nogil:
        while work.advance():
            work.find_logits(&w[0, 0])
            softmax(&work.prior[0], work.rows.size, work.width, NULL)
            work.score(&direction[0, 0])
            for i in range(work.rows.size):
                p, change = &work.prior[i * work.width + work.lowest], &work.scores[i * n_out]
                mean, told = 0, work.told(i) * work.weight(i)
                for k in range(n_out):
                    mean += p[k] * change[k]
                for k in range(n_out):
                    change[k] = told * p[k] * (change[k] - mean)
            work.add_scores_to(&out[0, 0])
    return product

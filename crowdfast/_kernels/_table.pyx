"""The fused pass for tasks without features."""
import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from crowdfast._kernels.chunk cimport (
    IMPOSSIBLE, Chunk, chunk_at, chunk_size, export, gather, gather_products, impose_gold,
    normalise, open_rows, scatter, softmax, weigh,
)
from crowdfast._kernels.vector cimport fast_exp, sum_of


cdef double exponentiate(const double* logs, Py_ssize_t n, double* out) noexcept nogil:
    """Return the largest size among the logs that are not padding."""
    cdef Py_ssize_t i
    cdef double largest = 0
    for i in range(n):
        out[i] = fast_exp(logs[i])
    for i in range(n):
        largest = max(largest, fabs(logs[i]) if logs[i] != IMPOSSIBLE else 0)
    return largest


cdef Py_ssize_t longest(Chunk rows) noexcept nogil:
    cdef Py_ssize_t i, length = 0
    for i in range(rows.size):
        length = max(length, rows.offsets[i + 1] - rows.offsets[i])
    return length


cdef void to_shares(Chunk rows, Py_ssize_t width, double* tallies) noexcept nogil:
    """Divide tallies by their sum. A row with no votes stays zero."""
    cdef Py_ssize_t i, k
    cdef double votes, scale
    if width == 2:
        for i in range(rows.size):
            votes = max(1.0, tallies[2 * i] + tallies[2 * i + 1])
            tallies[2 * i] /= votes
            tallies[2 * i + 1] /= votes
    else:
        for i in range(rows.size):
            scale = 1 / max(1.0, sum_of(tallies + i * width, width))
            for k in range(width):
                tallies[i * width + k] *= scale
    if rows.gold:
        impose_gold(rows, width, tallies, 0)
        for i in range(rows.size):
            if 0 <= rows.gold[i] < width:
                tallies[i * width + rows.gold[i]] = 1


cdef void to_winners(double* shares, Py_ssize_t n, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, k, winner
    cdef double top
    cdef double* row
    for i in range(n):
        row, top, winner = shares + i * width, 0, 0
        for k in range(width):
            winner = k if row[k] > top else winner
            top = max(top, row[k])
        for k in range(width):
            row[k] = (k == winner) & (top > 0)


def run(
    rows,
    const double[:, ::1] table,
    const double[::1] prior,
    double[:, ::1] counts,
    double[::1] totals,
    double[:, ::1] posterior,
    bint shares,
    bint elect=False,
):
    """Return the rows' log-likelihood, and fill whichever outputs are not None.

    `counts` and `totals` get the posterior's sums by cell and by class. With `shares`, the table
    holds a 1 under each cell's label, and the vote shares take the place of the posterior. With
    `elect` too, each row's first largest share takes all of its counts.
    """
    cdef Chunk chunk, whole = open_rows(rows, table.shape[0])
    cdef Py_ssize_t first = 0, width = table.shape[1]
    cdef double log_likelihood = 0
    cdef bint counting = counts is not None, exporting = posterior is not None
    if prior.shape[0] != width or width == 0 or (width not in (2, 4) and width % 8):
        raise ValueError("the table is not padded like the prior")
    if counting and (
        counts.shape[0] != table.shape[0] or counts.shape[1] != width or totals.shape[0] != width
    ):
        raise ValueError("the counts do not match the table")
    if exporting and (posterior.shape[0] != whole.size or posterior.shape[1] > width):
        raise ValueError("the posterior does not match the rows")

    cdef Py_ssize_t size = chunk_size(width)
    # Tasks with few votes can multiply probabilities, which spares them an exponential a class.
    # That repays exponentiating the table if they well outnumber its rows.
    cdef Py_ssize_t n_plain = 0 if shares or whole.size < 4 * table.shape[0] else table.shape[0]
    cdef double most_votes = -1
    cdef double[::1] memory = np.empty((size + n_plain + 1) * width + 8)
    cdef double* scores = <double*>((<size_t>&memory[0] + 63) // 64 * 64)
    cdef double* plain_prior = scores + size * width
    cdef double* plain_table = plain_prior + width
    # Soft labels have no cells, so their table and counts are empty.
    cdef const double* logs = &table[0, 0] if table.shape[0] else scores
    cdef double* tallies = &counts[0, 0] if counting and counts.shape[0] else scores
    with nogil:
        if n_plain:
            # No product may fall below e^-590, near where fast_exp gives up.
            most_votes = 590 - exponentiate(&prior[0], width, plain_prior)
            most_votes /= 1e-9 + exponentiate(logs, n_plain * width, plain_table)
        if counting:
            memset(tallies, 0, counts.shape[0] * width * sizeof(double))
            memset(&totals[0], 0, width * sizeof(double))
        while first < whole.size:
            chunk = chunk_at(whole, first, size)
            if shares:
                gather(chunk, logs, &prior[0], 0, width, scores)
                to_shares(chunk, width, scores)
            elif longest(chunk) <= most_votes:
                gather_products(chunk, plain_table, plain_prior, width, scores)
                impose_gold(chunk, width, scores, 0)
                log_likelihood += normalise(scores, chunk.size, width, chunk.weights)
            else:
                gather(chunk, logs, &prior[0], 0, width, scores)
                impose_gold(chunk, width, scores, IMPOSSIBLE)
                log_likelihood += softmax(scores, chunk.size, width, chunk.weights)
            if exporting:
                export(scores, chunk.size, width, posterior.shape[1], &posterior[first, 0])
            if elect:
                to_winners(scores, chunk.size, width)
            if counting:
                weigh(chunk, width, scores)
                scatter(chunk, scores, width, tallies, &totals[0])
            first += size
    return log_likelihood


def choose(const double[:, ::1] posterior, double slack, int32_t[::1] best, uint8_t[::1] tied):
    """Find each row's first class within `slack` of its largest, and whether there are others."""
    cdef Py_ssize_t i, k
    cdef int32_t first, n_near
    cdef bint near
    cdef double top
    if not posterior.shape[0] == best.shape[0] == tied.shape[0]:
        raise ValueError("the outputs do not match the posterior")
    with nogil:
        for i in range(posterior.shape[0]):
            top, first, n_near = 0, 0, 0
            for k in range(posterior.shape[1]):
                top = max(top, posterior[i, k])
            for k in range(posterior.shape[1]):
                near = posterior[i, k] >= top - slack
                n_near += near
                first += n_near == 0
            best[i] = min(first, posterior.shape[1] - 1)
            tied[i] = n_near > 1

"""Passes that measure, and allow for, the correlation between votes on one task.

Tables are padded as in chunk.pxd. A vote in the cell c has the weight says[c] > 0. A row's
effective number of votes is (Σ weight)² / Σ weight², so votes that say little hardly count.
"""
import numpy as np

from crowdfast._kernels.chunk cimport (
    IMPOSSIBLE, MAX_CHUNK, Chunk, chunk_at, chunk_size, export, gather, impose_gold, open_rows,
    scatter, softmax, weigh,
)


cdef struct Sums:
    double products
    double noise
    double most
    double pairs
    double crowding


cdef check(const double[:, ::1] table, const double[::1] prior, const double[::1] says):
    cdef Py_ssize_t width = table.shape[1]
    if prior.shape[0] != width or width == 0 or (width != 2 and width % 4):
        raise ValueError("the table is not padded like the prior")
    if says.shape[0] != table.shape[0]:
        raise ValueError("the votes' weights do not match the table")


cdef inline void count_votes(Chunk rows, const double* says, double* votes) noexcept nogil:
    cdef Py_ssize_t i, vote
    cdef double weight, total, squares
    for i in range(rows.size):
        total, squares = 0, 1e-300
        for vote in range(rows.offsets[i], rows.offsets[i + 1]):
            weight = says[rows.cells[vote]]
            total += weight
            squares += weight * weight
        votes[i] = total * total / squares


cdef inline void add_products(
    Chunk rows, Py_ssize_t width, const double* posterior, const double* moments,
    const double* votes, Sums* out,
) noexcept nogil:
    """Over a row's ordered pairs of votes, products add up to (Σ r)² − Σ r²."""
    cdef Py_ssize_t i, k
    cdef const double* row
    cdef double squared, squares, pairs, weight = 1
    cdef Sums sums = out[0]
    for i in range(rows.size):
        row, squared, squares = moments + 2 * i * width, 0, 0
        for k in range(width):
            squared += posterior[i * width + k] * row[k] * row[k]
            squares += posterior[i * width + k] * row[width + k]
        if rows.weights:
            weight = rows.weights[i]
        pairs = weight * max(votes[i] - 1, 0)
        sums.products += weight * (squared - squares)
        sums.noise += weight * (squared - squares) * (squared - squares)
        sums.most += pairs * squares
        sums.pairs += pairs * votes[i]
        sums.crowding += pairs * votes[i] * votes[i]
    out[0] = sums


def survey(
    rows,
    const double[:, ::1] table,
    const double[::1] prior,
    const double[::1] says,
    const double[:, ::1] residuals,
    double[:, ::1] squares,
):
    """Return five sums, and add the squared posterior to `squares`, by cell.

    `residuals` is twice as wide as the table: each class's residual r, then each r². The sums are
    over rows, of: the expected product of residuals, added over pairs of votes; the square of
    that; the most that it could be; the number of pairs; and that times the number of votes.
    """
    cdef Chunk chunk, whole = open_rows(rows, table.shape[0])
    cdef Py_ssize_t k, first = 0, width = table.shape[1]
    check(table, prior, says)
    if not (
        residuals.shape[0] == squares.shape[0] == table.shape[0]
        and residuals.shape[1] == 2 * squares.shape[1] == 2 * width
    ):
        raise ValueError("the tables' shapes differ")
    cdef Py_ssize_t size = chunk_size(2 * width)
    cdef double[::1] memory = np.zeros(3 * (size + 1) * width)
    cdef double* scores = &memory[0]
    cdef double* moments = scores + size * width
    cdef double* zeros = moments + 2 * size * width
    cdef double* totals = zeros + 2 * width
    cdef double votes[MAX_CHUNK]
    cdef Sums sums = Sums(0, 0, 0, 0, 0)
    with nogil:
        while first < whole.size:
            chunk = chunk_at(whole, first, size)
            gather(chunk, &table[0, 0], &prior[0], 0, width, scores)
            impose_gold(chunk, width, scores, IMPOSSIBLE)
            softmax(scores, chunk.size, width, NULL)
            gather(chunk, &residuals[0, 0], zeros, 0, 2 * width, moments)
            count_votes(chunk, &says[0], votes)
            if width == 2:  # a constant width lets the compiler unroll
                add_products(chunk, 2, scores, moments, votes, &sums)
            else:
                add_products(chunk, width, scores, moments, votes, &sums)
            for k in range(chunk.size * width):
                scores[k] *= scores[k]
            weigh(chunk, width, scores)
            scatter(chunk, scores, width, &squares[0, 0], totals)
            first += size
    return sums.products, sums.noise, sums.most, sums.pairs, sums.crowding


def temper(
    rows,
    const double[:, ::1] table,
    const double[::1] prior,
    const double[::1] says,
    const double[::1] fallback,
    const double[::1] unvoted,
    double least,
    double correlation,
    double[:, ::1] posterior,
):
    """Fill `posterior`, dividing each row's log-odds, less those of `fallback`, by a temperature.

    For n votes that is least + (n − 1) × correlation. A row with none has the log-odds `unvoted`.
    """
    cdef Chunk chunk, whole = open_rows(rows, table.shape[0])
    cdef Py_ssize_t i, k, first = 0, width = table.shape[1]
    check(table, prior, says)
    if not fallback.shape[0] == unvoted.shape[0] == width:
        raise ValueError("the table is not padded like the prior")
    if posterior.shape[0] != whole.size or posterior.shape[1] > width:
        raise ValueError("the posterior does not match the rows")
    cdef Py_ssize_t size = chunk_size(width)
    cdef double[::1] memory = np.empty(size * width)
    cdef double* scores = &memory[0]
    cdef double* row
    cdef double trust[MAX_CHUNK]
    with nogil:
        while first < whole.size:
            chunk = chunk_at(whole, first, size)
            gather(chunk, &table[0, 0], &prior[0], 0, width, scores)
            count_votes(chunk, &says[0], trust)
            for i in range(chunk.size):
                trust[i] = 1 / (least + max(trust[i] - 1, 0) * correlation)
            for i in range(chunk.size):
                row = scores + i * width
                if chunk.offsets[i] == chunk.offsets[i + 1]:
                    for k in range(width):
                        row[k] = unvoted[k]
                else:
                    for k in range(width):
                        row[k] = trust[i] * row[k] + (1 - trust[i]) * fallback[k]
            impose_gold(chunk, width, scores, IMPOSSIBLE)
            softmax(scores, chunk.size, width, NULL)
            export(scores, chunk.size, width, posterior.shape[1], &posterior[first, 0])
            first += size

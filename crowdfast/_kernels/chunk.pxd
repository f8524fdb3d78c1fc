"""The steps of a pass, on a chunk of rows small enough to stay in cache.

Scores, tables and counts are row-major with `width` columns: the number of classes rounded up to
2, 4 or a multiple of 8, so that no row straddles a cache line that it need not. A padding class has
the log prior IMPOSSIBLE.
"""
from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.address cimport start_of
from crowdfast._kernels.hashing cimport prefetch
from crowdfast._kernels.vector cimport (
    dot_of, fast_exp, fast_log, strip, strip_add, strip_add_to, strip_join, strip_load, strip_store,
    sum_of,
)


cdef extern from *:
    const double IMPOSSIBLE "(-1e300)"


cdef enum:
    MAX_CHUNK = 1024  # rows
    NEAR = 65536      # entries of a table that fits the nearest caches
    ABREAST = 4       # rows of one length that share a loop, which saves most of its branches


cdef struct Chunk:
    Py_ssize_t size
    const int64_t* offsets  # row i has the cells offsets[i] to offsets[i + 1]
    const int32_t* cells
    const double* weights   # how many tasks a row stands for; NULL means one
    const int32_t* gold     # a row's known class, or -1; NULL means none is known
    Py_ssize_t n_cells
    Py_ssize_t end          # where the cells of all the chunks end


cdef inline Chunk open_rows(rows, Py_ssize_t n_cells) except *:
    """Point at a `Rows`, whose owner keeps it alive, once it is known to fit a table's cells."""
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const int32_t[::1] cells = rows.cells
    cdef const double[::1] weights = rows.weights
    cdef const int32_t[::1] gold = rows.gold
    if rows.n_cells != n_cells:
        raise ValueError("the table does not match the rows")
    cdef Py_ssize_t size = offsets.shape[0] - 1
    cdef Chunk whole = Chunk(size, &offsets[0], start_of(cells), NULL, NULL, n_cells, offsets[size])
    if weights is not None:
        whole.weights = start_of(weights)
    if gold is not None:
        whole.gold = start_of(gold)
    return whole


cdef inline Py_ssize_t chunk_size(Py_ssize_t width) noexcept nogil:
    return max(8, 2 * MAX_CHUNK // width)


cdef inline Chunk chunk_at(Chunk rows, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    rows.size = min(size, rows.size - first)
    rows.offsets += first
    if rows.weights:
        rows.weights += first
    if rows.gold:
        rows.gold += first
    return rows


cdef inline bint _level(Chunk rows, Py_ssize_t i) noexcept nogil:
    """Return whether ABREAST rows from i on have the same length."""
    cdef const int64_t* at = rows.offsets + i
    return i + ABREAST <= rows.size and (
        (at[1] - at[0] == at[2] - at[1]) & (at[2] - at[0] == at[4] - at[2])
        & (at[1] - at[0] == at[3] - at[2])
    )


cdef inline Py_ssize_t _cell_ahead(Chunk rows, Py_ssize_t vote, Py_ssize_t ahead) noexcept nogil:
    return rows.cells[min(vote + ahead, rows.end - 1)]


cdef inline Py_ssize_t _gather_rows(
    Chunk rows, Py_ssize_t i, const double* table, const double* prior, Py_ssize_t step,
    double* scores, Py_ssize_t width, bint multiply, bint far, int n_rows,
) noexcept nogil:
    cdef strip totals[ABREAST]
    cdef Py_ssize_t row, vote, first = rows.offsets[i], length = rows.offsets[i + 1] - first
    cdef const int32_t* cells = rows.cells + first
    for row in range(n_rows):
        strip_load(&totals[row], prior + (i + row) * step, width)
    for vote in range(length):
        for row in range(n_rows):
            if far:
                prefetch(table + _cell_ahead(rows, first + row * length + vote, 64) * width)
            strip_join(&totals[row], table + cells[row * length + vote] * width, width, multiply)
    for row in range(n_rows):
        strip_store(&totals[row], scores + (i + row) * width, width)
    return n_rows


cdef inline void _gather_strip(
    Chunk rows, const double* table, const double* prior, Py_ssize_t step, double* scores,
    Py_ssize_t width, bint multiply,
) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef bint far = rows.n_cells * width > 6 * NEAR  # loads overlap unaided for longer than stores
    while i < rows.size:
        if not _level(rows, i):
            i += _gather_rows(rows, i, table, prior, step, scores, width, multiply, far, 1)
        elif far:
            i += _gather_rows(rows, i, table, prior, step, scores, width, multiply, True, ABREAST)
        else:
            i += _gather_rows(rows, i, table, prior, step, scores, width, multiply, False, ABREAST)


cdef inline void _gather_wide(
    Chunk rows, const double* table, const double* prior, Py_ssize_t step, Py_ssize_t width,
    double* scores, bint multiply,
) noexcept nogil:
    """Read each table row from end to end, since memory gives neighbouring lines fastest."""
    cdef strip total
    cdef Py_ssize_t i, k, vote
    cdef const double* soon
    for i in range(rows.size):
        for k in range(0, width - 7, 8):
            strip_load(&total, prior + i * step + k, 8)
            strip_store(&total, scores + i * width + k, 8)
        for vote in range(rows.offsets[i], rows.offsets[i + 1]):
            soon = table + _cell_ahead(rows, vote, 2 + 512 // width) * width
            for k in range(0, width - 7, 8):
                prefetch(soon + k)
                strip_load(&total, scores + i * width + k, 8)
                strip_join(&total, table + rows.cells[vote] * width + k, 8, multiply)
                strip_store(&total, scores + i * width + k, 8)


cdef inline void _gather_held(
    Chunk rows, const double* table, const double* prior, Py_ssize_t step, Py_ssize_t width,
    double* scores, bint multiply,
) noexcept nogil:
    """Keep a row of up to four strips in registers. `width` must be a constant."""
    cdef strip totals[4]
    cdef Py_ssize_t i, k, vote
    cdef const double* soon
    cdef const double* row
    for i in range(rows.size):
        for k in range(width // 8):
            strip_load(&totals[k], prior + i * step + 8 * k, 8)
        for vote in range(rows.offsets[i], rows.offsets[i + 1]):
            soon = table + _cell_ahead(rows, vote, 2 + 512 // width) * width
            row = table + rows.cells[vote] * width
            for k in range(width // 8):
                prefetch(soon + 8 * k)
                strip_join(&totals[k], row + 8 * k, 8, multiply)
        for k in range(width // 8):
            strip_store(&totals[k], scores + i * width + 8 * k, 8)


cdef inline void _gather(
    Chunk rows, const double* table, const double* prior, Py_ssize_t step, Py_ssize_t width,
    double* scores, bint multiply,
) noexcept nogil:
    if width == 2:
        _gather_strip(rows, table, prior, step, scores, 2, multiply)
    elif width == 4:
        _gather_strip(rows, table, prior, step, scores, 4, multiply)
    elif width == 8:
        _gather_strip(rows, table, prior, step, scores, 8, multiply)
    elif width == 16:
        _gather_held(rows, table, prior, step, 16, scores, multiply)
    elif width == 24:
        _gather_held(rows, table, prior, step, 24, scores, multiply)
    elif width == 32:
        _gather_held(rows, table, prior, step, 32, scores, multiply)
    else:
        _gather_wide(rows, table, prior, step, width, scores, multiply)


cdef inline void gather(
    Chunk rows, const double* table, const double* prior, Py_ssize_t prior_step,
    Py_ssize_t width, double* scores,
) noexcept nogil:
    """Set each row's scores to its prior plus its cells' table rows (log a and log b).

    `prior_step` is 0 for one prior shared by all, or `width` for one a row, which may be `scores`.
    """
    _gather(rows, table, prior, prior_step, width, scores, False)


cdef inline void gather_products(
    Chunk rows, const double* table, const double* prior, Py_ssize_t width, double* scores
) noexcept nogil:
    """Gather probabilities in place of their logs. The caller must rule out underflow."""
    _gather(rows, table, prior, 0, width, scores, True)


cdef inline Py_ssize_t _scatter_rows(
    Chunk rows, Py_ssize_t i, const double* posterior, double* counts, double* totals,
    Py_ssize_t width, bint far, int n_rows,
) noexcept nogil:
    cdef strip held[ABREAST]
    cdef strip total
    cdef Py_ssize_t row, vote, at, first = rows.offsets[i], length = rows.offsets[i + 1] - first
    cdef Py_ssize_t n_votes = rows.offsets[rows.size] - rows.offsets[0]
    strip_load(&total, totals, width)
    for row in range(n_rows):
        strip_load(&held[row], posterior + (i + row) * width, width)
        strip_add(&total, posterior + (i + row) * width, width)
    strip_store(&total, totals, width)
    # This step waits on its stores, which leaves memory free to fetch the next chunk.
    prefetch(rows.offsets + rows.size + i)
    for vote in range(length):
        prefetch(rows.cells + n_votes + first + n_rows * vote)
        for row in range(n_rows):
            at = first + row * length + vote
            if far:
                prefetch(counts + _cell_ahead(rows, at, 48) * width)
            strip_add_to(&held[row], counts + rows.cells[at] * width, width)
    return n_rows


cdef inline void _scatter_strip(
    Chunk rows, const double* posterior, double* counts, double* totals, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef bint far = rows.n_cells * width > NEAR
    while i < rows.size:
        if not _level(rows, i):
            i += _scatter_rows(rows, i, posterior, counts, totals, width, far, 1)
        elif far:
            i += _scatter_rows(rows, i, posterior, counts, totals, width, True, ABREAST)
        else:
            i += _scatter_rows(rows, i, posterior, counts, totals, width, False, ABREAST)


cdef inline void _scatter_wide(
    Chunk rows, const double* posterior, double* counts, double* totals, Py_ssize_t width
) noexcept nogil:
    cdef strip held
    cdef Py_ssize_t i, k, vote
    cdef double* soon
    for i in range(rows.size):
        for k in range(0, width - 7, 8):
            strip_load(&held, posterior + i * width + k, 8)
            strip_add_to(&held, totals + k, 8)
        for vote in range(rows.offsets[i], rows.offsets[i + 1]):
            soon = counts + _cell_ahead(rows, vote, 2 + 512 // width) * width
            for k in range(0, width - 7, 8):
                prefetch(soon + k)
                strip_load(&held, posterior + i * width + k, 8)
                strip_add_to(&held, counts + rows.cells[vote] * width + k, 8)


cdef inline void scatter(
    Chunk rows, const double* posterior, Py_ssize_t width, double* counts, double* totals
) noexcept nogil:
    """Add each row's posterior to its cells' counts, and to the classes' totals."""
    if width == 2:
        _scatter_strip(rows, posterior, counts, totals, 2)
    elif width == 4:
        _scatter_strip(rows, posterior, counts, totals, 4)
    elif width == 8:
        _scatter_strip(rows, posterior, counts, totals, 8)
    elif width == 16:
        _scatter_wide(rows, posterior, counts, totals, 16)
    elif width == 24:
        _scatter_wide(rows, posterior, counts, totals, 24)
    elif width == 32:
        _scatter_wide(rows, posterior, counts, totals, 32)
    else:
        _scatter_wide(rows, posterior, counts, totals, width)


cdef inline void impose_gold(
    Chunk rows, Py_ssize_t width, double* scores, double ruled_out
) noexcept nogil:
    """Give `ruled_out` to every class of a gold row but its own."""
    cdef Py_ssize_t i, k
    if rows.gold:
        for i in range(rows.size):
            if rows.gold[i] >= 0:
                for k in range(width):
                    if k != rows.gold[i]:
                        scores[i * width + k] = ruled_out


cdef inline double _total(const double* x, Py_ssize_t n, const double* weights) noexcept nogil:
    return dot_of(x, weights, n) if weights else sum_of(x, n)


cdef inline double _normalise(
    double* scores, Py_ssize_t n, Py_ssize_t width, const double* weights
) noexcept nogil:
    cdef double sums[MAX_CHUNK]
    cdef double scales[MAX_CHUNK]
    cdef double* row
    cdef Py_ssize_t i, k
    for i in range(n):
        row = scores + i * width
        if width == 2:
            sums[i] = row[0] + row[1]
        else:
            sums[i] = 0
            for k in range(0, width, 4):
                sums[i] += (row[k] + row[k + 2]) + (row[k + 1] + row[k + 3])
    for i in range(n):
        scales[i] = 1 / sums[i]
        sums[i] = fast_log(sums[i])
    for i in range(n):
        for k in range(width):
            scores[i * width + k] *= scales[i]
    return _total(sums, n, weights)


cdef inline double normalise(
    double* scores, Py_ssize_t n, Py_ssize_t width, const double* weights
) noexcept nogil:
    """Divide each of n ≤ MAX_CHUNK rows by its sum, and return the total of those sums' logs."""
    if width == 2:  # a constant width lets the compiler unroll
        return _normalise(scores, n, 2, weights)
    if width == 4:
        return _normalise(scores, n, 4, weights)
    if width == 8:
        return _normalise(scores, n, 8, weights)
    if width == 16:
        return _normalise(scores, n, 16, weights)
    if width == 24:
        return _normalise(scores, n, 24, weights)
    if width == 32:
        return _normalise(scores, n, 32, weights)
    return _normalise(scores, n, width, weights)


cdef inline void _lower(
    double* scores, Py_ssize_t n, Py_ssize_t width, double* tops
) noexcept nogil:
    """Subtract from each row its largest score."""
    cdef Py_ssize_t i, k
    cdef double* row
    cdef double top
    for i in range(n):
        row = scores + i * width
        top = max(row[0], row[1])
        if width > 2:
            for k in range(0, width, 4):
                top = max(top, max(max(row[k], row[k + 2]), max(row[k + 1], row[k + 3])))
        tops[i] = top
        for k in range(width):
            row[k] -= top


cdef inline double softmax(
    double* scores, Py_ssize_t n, Py_ssize_t width, const double* weights
) noexcept nogil:
    """Turn n ≤ MAX_CHUNK rows of scores into probabilities; return the sum of log normalisers."""
    cdef double tops[MAX_CHUNK]
    cdef Py_ssize_t k
    if width == 2:
        _lower(scores, n, 2, tops)
    elif width == 4:
        _lower(scores, n, 4, tops)
    else:
        _lower(scores, n, width, tops)
    for k in range(n * width):
        scores[k] = fast_exp(scores[k])
    return _total(tops, n, weights) + normalise(scores, n, width, weights)


cdef inline void weigh(Chunk rows, Py_ssize_t width, double* posterior) noexcept nogil:
    """Multiply each row by the number of tasks that it stands for."""
    cdef Py_ssize_t i, k
    cdef double weight
    if rows.weights:
        for i in range(rows.size):
            weight = rows.weights[i]
            for k in range(0, width, 2):
                posterior[i * width + k] *= weight
                posterior[i * width + k + 1] *= weight


cdef inline void export(
    const double* posterior, Py_ssize_t n, Py_ssize_t width, Py_ssize_t n_classes, double* out
) noexcept nogil:
    """Copy n rows without their padding."""
    cdef Py_ssize_t i, k
    if n_classes == width:
        for k in range(n * width):
            out[k] = posterior[k]
    else:
        for i in range(n):
            for k in range(n_classes):
                out[i * n_classes + k] = posterior[i * width + k]

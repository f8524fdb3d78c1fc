"""Products with a chunk of features, where they lie: dense in either order, or CSR; float64 or 32.

Weights and gradients are row-major, with a row a feature and `n_out` columns. BLAS is column-major,
so it sees each of our matrices transposed.
"""
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from scipy.linalg.cython_blas cimport dgemm, dgemv, dsyrk


cdef struct Design:
    int n_rows
    int n_columns
    const char* data
    bint single        # float32
    bint by_row        # a row's entries are neighbours; otherwise a column's are
    int step           # entries from one row, or column, to the next
    const char* starts   # CSR's index pointer; NULL if dense
    const char* columns
    bint long_indices


cdef inline const char* _address(array) except? NULL:
    return <const char*><size_t>array.__array_interface__["data"][0]


cdef inline Design open_design(features, Py_ssize_t n_rows) except *:
    """Point at a `Features`, whose owner keeps it alive, once it is known to have `n_rows`."""
    cdef Design x
    if len(features) != n_rows:
        raise ValueError("the features do not match the rows")
    values = features.values
    x.n_rows, x.n_columns = n_rows, features.n_columns
    x.data, x.single = _address(values), values.itemsize == 4
    x.starts, x.columns, x.by_row = NULL, NULL, True
    if features.starts is not None:
        x.starts, x.columns = _address(features.starts), _address(features.columns)
        x.long_indices = features.columns.itemsize == 8
    else:
        x.by_row = features.by_row
        x.step = max(1, values.strides[not x.by_row] // values.itemsize)
        x.step = max(x.step, x.n_columns if x.by_row else x.n_rows)  # a lone line has any stride
    return x


cdef inline Design design_at(Design x, Py_ssize_t first, int n_rows, double* buffer) noexcept nogil:
    """Return some rows. Dense float32 ones are widened into `buffer`, n_rows × columns long."""
    cdef Py_ssize_t line, k, length = x.n_columns if x.by_row else n_rows
    cdef const float* source
    x.n_rows = n_rows
    if x.starts:
        x.starts += first * (8 if x.long_indices else 4)
        return x
    x.data += first * (x.step if x.by_row else 1) * (4 if x.single else 8)
    if x.single:
        for line in range(n_rows if x.by_row else x.n_columns):
            source = <const float*>x.data + line * x.step
            for k in range(length):
                buffer[line * length + k] = source[k]
        x.data, x.single, x.step = <const char*>buffer, False, length
    return x


cdef inline Py_ssize_t index_at(Design x, const char* indices, Py_ssize_t at) noexcept nogil:
    return (<const int64_t*>indices)[at] if x.long_indices else (<const int32_t*>indices)[at]


cdef inline double value_at(Design x, Py_ssize_t at) noexcept nogil:
    return (<const float*>x.data)[at] if x.single else (<const double*>x.data)[at]


cdef inline void _sparse_product(
    Design x, double* by_row, double* by_column, Py_ssize_t n_out, bint transposed
) noexcept nogil:
    cdef Py_ssize_t i, at, k
    cdef double value, total
    cdef double* column
    for i in range(x.n_rows):
        total = 0
        for at in range(index_at(x, x.starts, i), index_at(x, x.starts, i + 1)):
            value, column = value_at(x, at), by_column + index_at(x, x.columns, at) * n_out
            if transposed:
                for k in range(n_out):
                    column[k] += value * by_row[i * n_out + k]
            elif n_out == 1:
                total += value * column[0]
            else:
                for k in range(n_out):
                    by_row[i * n_out + k] += value * column[k]
        if n_out == 1 and not transposed:
            by_row[i] += total


cdef inline void _sparse_vector(
    Design x, double* by_row, double* by_column, bint transposed
) noexcept nogil:
    """The commonest case, float64 with 32-bit indices and one output, with no test in its loops."""
    cdef const int32_t* starts = <const int32_t*>x.starts
    cdef const int32_t* columns = <const int32_t*>x.columns
    cdef const double* values = <const double*>x.data
    cdef Py_ssize_t i, at, end
    cdef double even, odd, factor
    for i in range(x.n_rows):
        at, end = starts[i], starts[i + 1]
        if transposed:
            factor = by_row[i]
            for at in range(starts[i], end):
                by_column[columns[at]] += values[at] * factor
            continue
        even = odd = 0  # two sums, so that an addition need not wait for the last
        while at + 1 < end:
            even += values[at] * by_column[columns[at]]
            odd += values[at + 1] * by_column[columns[at + 1]]
            at += 2
        if at < end:
            even += values[at] * by_column[columns[at]]
        by_row[i] += even + odd


cdef inline void _product(
    Design x, double* by_row, double* by_column, int n_out, bint transposed
) noexcept nogil:
    """Add X @ by_column to by_row or, if `transposed`, X.T @ by_row to by_column."""
    cdef double one = 1
    cdef int unit = 1
    cdef double* source = by_row if transposed else by_column
    cdef double* target = by_column if transposed else by_row
    cdef int n_from = x.n_rows if transposed else x.n_columns
    cdef int n_to = x.n_columns if transposed else x.n_rows
    cdef int length = x.n_columns if x.by_row else x.n_rows
    cdef int n_lines = x.n_rows if x.by_row else x.n_columns
    cdef char along = c"N" if x.by_row == transposed else c"T"
    cdef char across = c"T" if x.by_row == transposed else c"N"
    cdef double* data = <double*>x.data
    if x.starts and n_out == 1 and not (x.single or x.long_indices):
        _sparse_vector(x, by_row, by_column, transposed)
    elif x.starts and n_out == 1:  # a constant lets the compiler drop the inner loops
        _sparse_product(x, by_row, by_column, 1, transposed)
    elif x.starts:
        _sparse_product(x, by_row, by_column, n_out, transposed)
    elif n_out == 1:
        dgemv(&along, &length, &n_lines, &one, data, &x.step, source, &unit, &one, target, &unit)
    else:
        dgemm(
            "N", &across, &n_out, &n_to, &n_from, &one, source, &n_out, data, &x.step, &one, target,
            &n_out,
        )


cdef inline void project(Design x, const double* weights, int n_out, double* scores) noexcept nogil:
    """Add X @ weights to `scores`."""
    _product(x, scores, <double*>weights, n_out, False)


cdef inline void accumulate(Design x, const double* by_row, int n_out, double* sums) noexcept nogil:
    """Add X.T @ by_row to `sums`."""
    _product(x, <double*>by_row, sums, n_out, True)


cdef inline void add_outer(
    Design x, const double* weights, Py_ssize_t weights_step, const double* centre,
    const double* scale, double* scratch, double* outer,
) noexcept nogil:
    """Add Σ weight z zᵀ to the lower triangle of `outer`, where z is ((x - centre) × scale, 1).

    The features must be dense. `scratch` has room for n_rows × (columns + 1).
    """
    cdef int n = x.n_rows, d = x.n_columns, size = d + 1
    cdef Py_ssize_t i, j
    cdef double root, one = 1
    cdef const double* data = <const double*>x.data
    cdef double* roots = scratch + <Py_ssize_t>d * n
    if x.by_row:
        for i in range(n):
            root = sqrt(weights[i * weights_step])
            for j in range(d):
                scratch[i * size + j] = (data[i * x.step + j] - centre[j]) * scale[j] * root
            scratch[i * size + d] = root
        dsyrk("U", "N", &size, &n, &one, scratch, &size, &one, outer, &size)
    else:
        for i in range(n):
            roots[i] = sqrt(weights[i * weights_step])
        for j in range(d):
            for i in range(n):
                scratch[j * n + i] = (data[j * x.step + i] - centre[j]) * scale[j] * roots[i]
        dsyrk("U", "T", &size, &n, &one, scratch, &n, &one, outer, &size)

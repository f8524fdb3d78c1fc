"""Each feature's sums, from which its mean and spread follow."""
import numpy as np

from crowdfast._kernels.design cimport Design, design_at, index_at, open_design, value_at
from crowdfast._kernels.vector cimport dot_of, sum_of


cdef enum:
    ROWS = 256


def add_moments(features, const double[::1] shift, double[::1] sums, double[::1] squares):
    """Add each column's Σ (x - shift) and Σ (x - shift)². Sparse features must not be shifted."""
    cdef Design x, whole = open_design(features, len(features))
    cdef Py_ssize_t i, j, d = whole.n_columns, first = 0
    cdef Py_ssize_t size = max(1, min(<Py_ssize_t>ROWS, 2**20 // d))
    cdef const double* data
    cdef double value
    cdef double column[ROWS]
    if not d == shift.shape[0] == sums.shape[0] == squares.shape[0]:
        raise ValueError("the sums do not match the features")
    cdef double[::1] buffer = np.empty(size * d if whole.single else 1)
    with nogil:
        while first < whole.n_rows:
            x = design_at(whole, first, min(size, whole.n_rows - first), &buffer[0])
            data = <const double*>x.data
            if x.starts:
                for i in range(index_at(x, x.starts, 0), index_at(x, x.starts, x.n_rows)):
                    value, j = value_at(x, i), index_at(x, x.columns, i)
                    sums[j] += value
                    squares[j] += value * value
            elif x.by_row:
                for i in range(x.n_rows):
                    for j in range(d):
                        value = data[i * x.step + j] - shift[j]
                        sums[j] += value
                        squares[j] += value * value
            else:
                for j in range(d):
                    for i in range(x.n_rows):
                        column[i] = data[j * x.step + i] - shift[j]
                    sums[j] += sum_of(column, x.n_rows)
                    squares[j] += dot_of(column, column, x.n_rows)
            first += size

"""Each feature's sums, from which its mean and spread follow."""
import numpy as np

from crowdfast._kernels.design cimport Design, design_at, index_at, open_design, value_at
from crowdfast._kernels.vector cimport dot_of, sum_of


cdef enum:
    ROWS = 256


def add_moments(
    features,
    const double[::1] weights,
    const double[::1] shift,
    double[::1] sums,
    double[::1] squares,
):
    """Add each column's Σ w (x - shift) and Σ w (x - shift)². Sparse ones must not be shifted."""
    cdef Design x, whole = open_design(features, len(features))
    cdef Py_ssize_t i, j, at, d = whole.n_columns, first = 0
    cdef Py_ssize_t size = max(1, min(<Py_ssize_t>ROWS, 2**20 // d))
    cdef const double* data
    cdef double value, weight
    cdef double column[ROWS]
    cdef double weighted[ROWS]
    if not d == len(shift) == len(sums) == len(squares) or len(weights) != len(features):
        raise ValueError("the sums do not match the features")
    cdef double[::1] buffer = np.empty(size * d if whole.single else 1)
    with nogil:
        while first < whole.n_rows:
            x = design_at(whole, first, min(size, whole.n_rows - first), &buffer[0])
            data = <const double*>x.data
            if x.starts:
                for i in range(x.n_rows):
                    weight = weights[first + i]
                    for at in range(index_at(x, x.starts, i), index_at(x, x.starts, i + 1)):
                        value, j = value_at(x, at), index_at(x, x.columns, at)
                        sums[j] += weight * value
                        squares[j] += weight * value * value
            elif x.by_row:
                for i in range(x.n_rows):
                    weight = weights[first + i]
                    for j in range(d):
                        value = data[i * x.step + j] - shift[j]
                        sums[j] += weight * value
                        squares[j] += weight * value * value
            else:
                for j in range(d):
                    for i in range(x.n_rows):
                        column[i] = data[j * x.step + i] - shift[j]
                        weighted[i] = weights[first + i] * column[i]
                    sums[j] += sum_of(weighted, x.n_rows)
                    squares[j] += dot_of(weighted, column, x.n_rows)
            first += size

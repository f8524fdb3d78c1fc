"""The weighted Laplacian of a graph that is held as a list of edges."""
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint64_t

from crowdfast._kernels.hashing cimport mix
from crowdfast._kernels.vector cimport strip, strip_add_to, strip_load


cdef enum:
    LANES = 8  # vectors that are multiplied together


cdef inline void flow(double* left, double* right, double* amounts) noexcept nogil:
    cdef strip held
    cdef Py_ssize_t k
    strip_load(&held, amounts, LANES)
    strip_add_to(&held, left, LANES)
    for k in range(LANES):
        right[k] -= amounts[k]


def multiply(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const double[::1] weights,
    const double[:, ::1] x,
    double[:, ::1] out,
):
    """Add the Laplacian's product with `x`, which has one column or eight, to `out`."""
    cdef Py_ssize_t i, k, a, b
    cdef double amounts[LANES]
    cdef double amount
    cdef const double* source = &x[0, 0]
    cdef double* target = &out[0, 0]
    if x.shape[1] != out.shape[1] or x.shape[1] not in (1, LANES):
        raise ValueError("the shapes differ")
    with nogil:
        if x.shape[1] == 1:
            for i in range(left.shape[0]):
                a, b = left[i], right[i]
                amount = weights[i] * (source[a] - source[b])
                target[a] += amount
                target[b] -= amount
        else:
            for i in range(left.shape[0]):
                a, b = LANES * <Py_ssize_t>left[i], LANES * <Py_ssize_t>right[i]
                for k in range(LANES):
                    amounts[k] = weights[i] * (source[a + k] - source[b + k])
                flow(target + a, target + b, amounts)


def add_noise(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const double[::1] weights,
    uint64_t first,
    double[:, ::1] out,
):
    """Add eight draws whose covariance is the Laplacian. Edge i is seeded by first + i."""
    cdef Py_ssize_t i, k
    cdef double signs[256][LANES]
    cdef double amounts[LANES]
    cdef double size
    cdef double* row
    if out.shape[1] != LANES:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(256):
            for k in range(LANES):
                signs[i][k] = 1 - 2 * (i >> k & 1)
        for i in range(left.shape[0]):
            size, row = sqrt(weights[i]), signs[mix(first + i + 1) >> 56]
            for k in range(LANES):
                amounts[k] = size * row[k]
            flow(&out[left[i], 0], &out[right[i], 0], amounts)


def tabulate(
    const int32_t[::1] left,
    const int32_t[::1] right,
    const double[::1] weights,
    const int32_t[::1] place,
    double[:, ::1] out,
):
    """Add each edge's weight to out[left, place[right]], unless that place is -1."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(left.shape[0]):
            if place[right[i]] >= 0:
                out[left[i], place[right[i]]] += weights[i]

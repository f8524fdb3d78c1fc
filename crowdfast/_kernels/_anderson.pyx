"""The vector arithmetic of Anderson acceleration.

BLAS could do it, but its threads would then spin on the cores that the next pass needs.
"""
from crowdfast._kernels.vector cimport dot_of


cdef enum:
    BATCH = 1024  # entries that stay in cache while each row of a history visits them


def products(const double[:, ::1] rows, const double[::1] vector, double[::1] out):
    """Set `out` to rows @ vector."""
    cdef Py_ssize_t i
    if rows.shape[0] != out.shape[0] or rows.shape[1] != vector.shape[0]:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(rows.shape[0]):
            out[i] = dot_of(&rows[i, 0], &vector[0], vector.shape[0])


def combine(
    const double[::1] base, const double[::1] weights, const double[:, ::1] rows, double[::1] out
):
    """Set `out` to base + weights @ rows."""
    cdef Py_ssize_t i, k, last, first = 0
    cdef double weight
    if not (weights.shape[0] == rows.shape[0] and base.shape[0] == rows.shape[1] == out.shape[0]):
        raise ValueError("the shapes differ")
    with nogil:
        while first < out.shape[0]:
            last = min(first + BATCH, out.shape[0])
            for k in range(first, last):
                out[k] = base[k]
            for i in range(rows.shape[0]):
                weight = weights[i]
                for k in range(first, last):
                    out[k] += weight * rows[i, k]
            first = last

"""Special functions without branches or library calls, so that loops over them vectorise."""
from libc.math cimport M_PI, sqrt

from crowdfast._kernels.vector cimport fast_log


cdef enum:
    SHIFT = 8  # Stirling's series is good to rounding from here up


cdef struct Pair:
    double re
    double im


cdef inline Pair times(Pair a, Pair b) noexcept nogil:
    """Multiply complex numbers, without C's checks for infinities."""
    return Pair(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)


cdef inline Pair scaled(Pair a, double factor) noexcept nogil:
    return Pair(a.re * factor, a.im * factor)


cdef inline Pair blend(double x, Pair a, double y, Pair b) noexcept nogil:
    return Pair(x * a.re + y * b.re, x * a.im + y * b.im)


cdef inline Pair power(Pair base, long exponent) noexcept nogil:
    cdef Pair result = Pair(1, 0)
    while exponent > 0:
        if exponent & 1:
            result = times(result, base)
        base = times(base, base)
        exponent >>= 1
    return result


cdef inline Pair phase(double angle) noexcept nogil:
    """Return exp(i angle), from Taylor series at a quarter of the reduced angle."""
    cdef double rounder = 6755399441055744.0, turns = angle * (0.5 / M_PI)
    cdef double x = (turns - ((turns + rounder) - rounder)) * (M_PI / 2), q = -x * x
    cdef double sine = 1. / 39916800 + q * (1 / 6227020800. + q * (1 / 1307674368000.))
    cdef double cosine = 1. / 479001600 + q * (1 / 87178291200. + q * (1 / 20922789888000.))
    sine = x * (1 + q * (1. / 6 + q * (1. / 120 + q * (1. / 5040 + q * (1. / 362880 + q * sine)))))
    cosine = 1. / 720 + q * (1. / 40320 + q * (1. / 3628800 + q * cosine))
    cosine = 1 + q * (1. / 2 + q * (1. / 24 + q * cosine))
    sine, cosine = 2 * sine * cosine, 1 - 2 * sine * sine
    return Pair(1 - 2 * sine * sine, 2 * sine * cosine)


cdef inline double argument(double x, double y) noexcept nogil:
    """Return the angle of x + iy for x > 0. Adding the modulus to x halves it."""
    for _ in range(3):
        x += sqrt(x * x + y * y)
    cdef double u = y / x, q = -u * u
    return 8 * u * (1 + q * (1. / 3 + q * (1. / 5 + q * (1. / 7 + q * (1. / 9 + q * (1. / 11 + q * (
        1. / 13 + q * (1. / 15 + q * (1. / 17 + q * (1. / 19 + q * (1. / 21)))))))))))


cdef inline double log_1p(double x) noexcept nogil:
    cdef double y = 1 + x
    return fast_log(y) + (x - (y - 1)) / y


cdef inline Pair _horner(Pair q, Pair tail, double coefficient) noexcept nogil:
    tail = times(q, tail)
    tail.re += coefficient
    return tail


cdef inline Pair _odd_series(
    Pair u, double c1, double c3, double c5, double c7, double c9, double c11, double c13
) noexcept nogil:
    cdef Pair q = times(u, u)
    cdef Pair tail = _horner(q, _horner(q, Pair(c13 * q.re + c11, c13 * q.im), c9), c7)
    return times(u, _horner(q, _horner(q, _horner(q, tail, c5), c3), c1))


# Stirling's series and its derivatives take u = 1/z, for |z| ≥ SHIFT.

cdef inline Pair log_gamma_tail(Pair u) noexcept nogil:
    """Return ln Γ(z) − (z − ½) ln z + z − ½ ln 2π."""
    return _odd_series(
        u, 1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360, 1. / 156
    )


cdef inline Pair digamma_tail(Pair u) noexcept nogil:
    """Return ln z − ψ(z)."""
    cdef Pair series = _odd_series(
        u, 1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760, 1. / 12
    )
    return times(u, Pair(series.re + 0.5, series.im))


cdef inline Pair trigamma_tail(Pair u) noexcept nogil:
    """Return ψ′(z) − 1/z."""
    cdef Pair series = _odd_series(
        u, 1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6
    )
    return times(times(u, u), Pair(series.re + 0.5, series.im))


cdef inline double trigamma_excess(double x) noexcept nogil:
    """Return ψ′(x) − 1/x for any x > 0, with no cancellation."""
    cdef double total = trigamma_tail(Pair(1 / (x + SHIFT), 0)).re
    cdef int j
    for j in range(SHIFT):
        total += 1 / ((x + j) * (x + j) * (x + j + 1))
    return total

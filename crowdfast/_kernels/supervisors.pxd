"""What the efficiency formula needs of a supervisor: its transforms and its information.

A supervisor reports z with density g0 or g1. With s = log(g1/g0), and r the derivative of s by
its unknown parameters, its transforms at t are ∫ b bᵀ √(g0 g1) exp(its) dz for b = (r, 1). Each
function fills the upper triangle of that matrix, row by row, with n values of t an entry.
"""
from libc.math cimport fabs, log, log1p, sqrt

from crowdfast._kernels.special cimport (
    SHIFT, Pair, argument, blend, digamma_tail, log_1p, log_gamma_tail, phase, power, scaled, times,
    trigamma_excess, trigamma_tail,
)
from crowdfast._kernels.vector cimport fast_exp


cdef inline void beta_transforms(
    double m, double n, const double* t, Py_ssize_t size, Pair* out
) noexcept nogil:
    """With g = (m + n)/2 + i(n − m)t, the last entry is |Γ(g)|² / (Γ(m) Γ(n)); r is logit z.

    The gamma functions are shifted up to where Stirling's series holds. Their large terms cancel
    by algebra, so that nothing is lost when m and n are large.
    """
    cdef double a = (m + n) / 2, far = a + SHIFT, gap = (n - m) / 2, product = 1
    cdef double b, inverse, ratio, angle, im_digamma, re_trigamma, k0
    cdef Pair u
    cdef Py_ssize_t i
    cdef int j
    cdef double offset = (
        (m + SHIFT - 0.5) * log1p(-gap / far) + log_gamma_tail(Pair(1 / (m + SHIFT), 0)).re
        + (n + SHIFT - 0.5) * log1p(gap / far) + log_gamma_tail(Pair(1 / (n + SHIFT), 0)).re
    )
    for j in range(SHIFT):
        product *= (m + j) * (n + j)
    for i in range(size):
        b, ratio, im_digamma, re_trigamma = 2 * gap * t[i], product, 0, 0
        for j in range(SHIFT):
            inverse = 1 / ((a + j) * (a + j) + b * b)
            ratio *= inverse
            im_digamma += b * inverse
            re_trigamma += ((a + j) * (a + j) - b * b) * inverse * inverse
        inverse = 1 / (far * far + b * b)
        u, angle = Pair(far * inverse, -b * inverse), argument(far, b)
        im_digamma += angle - digamma_tail(u).im
        re_trigamma += u.re + trigamma_tail(u).re
        k0 = ratio * fast_exp(
            (far - 0.5) * log_1p(b * b * (1 / (far * far)))
            - 2 * b * angle + 2 * log_gamma_tail(u).re - offset
        )
        out[i] = Pair((2 * re_trigamma - 4 * im_digamma * im_digamma) * k0, 0)
        out[size + i] = Pair(0, 2 * im_digamma * k0)
        out[2 * size + i] = Pair(k0, 0)


cdef inline double beta_information(double m, double n) noexcept nogil:
    """Return the information on n − m with m + n unknown: (AB − C(A + B)) / (A + B − 4C).

    A, B and C are ψ′ at m, n and m + n. Their leading terms 1/x are cancelled by algebra.
    """
    cdef double a = trigamma_excess(m), b = trigamma_excess(n), c = trigamma_excess(m + n)
    return (
        ((a * m / n + b * n / m) / (m + n) + a * b - c * (a + b + 1 / m + 1 / n))
        / ((m - n) * (m - n) / (m * n * (m + n)) + a + b - 4 * c)
    )


cdef inline double safe_log(double probability) noexcept nogil:
    """An impossible report has no weight, so any finite log will do for it."""
    return log(max(probability, 1e-300))


cdef inline void flip_transforms(
    double rate, const double* t, Py_ssize_t size, Pair* out
) noexcept nogil:
    """The unknown is the log-odds of a right label, so that r = ±1."""
    cdef double odds = safe_log(1 - rate) - safe_log(rate), overlap = 2 * sqrt(rate * (1 - rate))
    cdef Pair wave
    cdef Py_ssize_t i
    for i in range(size):
        wave = scaled(phase(odds * t[i]), overlap)
        out[i] = out[2 * size + i] = Pair(wave.re, 0)
        out[size + i] = Pair(0, wave.im)


cdef inline double flip_information(double rate) noexcept nogil:
    return rate * (1 - rate)


cdef inline void normal_transforms(
    double separation, const double* t, Py_ssize_t size, Pair* out
) noexcept nogil:
    """The logit of z, over its standard deviation, is r; its two means are `separation` apart."""
    cdef double d = fabs(separation), k0
    cdef Py_ssize_t i
    for i in range(size):
        k0 = fast_exp(-d * d * (t[i] * t[i] / 2 + 0.125))
        out[i] = Pair((1 - d * d * t[i] * t[i]) * k0, 0)
        out[size + i] = Pair(0, d * t[i] * k0)
        out[2 * size + i] = Pair(k0, 0)


cdef inline double normal_information(double separation) noexcept nogil:
    return 1 / (4 + 2 * separation * separation)


cdef inline void votes_transforms(
    double alpha, double beta, double votes, const double* t, Py_ssize_t size, Pair* out
) noexcept nogil:
    """Interchangeable votes: s and r are sums, so the transforms are powers of one vote's.

    The unknowns are the log-odds of the sensitivity α and the specificity β. A yes has
    r = (1 − α, β), and a no has r = (−α, β − 1).
    """
    cdef double s_yes = safe_log(alpha) - safe_log(1 - beta), w_yes = sqrt(alpha * (1 - beta))
    cdef double s_no = safe_log(1 - alpha) - safe_log(beta), w_no = sqrt((1 - alpha) * beta)
    cdef double r_yes[2]
    cdef double r_no[2]
    cdef Pair first[2]
    cdef Pair yes, no, one, but_two, but_one, second
    cdef Py_ssize_t i, j, k, entry
    r_yes[0], r_yes[1], r_no[0], r_no[1] = 1 - alpha, beta, -alpha, beta - 1
    for i in range(size):
        out[i] = scaled(phase(s_yes * t[i]), w_yes)
        out[size + i] = scaled(phase(s_no * t[i]), w_no)
    for i in range(size):
        yes, no, entry = out[i], out[size + i], 0
        one = blend(1, yes, 1, no)
        but_two = power(one, <long>votes - 2)
        but_one = times(but_two, one) if votes > 1 else Pair(1, 0)
        for j in range(2):
            first[j] = blend(r_yes[j], yes, r_no[j], no)
        for j in range(2):
            for k in range(j, 2):
                second = blend(r_yes[j] * r_yes[k], yes, r_no[j] * r_no[k], no)
                out[entry * size + i] = blend(
                    votes, times(but_one, second),
                    votes * (votes - 1), times(but_two, times(first[j], first[k])),
                )
                entry += 1
            out[entry * size + i] = scaled(times(but_one, first[j]), votes)
            entry += 1
        out[entry * size + i] = times(but_one, one)


cdef inline void votes_information(
    double alpha, double beta, double votes, double prevalence, double* out
) noexcept nogil:
    out[0] = votes * prevalence * alpha * (1 - alpha)
    out[1] = out[2] = 0
    out[3] = votes * (1 - prevalence) * beta * (1 - beta)

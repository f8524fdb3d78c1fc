/* Vector maths that Cython cannot spell. Each function is inlined into its caller, so it takes
 * the instruction set of the module being built. Needs GCC or Clang. */
#ifndef CROWDFAST_VECTOR_H
#define CROWDFAST_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE uint64_t bits_of(double x) { uint64_t u; memcpy(&u, &x, 8); return u; }
INLINE double double_of(uint64_t u) { double x; memcpy(&x, &u, 8); return x; }

/* exp(x) for x <= 700, to about 2 ulp. Unlike libm's, a loop over it vectorises. It is exactly 0
 * below -600, which keeps later products clear of slow denormals. */
INLINE double fast_exp(double x) {
    const double rounder = 0x1.8p52;
    double clamped = x < -600.0 ? -600.0 : x;
    double shifted = clamped * 1.4426950408889634 + rounder, n = shifted - rounder;
    double r = (clamped - n * 0x1.62e42feep-1) - n * 0x1.a39ef35793c76p-33, q = r * r;
    /* The Taylor series, in two chains that run side by side. */
    double even = 1. / 2 + q * (1. / 24 + q * (1. / 720 + q * (1. / 40320
                  + q * (1. / 3628800 + q * (1. / 479001600)))));
    double odd = 1. + q * (1. / 6 + q * (1. / 120 + q * (1. / 5040
                 + q * (1. / 362880 + q * (1. / 39916800)))));
    double y = double_of(bits_of(1. + (r * odd + q * even)) + (bits_of(shifted) << 52));
    return x < -600.0 ? 0.0 : y;
}

/* log(x) for normal x > 0: x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1)). */
INLINE double fast_log(double x) {
    const uint64_t root_half = 0x3fe6a09e667f3bcdULL, one = 0x3ff0000000000000ULL;
    uint64_t u = bits_of(x) + (one - root_half);
    double e = double_of((u >> 52) | 0x4330000000000000ULL) - (0x1p52 + 1023);
    double m = double_of((u & 0x000fffffffffffffULL) + root_half);
    double s = (m - 1.) / (m + 1.), q = s * s, f = q * q;
    double even = 2. / 3 + f * (2. / 7 + f * (2. / 11 + f * (2. / 15 + f * (2. / 19))));
    double odd = 2. / 5 + f * (2. / 9 + f * (2. / 13 + f * (2. / 17)));
    return e * 0.6931471805599453 + s * (2. + (q * even + f * odd));
}

INLINE double sum_of(const double *x, ptrdiff_t n) {
    double total = 0;
#pragma omp simd reduction(+ : total) simdlen(16)
    for (ptrdiff_t i = 0; i < n; i++) total += x[i];
    return total;
}

INLINE double dot_of(const double *x, const double *y, ptrdiff_t n) {
    double total = 0;
#pragma omp simd reduction(+ : total) simdlen(16)
    for (ptrdiff_t i = 0; i < n; i++) total += x[i] * y[i];
    return total;
}

/* A strip is 2, 4 or 8 neighbouring doubles of a table row, held in registers. `lanes` must be a
 * constant at the call, so that the branches below vanish. */
#define VECTOR(name, lanes) \
    typedef double name __attribute__((vector_size(8 * lanes), aligned(8), may_alias))
VECTOR(pair, 2);
VECTOR(quad, 4);
#define ON(type, field, at, statement) { type *held = &s->field, *row = (type *)p + at; statement; }
#ifdef __AVX512F__
VECTOR(octet, 8);
typedef struct { pair two; quad low; octet eight; } strip;
#define ON_EIGHT(statement) ON(octet, eight, 0, statement)
#else
typedef struct { pair two; quad low, high; } strip;
#define ON_EIGHT(statement) { ON(quad, low, 0, statement) ON(quad, high, 1, statement) }
#endif
#define APPLY(statement)                             \
    if (lanes == 2) ON(pair, two, 0, statement)      \
    else if (lanes == 4) ON(quad, low, 0, statement) \
    else ON_EIGHT(statement)

INLINE void strip_load(strip *s, const double *p, int lanes) { APPLY(*held = *row) }
INLINE void strip_add(strip *s, const double *p, int lanes) { APPLY(*held += *row) }
INLINE void strip_store(strip *s, double *p, int lanes) { APPLY(*row = *held) }
INLINE void strip_add_to(strip *s, double *p, int lanes) { APPLY(*row += *held) }
INLINE void strip_join(strip *s, const double *p, int lanes, int multiply) {
    APPLY(*held = multiply ? *held * *row : *held + *row)
}

#endif

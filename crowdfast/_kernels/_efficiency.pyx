"""The relative efficiency of any supervisor, by an adaptive trapezoid rule.

The information that hiding the class loses is a matrix D of double integrals over b = (r, 1, x).
The Fourier transform of sech turns each into a single one (docs/efficiency.md derives it):

    D = exp(−Δ²/8) / √W · Re ∫₀^∞ sech(πt) exp(iλt − Δ²t²/2) X(t) K(t) dt

K holds the supervisor's transforms, and X is 1, iΔt or 1 − Δ²t² for the powers of x. The
integrand is analytic, so halving the step squares the error; each halving is one level of nodes.
"""
cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.math cimport INFINITY, M_PI, exp, fabs, log, sqrt
from libc.string cimport memcmp, memcpy, memset

from crowdfast._kernels.special cimport Pair, phase, scaled
from crowdfast._kernels.supervisors cimport (
    beta_information, beta_transforms, flip_information, flip_transforms, normal_information,
    normal_transforms, votes_information, votes_transforms,
)
from crowdfast._kernels.vector cimport dot_of, fast_exp


cdef enum Family:
    BETA, FLIP, NORMAL, VOTES, FOREST

cdef enum:
    MAX_LEVELS = 8
    MAX_NODES = 1024  # in one level
    N_PARAMETERS = 3
    DEPTH = 40  # exp(−DEPTH) is below rounding

cdef dict FAMILIES = {"beta": BETA, "flip": FLIP, "logistic-normal": NORMAL, "votes": VOTES}


cdef struct Level:
    int size  # nodes whose values below are up to date
    double* t
    double* sech
    Pair* transforms


cdef struct Population:
    double prevalence
    double spread    # W = π0 π1
    double log_odds  # λ
    double delta
    double n_features


cdef void* resized(void* memory, size_t n_doubles) except NULL nogil:
    memory = PyMem_RawRealloc(memory, n_doubles * sizeof(double))
    if not memory:
        with gil:
            raise MemoryError
    return memory


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Rule:
    """One thread's nodes and sums. Transforms are kept while the supervisor stays the same."""
    cdef Family family
    cdef object forest
    cdef const double[:, :, ::1] forest_information
    cdef double parameters[N_PARAMETERS]
    cdef Py_ssize_t k  # the supervisor's unknowns
    cdef double tol, first_step
    cdef bint degenerate  # the last formula met a matrix that was not positive definite
    cdef Level levels[MAX_LEVELS]
    cdef double* sums         # D before scaling, (k + 2)²
    cdef double* scratch      # (k + 2)²
    cdef double* information  # J, k²

    def __cinit__(self, family, double tol):
        if isinstance(family, str):
            self.family = FAMILIES[family]
            self.k = 2 if self.family == VOTES else 1
        else:
            self.family, self.forest, self.forest_information = FOREST, family, family.information
            self.k = self.forest_information.shape[1]
            if self.forest_information.shape[0] != 2 or self.forest_information.shape[2] != self.k:
                raise ValueError("the information is not a square for each class")
        self.tol = tol
        self.first_step = M_PI / (6 - log(tol))
        self.sums = <double*>resized(NULL, 3 * (self.k + 2) * (self.k + 2))
        self.scratch = self.sums + (self.k + 2) * (self.k + 2)
        self.information = self.scratch + (self.k + 2) * (self.k + 2)

    def __dealloc__(self):
        cdef int level
        PyMem_RawFree(self.sums)
        for level in range(MAX_LEVELS):
            PyMem_RawFree(self.levels[level].t)

    cdef void use(self, const double* parameters, double prevalence) noexcept nogil:
        """Take up a cell's supervisor, and set its information."""
        cdef double* p = self.parameters
        cdef size_t size = sizeof(self.parameters)
        cdef bint changed = not self.levels[0].size or memcmp(p, parameters, size)
        cdef Py_ssize_t i, j
        if changed:
            memcpy(p, parameters, size)
            for i in range(MAX_LEVELS):
                self.levels[i].size = 0
        if self.family == BETA and changed:
            self.information[0] = beta_information(p[0], p[1])
        elif self.family == FLIP:
            self.information[0] = flip_information(p[0])
        elif self.family == NORMAL:
            self.information[0] = normal_information(p[0])
        elif self.family == VOTES:
            votes_information(p[0], p[1], p[2], prevalence, self.information)
        elif self.family == FOREST:
            for i in range(self.k):
                for j in range(self.k):
                    self.information[i * self.k + j] = (
                        (1 - prevalence) * self.forest_information[0, i, j]
                        + prevalence * self.forest_information[1, i, j]
                    )

    cdef int tabulate(self, Level* level, double start, double spacing, int size) except -1 nogil:
        """Give a level `size` nodes, with all that does not depend on the population."""
        cdef double* p = self.parameters
        cdef double decay
        cdef int i
        level.t = <double*>resized(level.t, size * (2 + (self.k + 1) * (self.k + 2)))
        level.size, level.sech = size, level.t + size
        level.transforms = <Pair*>(level.sech + size)
        for i in range(size):
            level.t[i] = start + i * spacing
            decay = fast_exp(-M_PI * level.t[i])
            level.sech[i] = 2 * decay / (1 + decay * decay)
        if start == 0:
            level.sech[0] = 0.5  # the trapezoid's end
        if self.family == BETA:
            beta_transforms(p[0], p[1], level.t, size, level.transforms)
        elif self.family == FLIP:
            flip_transforms(p[0], level.t, size, level.transforms)
        elif self.family == NORMAL:
            normal_transforms(p[0], level.t, size, level.transforms)
        elif self.family == VOTES:
            votes_transforms(p[0], p[1], p[2], level.t, size, level.transforms)
        else:
            with gil:
                self.ask_forest(level)
        return 0

    cdef int ask_forest(self, Level* level) except -1:
        cdef const double[:, ::1] values = self.forest.transforms(
            [level.t[i] for i in range(level.size)]
        ).view("float64")
        if 2 * values.shape[0] != (self.k + 1) * (self.k + 2) or values.shape[1] != 2 * level.size:
            raise ValueError("the transforms do not match the information")
        memcpy(level.transforms, &values[0, 0], values.shape[0] * level.size * sizeof(Pair))
        return 0

    cdef void accumulate(self, Level* level, int size, Population* at) noexcept nogil:
        """Add a level's first `size` nodes to the sums."""
        # Conjugate weights for 1, x and x², so that a real part is a plain dot product.
        cdef Pair plain[MAX_NODES]
        cdef Pair linear[MAX_NODES]
        cdef Pair square[MAX_NODES]
        cdef Pair weight
        cdef double x
        cdef double* entry = <double*>level.transforms
        cdef Py_ssize_t i, j, k = self.k, width = k + 2
        for i in range(size):
            x = at.delta * level.t[i]
            weight = scaled(phase(-at.log_odds * level.t[i]), level.sech[i] * fast_exp(-x * x / 2))
            plain[i] = weight
            linear[i] = Pair(x * weight.im, -x * weight.re)
            square[i] = scaled(weight, 1 - x * x)
        for i in range(k + 1):
            for j in range(i, k + 1):
                self.sums[i * width + j] += dot_of(entry, <double*>plain, 2 * size)
                if j == k:
                    self.sums[i * width + k + 1] += dot_of(entry, <double*>linear, 2 * size)
                if i == k:
                    self.sums[width * width - 1] += dot_of(entry, <double*>square, 2 * size)
                entry += 2 * level.size

    cdef double formula(self, Population* at, double scale, double nudge) noexcept nogil:
        """Return Eff_p for D = scale × sums, its diagonal raised by `nudge` of its size."""
        cdef Py_ssize_t i, j, pivot, k = self.k, width = k + 2
        cdef double* left = self.scratch
        cdef Pair* at_zero = self.levels[0].transforms
        cdef double factor, known, delta = at.delta, kappa = 1 + at.spread * delta * delta

        # Eliminating the supervisor's unknowns from (J/W, 0) − D leaves −F in the corner.
        for i in range(width):
            for j in range(i, width):
                left[i * width + j] = -scale * self.sums[i * width + j]
                if j < k:
                    left[i * width + j] += self.information[i * k + j] / at.spread
        self.degenerate = False
        for pivot in range(k):
            left[pivot * width + pivot] -= nudge * at_zero.re
            at_zero += (k + 1 - pivot) * self.levels[0].size
            known = self.information[pivot * k + pivot]
            # A parameter on its boundary, or one that others fix, has nothing to estimate.
            if left[pivot * width + pivot] * at.spread > 1e-14 * known:
                for i in range(pivot + 1, width):
                    factor = left[pivot * width + i] / left[pivot * width + pivot]
                    for j in range(i, width):
                        left[i * width + j] -= factor * left[pivot * width + j]
            elif known > 0:
                self.degenerate = True
        nudge *= max(at_zero.re, 0.1)

        # v is H⁻¹, the variance under perfect labels; s is H − F; a is (Δ, −λ).
        cdef double v00 = 1 + delta * delta / 4, v01 = (at.prevalence - 0.5) * delta
        cdef double v11 = 2 * kappa - 1, unit = 1 / (v00 * v11 - v01 * v01), a1 = -at.log_odds
        cdef double s00 = unit * v11 + left[k * width + k] - nudge
        cdef double s01 = -unit * v01 + left[k * width + k + 1]
        cdef double s11 = unit * v00 + left[width * width - 1] - nudge
        cdef double perfect = v00 * delta * delta + 2 * v01 * delta * a1 + v11 * a1 * a1
        cdef double noisy = s11 * delta * delta - 2 * s01 * delta * a1 + s00 * a1 * a1
        cdef double determinant = s00 * s11 - s01 * s01
        cdef double one = perfect * determinant / noisy if determinant > 0 and s00 > 0 else 0
        cdef double many = 1 - kappa * (scale * self.sums[k * width + k] + nudge)
        one, many = min(max(one, 0.0), 1.0), min(max(many, 0.0), 1.0)
        self.degenerate |= one == 0

        # Errors add, so Eff_p is a harmonic mean of Eff_1 and Eff_∞.
        if at.n_features == 1 or at.n_features == INFINITY:
            return one if at.n_features == 1 else many
        cdef double share = perfect / (perfect + (at.n_features - 1) * kappa * delta * delta)
        return min(1 / (share / one + (1 - share) / many), 1.0) if one > 0 and many > 0 else 0

    cdef int integrate(self, Population* at, double* value, double* error) except -1 nogil:
        """Halve the step until two results agree, or the step's own error is below rounding."""
        cdef double rarity = -log(at.spread), square = at.delta * at.delta
        cdef double height = exp(rarity / 2 - square / 8)
        # Past `end`, the integrand's envelope is below rounding.
        cdef double depth = max(DEPTH + rarity / 2 - square / 8, 1.0)
        cdef double end = 2 * depth / (M_PI + sqrt(M_PI * M_PI + 2 * square * depth))
        cdef double step = self.first_step, spacing = step, coarse = 0
        cdef int level, size
        memset(self.sums, 0, (self.k + 2) * (self.k + 2) * sizeof(double))
        for level in range(MAX_LEVELS):
            size = min(8 * (<int>(end / spacing) // 8 + 1), <int>MAX_NODES)
            if self.levels[level].size < size:
                self.tabulate(&self.levels[level], step if level else 0, spacing, size)
            self.accumulate(&self.levels[level], size, at)
            if level:
                value[0] = self.formula(at, height * step, 0)
                error[0] = fabs(value[0] - coarse)
                # Degenerate results may agree only because the step's error has swamped both.
                if error[0] <= self.tol and not self.degenerate:
                    break
                if M_PI / spacing > 1.4 * DEPTH + rarity:
                    break
            # The nudge is the size of the sums' rounding, so that the estimate covers that too.
            coarse = self.formula(at, height * step, 1e-15 * height)
            spacing, step = step, step / 2
        if value[0] == 0:  # a nudge down cannot move it, so see how far rounding could have
            error[0] = max(error[0], self.formula(at, height * step, -1e-15 * height))
        return 0


def efficiency(family, const double[:, ::1] cells, double tol, double[:, ::1] out):
    """Set each row of `out` to a cell's relative efficiency, and an estimate of its error.

    A cell is prevalence, Δ, the number of features, and three parameters of the supervisor.
    `family` is a name, or an object with `information` by class and `transforms(t)`.
    """
    if cells.shape[1] != 3 + N_PARAMETERS or out.shape[0] != cells.shape[0] or out.shape[1] != 2:
        raise ValueError("the output does not match the cells")
    if not 0 < tol < 1:
        raise ValueError("the tolerance is out of range")
    cdef Rule rule = Rule(family, tol)
    cdef Population at
    cdef Py_ssize_t i
    with nogil:
        for i in range(cells.shape[0]):
            at.prevalence, at.n_features = cells[i, 0], cells[i, 2]
            if not (0 < at.prevalence < 1 and cells[i, 1] > 0):
                with gil:
                    raise ValueError("a cell is out of range")
            # Below 1e-4 rounding would cost more than the change in Δ; by 100 the result is 1.
            at.delta = min(max(cells[i, 1], 1e-4), 100.0)
            at.spread = at.prevalence * (1 - at.prevalence)
            at.log_odds = log(at.prevalence / (1 - at.prevalence))
            rule.use(&cells[i, 3], at.prevalence)
            rule.integrate(&at, &out[i, 0], &out[i, 1])

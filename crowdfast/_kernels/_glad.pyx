"""GLAD's pass, which sums over each task's ease as well as its class.

A worker of ability α is right on a task of ease β with probability σ(αβ). Ease has LEVELS equally
likely values, so that a row of a table is one strip. A vote's log-odds for its own label are
αβ + log(K - 1), so a class needs only its number of votes and its voters' total ability. The
classes without votes are all alike, and share an entry. A task's cost thus does not grow with K.
"""
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from libc.stdint cimport int32_t

from crowdfast._kernels.chunk cimport IMPOSSIBLE, Chunk, open_rows
from crowdfast._kernels.hashing cimport prefetch
from crowdfast._kernels.vector cimport (
    fast_exp, fast_log, strip, strip_add, strip_add_to, strip_load, strip_store,
)


cdef enum:
    LEVELS = 8
    GROUP = 32  # tasks that take each step together, so that none waits for its own last step


cdef struct Support:  # what one task's votes say for a class
    double votes
    double ability
    Py_ssize_t entry


cdef struct Task:
    Py_ssize_t first, end  # its entries
    double n_last          # the prior of the last one's classes, in classes of mean prior
    double top             # what was taken from its log-probabilities
    double mass            # the sum of its probabilities


cdef struct Pass:
    Chunk rows
    const int32_t* worker
    const int32_t* label
    Py_ssize_t n_classes
    const double* prior      # by class, with a mean of 1
    const double* log_class  # its log, and 0 for the classes without votes
    const double* ability
    const double* log_wrong
    double log_others
    double ease[LEVELS]
    double log_prior[LEVELS]
    Support* support    # by class; votes and ability are zero between tasks
    Py_ssize_t* listed  # each entry's class; n_classes stands for those without votes
    double* joint       # entries × levels


cdef inline double total(const double* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


cdef inline double largest(const double* x) noexcept nogil:
    return max(max(max(x[0], x[4]), max(x[2], x[6])), max(max(x[1], x[5]), max(x[3], x[7])))


cdef inline Task score(Pass* p, Py_ssize_t i, Py_ssize_t first) noexcept nogil:
    """Write row i's entries from `first` on: log P(votes, class, level), less the largest."""
    cdef strip held
    cdef double[LEVELS] all_wrong, tops
    cdef double ability, shift
    cdef Py_ssize_t vote, j, k, g, entry, end = first
    cdef Py_ssize_t gold = p.rows.gold[i] if p.rows.gold else -1
    cdef Py_ssize_t last_vote = p.rows.offsets[p.rows.size] - 1
    strip_load(&held, p.log_prior, LEVELS)
    for vote in range(p.rows.offsets[i], p.rows.offsets[i + 1]):
        prefetch(p.worker + p.rows.cells[min(vote + 48, last_vote)])
        j = p.worker[p.rows.cells[min(vote + 24, last_vote)]]
        prefetch(p.log_wrong + j * LEVELS)
        j, k = p.worker[p.rows.cells[vote]], p.label[p.rows.cells[vote]]
        strip_add(&held, p.log_wrong + j * LEVELS, LEVELS)
        p.listed[end] = k
        end += p.support[k].votes == 0
        p.support[k].votes += 1
        p.support[k].ability += p.ability[j]
    strip_store(&held, all_wrong, LEVELS)

    cdef Py_ssize_t n_unvoted = p.n_classes - (end - first)
    cdef Task task = Task(first, end + (n_unvoted > 0), 1, 0, 0)
    if n_unvoted:
        task.n_last = p.n_classes
        for entry in range(first, end):
            task.n_last -= p.prior[p.listed[entry]]
    p.listed[end] = p.n_classes
    if gold >= 0 and p.support[gold].votes == 0:
        p.listed[end], task.n_last = gold, 1

    for g in range(LEVELS):
        tops[g] = IMPOSSIBLE
    for entry in range(first, task.end):
        k = p.listed[entry]
        ability, shift = p.support[k].ability, p.support[k].votes * p.log_others + p.log_class[k]
        if gold >= 0 and k != gold:
            shift = IMPOSSIBLE
        p.support[k].votes = p.support[k].ability = 0
        for g in range(LEVELS):
            p.joint[entry * LEVELS + g] = all_wrong[g] + ability * p.ease[g] + shift
            tops[g] = max(tops[g], p.joint[entry * LEVELS + g])
    task.top = largest(tops)
    for entry in range(first, task.end):
        for g in range(LEVELS):
            p.joint[entry * LEVELS + g] -= task.top
    return task


cdef inline void add_up(Pass* p, Task* task, double* levels) noexcept nogil:
    """Sum a task's probabilities over its classes."""
    cdef Py_ssize_t entry, g
    for g in range(LEVELS):
        levels[g] = task.n_last * p.joint[(task.end - 1) * LEVELS + g]
    for entry in range(task.first, task.end - 1):
        for g in range(LEVELS):
            levels[g] += p.joint[entry * LEVELS + g]
    task.mass = total(levels)


cdef inline void count(
    Pass* p, Py_ssize_t i, Task* task, const double* levels, double scale, double* counts
) noexcept nogil:
    cdef strip met, right
    cdef double[LEVELS] scaled
    cdef Py_ssize_t entry, g, vote, j, k, last_vote = p.rows.offsets[p.rows.size] - 1
    for g in range(LEVELS):
        scaled[g] = scale * levels[g]
    strip_load(&met, scaled, LEVELS)
    for entry in range(task.first, task.end):
        p.support[p.listed[entry]].entry = entry
        for g in range(LEVELS):
            p.joint[entry * LEVELS + g] *= scale
    for vote in range(p.rows.offsets[i], p.rows.offsets[i + 1]):
        j = p.worker[p.rows.cells[min(vote + 24, last_vote)]]
        prefetch(counts + 2 * j * LEVELS)
        prefetch(counts + (2 * j + 1) * LEVELS)
        j, k = p.worker[p.rows.cells[vote]], p.label[p.rows.cells[vote]]
        strip_load(&right, p.joint + p.support[k].entry * LEVELS, LEVELS)
        strip_add_to(&met, counts + 2 * j * LEVELS, LEVELS)
        strip_add_to(&right, counts + (2 * j + 1) * LEVELS, LEVELS)


cdef inline void export(Pass* p, Task* task, double* posterior) noexcept nogil:
    cdef Py_ssize_t k, entry = task.end - 1
    cdef double unvoted = 0
    if p.listed[entry] == p.n_classes:
        unvoted = total(p.joint + entry * LEVELS) / task.mass
    for k in range(p.n_classes):
        posterior[k] = unvoted * p.prior[k]
    for entry in range(task.first, task.end):
        if p.listed[entry] < p.n_classes:
            posterior[p.listed[entry]] = total(p.joint + entry * LEVELS) / task.mass


def run(
    rows,
    const int32_t[::1] worker,
    const int32_t[::1] label,
    const double[::1] prior,
    const double[::1] log_class,
    const double[::1] ability,
    const double[::1] ease,
    const double[:, ::1] log_wrong,
    double[:, ::1] counts,
    double[:, ::1] posterior,
    double[:, ::1] levels,
):
    """Return the rows' log-likelihood, and fill whichever outputs are not None.

    `worker` and `label` describe the cells. To each worker's row of `counts` are added their
    expected votes at each level, and then their expected right ones. `posterior` and `levels`
    get each task's probabilities. `prior` is by class, with a mean of 1, and `log_class` is its
    log, followed by a 0.
    """
    cdef Pass p
    cdef Py_ssize_t n_classes = prior.shape[0]
    p.rows = open_rows(rows, worker.shape[0])
    cdef bint counting = counts is not None
    cdef bint by_class = posterior is not None, by_level = levels is not None
    if not (
        0 < n_classes == len(log_class) - 1
        and (len(label), len(ease)) == (len(worker), LEVELS)
        and (len(log_wrong), log_wrong.shape[1]) == (len(ability), LEVELS)
        and (not counting or (len(counts), counts.shape[1]) == (len(ability), 2 * LEVELS))
        and (not by_class or (len(posterior), posterior.shape[1]) == (p.rows.size, n_classes))
        and (not by_level or (len(levels), levels.shape[1]) == (p.rows.size, LEVELS))
    ):
        raise ValueError("the shapes differ")

    cdef Py_ssize_t at, g, size, end, first = 0, room = GROUP * (n_classes + 1)
    p.worker, p.label, p.n_classes = &worker[0], &label[0], n_classes
    p.ability, p.log_wrong = &ability[0], &log_wrong[0, 0]
    p.prior, p.log_class = &prior[0], &log_class[0]
    p.log_others = fast_log(max(1, n_classes - 1))
    for g in range(LEVELS):
        p.ease[g], p.log_prior[g] = ease[g], -fast_log(n_classes * LEVELS)
    cdef void* memory = PyMem_RawCalloc(
        room + 1, LEVELS * sizeof(double) + sizeof(Py_ssize_t) + sizeof(Support)
    )
    if not memory:
        raise MemoryError
    p.joint = <double*>((<size_t>memory + 63) // 64 * 64)
    p.listed = <Py_ssize_t*>(p.joint + room * LEVELS)
    p.support = <Support*>(p.listed + room)

    cdef Task[GROUP] tasks
    cdef double[GROUP * LEVELS] sums
    cdef double[GROUP] logs
    cdef double weight, log_likelihood = 0
    with nogil:
        while first < p.rows.size:
            size, end = min(<Py_ssize_t>GROUP, p.rows.size - first), 0
            for at in range(size):
                tasks[at] = score(&p, first + at, end)
                end = tasks[at].end
            for at in range(end * LEVELS):
                p.joint[at] = fast_exp(p.joint[at])
            for at in range(size):
                add_up(&p, &tasks[at], &sums[at * LEVELS])
                logs[at] = tasks[at].mass
            for at in range(size):
                logs[at] = fast_log(logs[at])
            for at in range(size):
                weight = p.rows.weights[first + at] if p.rows.weights else 1
                log_likelihood += weight * (tasks[at].top + logs[at])
                if by_class:
                    export(&p, &tasks[at], &posterior[first + at, 0])
                if by_level:
                    for g in range(LEVELS):
                        levels[first + at, g] = sums[at * LEVELS + g] / tasks[at].mass
                if counting:
                    weight /= tasks[at].mass
                    count(&p, first + at, &tasks[at], &sums[at * LEVELS], weight, &counts[0, 0])
            first += size
    PyMem_RawFree(memory)
    return log_likelihood


def tabulate(
    const double[::1] ability, const double[::1] ease, double n_others, double[:, ::1] log_wrong
):
    """Fill workers × levels with log((1 - σ(αβ)) / n_others), that of one given wrong label."""
    if (len(log_wrong), log_wrong.shape[1], len(ease)) != (len(ability), LEVELS, LEVELS):
        raise ValueError("the shapes differ")
    cdef Py_ssize_t j, g
    cdef double capped
    cdef double* flat = &log_wrong[0, 0]
    with nogil:
        for j in range(ability.shape[0]):
            for g in range(LEVELS):
                log_wrong[j, g] = ability[j] * ease[g]
        for j in range(ability.shape[0] * LEVELS):
            capped = min(flat[j], 100.0)
            flat[j] = capped - flat[j] - fast_log(n_others * (1 + fast_exp(capped)))


def differentiate(
    const double[:, ::1] counts,
    const double[:, ::1] log_wrong,
    double n_others,
    const double[:, ::1] weights,
    double[:, ::1] out,
):
    """Fill 5 × workers with sums over levels, each under its row of `weights`.

    Two are of the derivative in αβ of the counts' log-likelihood, and three of minus the second.
    """
    if not (
        (len(counts), counts.shape[1]) == (len(log_wrong), 2 * LEVELS)
        and (len(out), out.shape[1]) == (5, len(log_wrong))
        and (len(weights), weights.shape[1], log_wrong.shape[1]) == (5, LEVELS, LEVELS)
    ):
        raise ValueError("the shapes differ")
    cdef Py_ssize_t j, g, row
    cdef double wrong
    cdef double[LEVELS] slopes, curves, terms
    with nogil:
        for j in range(counts.shape[0]):
            for g in range(log_wrong.shape[1]):  # not LEVELS: unrolled, this would not vectorise
                wrong = n_others * fast_exp(log_wrong[j, g])
                slopes[g] = counts[j, LEVELS + g] - counts[j, g] * (1 - wrong)
                curves[g] = counts[j, g] * (1 - wrong) * wrong
            for row in range(5):
                for g in range(LEVELS):
                    terms[g] = weights[row, g] * (slopes[g] if row < 2 else curves[g])
                out[row, j] = total(terms)

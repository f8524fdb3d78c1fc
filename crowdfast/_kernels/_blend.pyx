"""The default model's passes: an E-step with a prior for each task, and the calibrator."""
import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from crowdfast._kernels.address cimport start_of
from crowdfast._kernels.chunk cimport (
    IMPOSSIBLE, Chunk, chunk_at, chunk_size, export, gather, impose_gold, open_rows, scatter,
    softmax, weigh,
)
from crowdfast._kernels.vector cimport fast_log


cdef struct Model:
    Py_ssize_t width
    const double* table
    const double* queues  # NULL if every task has the same prior
    const double* prior
    const double* zeros


cdef struct Blend:
    Py_ssize_t n_classes
    const int32_t* label    # this and the next two are by cell
    const double* weight
    const double* bonus
    const double* relabel   # labels × width, or NULL
    const double* floor     # this and the next three are by class
    const double* pseudo_votes
    const double* offset
    const double* unvoted
    double correlation, doubt, model_weight, vote_weight, model_shift, vote_shift
    double crowding, overrule


cdef inline const double* flat(const double[:, ::1] table, Py_ssize_t n_rows, Py_ssize_t width):
    if table is None:
        return NULL
    if table.shape[0] != n_rows or table.shape[1] != width:
        raise ValueError("a table does not match the rows")
    return &table[0, 0] if n_rows else <const double*><const char*>b""


cdef inline const double* vector(const double[::1] values, Py_ssize_t size):
    if values is None:
        return NULL
    if values.shape[0] != size:
        raise ValueError("a vector does not match the rows")
    return start_of(values)


cdef Model open_model(evidence, Py_ssize_t n_cells, const double[::1] zeros) except *:
    cdef Py_ssize_t width = zeros.shape[0]
    if width == 0 or (width not in (2, 4) and width % 8):
        raise ValueError("the tables are not padded")
    return Model(
        width,
        flat(evidence.table, n_cells, width),
        flat(evidence.queues, n_cells, width),
        vector(evidence.prior, width),
        &zeros[0],
    )


cdef Blend open_blend(given, Py_ssize_t n_cells, Py_ssize_t width) except *:
    cdef const int32_t[::1] label = given.label
    cdef Py_ssize_t n_classes = given.n_classes
    if label.shape[0] != n_cells or n_classes > width:
        raise ValueError("the blend does not match the rows")
    return Blend(
        n_classes, start_of(label), vector(given.weight, n_cells), vector(given.bonus, n_cells),
        flat(given.relabel, n_classes, width),
        vector(given.floor, width), vector(given.pseudo_votes, width), vector(given.offset, width),
        vector(given.unvoted, width),
        given.correlation, given.doubt, given.model_weight, given.vote_weight, given.model_shift,
        given.vote_shift, given.crowding, given.overrule,
    )


cdef inline void log_joint(
    Chunk rows, Model model, double correlation, double* scores, double* spare, Py_ssize_t width
) noexcept nogil:
    """Set scores to the prior, the mean of the queues' rows, and the tempered log-likelihood."""
    cdef Py_ssize_t i, k
    cdef double n, scale
    if correlation:
        gather(rows, model.table, model.zeros, 0, width, scores)
        for i in range(rows.size):
            n = max(1, rows.offsets[i + 1] - rows.offsets[i])
            scale = 1 / (1 + (n - 1) * correlation)
            for k in range(width):
                scores[i * width + k] = scores[i * width + k] * scale + model.prior[k]
    else:
        gather(rows, model.table, model.prior, 0, width, scores)
    if model.queues:
        gather(rows, model.queues, model.zeros, 0, width, spare)
        for i in range(rows.size):
            scale = 1.0 / max(1, rows.offsets[i + 1] - rows.offsets[i])
            for k in range(width):
                scores[i * width + k] += spare[i * width + k] * scale


def count(rows, evidence, double[:, ::1] counts, double[::1] totals, double[:, ::1] posterior):
    """Return the log-likelihood under `evidence`, and fill whichever outputs are not None."""
    cdef Py_ssize_t first = 0, width = len(evidence.prior), size = chunk_size(width)
    cdef double[::1] zeros = np.zeros(width), memory = np.empty(2 * size * width)
    cdef Chunk chunk, whole = open_rows(rows, len(evidence.table))
    cdef Model model = open_model(evidence, whole.n_cells, zeros)
    cdef double* scores = &memory[0]
    cdef double* tallies = <double*>flat(counts, whole.n_cells, width)
    cdef double* sums = <double*>vector(totals, width)
    cdef Py_ssize_t n_out = 0 if posterior is None else min(posterior.shape[1], width)
    cdef double* out = <double*>flat(posterior, whole.size, n_out)
    cdef double log_likelihood = 0
    with nogil:
        if tallies:
            memset(tallies, 0, whole.n_cells * width * sizeof(double))
            memset(sums, 0, width * sizeof(double))
        while first < whole.size:
            chunk = chunk_at(whole, first, size)
            log_joint(chunk, model, 0, scores, scores + size * width, width)
            impose_gold(chunk, width, scores, IMPOSSIBLE)
            log_likelihood += softmax(scores, chunk.size, width, chunk.weights)
            if out:
                export(scores, chunk.size, width, n_out, out + first * n_out)
            if tallies:
                weigh(chunk, width, scores)
                scatter(chunk, scores, width, tallies, sums)
            first += size
    return log_likelihood


cdef inline void log_inputs(
    Chunk rows, Model model, Blend blend, double* fitted, double* voted, Py_ssize_t width
) noexcept nogil:
    """Write the logs of the model's floored posterior, and of the smoothed weighted votes."""
    cdef Py_ssize_t i, k, vote
    log_joint(rows, model, blend.correlation, fitted, voted, width)
    softmax(fitted, rows.size, width, NULL)
    for i in range(rows.size):
        for k in range(width):
            fitted[i * width + k] += blend.floor[k]
            voted[i * width + k] = blend.pseudo_votes[k]
    for i in range(rows.size):
        for vote in range(rows.offsets[i], rows.offsets[i + 1]):
            voted[i * width + blend.label[rows.cells[vote]]] += blend.weight[rows.cells[vote]]
    for k in range(rows.size * width):
        fitted[k] = fast_log(fitted[k])
        voted[k] = fast_log(voted[k])


cdef inline void combine(
    Chunk rows, Blend blend, double* scores, const double* voted, Py_ssize_t width
) noexcept nogil:
    """Turn the two inputs into logits, in place of the first."""
    cdef Py_ssize_t i, k
    cdef double n, trust, a, b
    for i in range(rows.size):
        n = max(1, rows.offsets[i + 1] - rows.offsets[i])
        trust = n / (n + blend.doubt * (n - 1))
        a = blend.model_weight * trust + blend.model_shift
        b = blend.vote_weight * trust + blend.vote_shift
        for k in range(width):
            scores[i * width + k] = (
                a * scores[i * width + k] + b * voted[i * width + k] + blend.offset[k]
            )


cdef void adjust(
    Chunk rows, Blend blend, double* scores, double* marks, Py_ssize_t width
) noexcept nogil:
    """Add the terms that depend on which labels were voted. `marks` is scratch."""
    cdef Py_ssize_t i, k, vote, label
    cdef double n, lift, root
    cdef double* row
    for i in range(rows.size):
        row, n = scores + i * width, max(1, rows.offsets[i + 1] - rows.offsets[i])
        lift = (blend.model_weight + blend.vote_weight) * n / (n + blend.doubt * (n - 1))
        lift = blend.crowding * (1 - lift - blend.model_shift - blend.vote_shift)
        root = 1 / sqrt(n)
        for vote in range(rows.offsets[i], rows.offsets[i + 1]):
            marks[blend.label[rows.cells[vote]]] = lift
        for vote in range(rows.offsets[i], rows.offsets[i + 1]):
            label = blend.label[rows.cells[vote]]
            row[label] += marks[label] + blend.bonus[rows.cells[vote]] * root
            marks[label] = 0
            if blend.relabel:
                for k in range(width):
                    row[k] += blend.relabel[label * width + k] / n


cdef inline void uphold(Chunk rows, Blend blend, double* shares, Py_ssize_t width) noexcept nogil:
    """Put a task's only label just ahead of any class that is not `overrule` times as likely."""
    cdef Py_ssize_t i, k, vote, label, rivals
    cdef double own, top, level
    cdef double* row
    for i in range(rows.size):
        if rows.offsets[i] == rows.offsets[i + 1]:
            continue
        row, label = shares + i * width, blend.label[rows.cells[rows.offsets[i]]]
        own = row[label]
        if own > 0.5:
            continue
        for vote in range(rows.offsets[i] + 1, rows.offsets[i + 1]):
            if blend.label[rows.cells[vote]] != label:
                break
        else:
            top, level, rivals = 0, 0, 0
            for k in range(blend.n_classes):
                if row[k] >= own:
                    top, level, rivals = max(top, row[k]), level + row[k], rivals + 1
            if rivals > 1 and top < blend.overrule * own:
                level /= rivals + 1e-3
                for k in range(blend.n_classes):
                    row[k] = level if row[k] >= own else row[k]
                row[label] *= 1 + 1e-3


cdef inline void calibrate(
    Chunk rows, Model model, Blend blend, bint adjusting, double* scores, double* spare,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t i, k
    log_inputs(rows, model, blend, scores, spare, width)
    combine(rows, blend, scores, spare, width)
    if adjusting:
        adjust(rows, blend, scores, spare, width)
    for i in range(rows.size):
        if rows.offsets[i] == rows.offsets[i + 1]:
            for k in range(width):
                scores[i * width + k] = blend.unvoted[k]
    impose_gold(rows, width, scores, IMPOSSIBLE)
    softmax(scores, rows.size, width, NULL)
    if blend.overrule > 1:
        uphold(rows, blend, scores, width)


def inputs(rows, evidence, given, double[:, ::1] fitted, double[:, ::1] voted):
    """Write the blend's two inputs for each row, padded."""
    cdef Py_ssize_t first = 0, width = len(evidence.prior), size = chunk_size(width)
    cdef double[::1] zeros = np.zeros(width)
    cdef Chunk whole = open_rows(rows, len(evidence.table))
    cdef Model model = open_model(evidence, whole.n_cells, zeros)
    cdef Blend blend = open_blend(given, whole.n_cells, width)
    cdef double* one = <double*>flat(fitted, whole.size, width)
    cdef double* other = <double*>flat(voted, whole.size, width)
    with nogil:
        while first < whole.size:
            log_inputs(
                chunk_at(whole, first, size), model, blend, one + first * width,
                other + first * width, width,
            )
            first += size


def posterior(rows, evidence, given, double[:, ::1] out):
    """Write each row's calibrated posterior to `out`."""
    cdef Py_ssize_t first = 0, width = len(evidence.prior), size = chunk_size(width)
    cdef double[::1] zeros = np.zeros(width), memory = np.empty(2 * size * width)
    cdef Chunk chunk, whole = open_rows(rows, len(evidence.table))
    cdef Model model = open_model(evidence, whole.n_cells, zeros)
    cdef Blend blend = open_blend(given, whole.n_cells, width)
    cdef Py_ssize_t n_classes = blend.n_classes
    cdef double* scores = &memory[0]
    cdef double* spare = scores + size * width
    cdef double* target = <double*>flat(out, whole.size, n_classes)
    cdef bint adjusting = given.relabel is not None or given.crowding or given.bonus.any()
    with nogil:
        while first < whole.size:
            chunk = chunk_at(whole, first, size)
            if width == 2:  # a constant width lets the compiler unroll
                calibrate(chunk, model, blend, adjusting, scores, spare, 2)
            else:
                calibrate(chunk, model, blend, adjusting, scores, spare, width)
            export(scores, chunk.size, width, n_classes, target + first * n_classes)
            first += size

"""The fused pass for multi-label answers, whose cost follows the ticks and not the options.

An answer is a marker cell, then a cell for each option ticked. Only a task's candidates, the
options that somebody ticked, are visited. Leaving an option blank adds to its log odds the rate of
ticks if it is absent, less the rate if it is present. Where each rate is a worker's factor times an
option's, a task's blanks add up through two sums over its workers.
"""
import numpy as np

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.address cimport start_of
from crowdfast._kernels.vector cimport (
    fast_exp, fast_log, strip, strip_add, strip_add_to, strip_load, strip_store, sum_of,
)


cdef enum:
    CHUNK = 1024  # votes, or tasks, whose scratch stays in cache
    WIDEST = 64   # a table of blanks


cdef struct Model:
    Py_ssize_t n_options
    const int32_t* cell_worker
    const int32_t* cell_option  # n_options for a marker
    const double* tick          # by cell: the log odds that a tick adds, over a blank's
    const double* prior         # by option: log odds
    const double* workers       # two factors a worker: absent, present
    const double* options       # and two an option
    const double* blank         # workers × width, or NULL if the factors give it
    Py_ssize_t width            # the options, rounded up to a multiple of 8


cdef struct Chunk:
    Py_ssize_t n_tasks
    # By candidate. Place 0 takes what markers add, which spares a branch a vote.
    int32_t* option
    int32_t* n_ticks
    double* odds
    double* spare
    int32_t* place      # by vote: its candidate
    int32_t* answerer   # by answer: its worker
    int32_t* latest     # by option: its candidate in the task at hand, or in an earlier one
    # By task: where its candidates and answers start, and its workers' factors, summed.
    int32_t candidates[CHUNK + 1]
    int32_t answers[CHUNK + 1]
    double absent[CHUNK]
    double present[CHUNK]
    double row[WIDEST]  # one task's sums by option
    double none[8]


cdef void gather(Chunk* c, Model m, const int64_t* offsets, const int32_t* cells) noexcept nogil:
    """List each task's candidates, with their log odds."""
    cdef Py_ssize_t i, vote, at, answer
    cdef int32_t cell, option, place, first, n_candidates = 1, n_answers = 0
    cdef bint new, marker
    cdef double absent, present
    cdef const double* row
    cdef strip total
    c.odds[0], c.n_ticks[0] = 0, 0
    for i in range(c.n_tasks):
        first = c.candidates[i] = n_candidates
        c.answers[i] = n_answers
        for vote in range(offsets[i], offsets[i + 1]):
            cell = cells[vote]
            option = m.cell_option[cell]
            marker = option == m.n_options
            new = (c.latest[option] < first) & (not marker)
            c.option[n_candidates], c.odds[n_candidates], c.n_ticks[n_candidates] = option, 0, 0
            place = c.latest[option] + new * (n_candidates - c.latest[option])
            c.latest[option] = c.place[vote - offsets[0]] = place
            c.odds[place] += m.tick[cell]
            c.n_ticks[place] += 1
            c.answerer[n_answers] = m.cell_worker[cell]
            n_candidates += new
            n_answers += marker
        absent, present = 0, 0
        for answer in range(c.answers[i], n_answers):
            absent += m.workers[2 * c.answerer[answer]]
            present += m.workers[2 * c.answerer[answer] + 1]
        c.absent[i], c.present[i] = absent, present
        if m.blank:
            for at in range(0, m.width, 8):
                strip_load(&total, c.none, 8)
                for answer in range(c.answers[i], n_answers):
                    strip_add(&total, m.blank + c.answerer[answer] * m.width + at, 8)
                strip_store(&total, c.row + at, 8)
            for at in range(first, n_candidates):
                c.odds[at] += m.prior[c.option[at]] + c.row[c.option[at]]
        else:
            for at in range(first, n_candidates):
                row = m.options + 2 * c.option[at]
                c.odds[at] += m.prior[c.option[at]] + absent * row[0] - present * row[1]
    c.candidates[c.n_tasks], c.answers[c.n_tasks] = n_candidates, n_answers
    for at in range(1, n_candidates):
        c.latest[c.option[at]] = 0


cdef double to_probabilities(double* odds, double* spare, Py_ssize_t n) noexcept nogil:
    """Replace log odds by probabilities, and return the sum of log(1 + odds)."""
    cdef Py_ssize_t at
    cdef double small
    for at in range(n):
        small = fast_exp(-fabs(odds[at]))
        spare[at] = max(odds[at], 0.0) + fast_log(1 + small)
        odds[at] = (1 if odds[at] > 0 else small) / (1 + small)
    return sum_of(spare, n)


cdef void scatter(
    Chunk* c, Model m, double* totals, double* seen, double* by_worker, double* by_option
) noexcept nogil:
    """Add each candidate's posterior to what the task's workers had the chance to tick."""
    cdef Py_ssize_t i, at, answer, option
    cdef double posterior, absent, present
    cdef strip held
    for i in range(c.n_tasks):
        if m.blank:
            for at in range(0, m.width, 8):
                strip_load(&held, c.none, 8)
                strip_store(&held, c.row + at, 8)
            for at in range(c.candidates[i], c.candidates[i + 1]):
                c.row[c.option[at]] = c.odds[at]
                totals[c.option[at]] += c.odds[at]
            for at in range(0, m.width, 8):
                strip_load(&held, c.row + at, 8)
                for answer in range(c.answers[i], c.answers[i + 1]):
                    strip_add_to(&held, seen + c.answerer[answer] * m.width + at, 8)
            continue
        absent, present = 0, 0
        for at in range(c.candidates[i], c.candidates[i + 1]):
            option, posterior = c.option[at], c.odds[at]
            totals[option] += posterior
            absent += posterior * m.options[2 * option]
            present += posterior * m.options[2 * option + 1]
            by_option[2 * option] += posterior * c.absent[i]
            by_option[2 * option + 1] += posterior * c.present[i]
        for answer in range(c.answers[i], c.answers[i + 1]):
            by_worker[2 * c.answerer[answer]] += absent
            by_worker[2 * c.answerer[answer] + 1] += present


@cython.internal
@cython.auto_pickle(False)
cdef class _Pass:
    """A model, and scratch for going through some tasks a chunk at a time."""

    cdef Model model
    cdef Chunk chunk
    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] cells
    cdef int32_t[:, ::1] codes
    cdef double[:, ::1] numbers
    cdef int32_t[::1] latest
    cdef Py_ssize_t first

    def __init__(self, rows, table):
        cdef const int32_t[::1] cell_worker = table.cell_worker, cell_option = table.cell_option
        cdef const double[::1] tick = table.tick, prior = table.prior
        cdef const double[:, ::1] workers = table.workers, options = table.options
        cdef const double[:, ::1] blank = table.blank
        if not rows.n_cells == tick.shape[0] == cell_worker.shape[0] == cell_option.shape[0]:
            raise ValueError("the table does not match the rows")
        self.model = Model(
            prior.shape[0], start_of(cell_worker), start_of(cell_option), start_of(tick),
            start_of(prior), &workers[0, 0], &options[0, 0], NULL, 0,
        )
        if blank is not None:
            if blank.shape[1] % 8 or not prior.shape[0] <= blank.shape[1] <= WIDEST:
                raise ValueError("the blanks are not padded")
            self.model.blank, self.model.width = &blank[0, 0], blank.shape[1]
        self.offsets, self.cells = rows.offsets, rows.cells
        room = np.diff(rows.offsets).max(initial=CHUNK) + 2
        self.codes, self.numbers = np.empty((4, room), np.int32), np.empty((2, room))
        self.latest = np.zeros(prior.shape[0] + 1, np.int32)
        self.chunk.option, self.chunk.n_ticks = &self.codes[0, 0], &self.codes[1, 0]
        self.chunk.place, self.chunk.answerer = &self.codes[2, 0], &self.codes[3, 0]
        self.chunk.odds, self.chunk.spare = &self.numbers[0, 0], &self.numbers[1, 0]
        self.chunk.latest = &self.latest[0]

    cdef bint advance(self) noexcept nogil:
        """Gather the next chunk, if there is one."""
        self.first += self.chunk.n_tasks
        cdef Py_ssize_t n = 1, most = min(CHUNK, self.offsets.shape[0] - 1 - self.first)
        cdef const int64_t* offsets = &self.offsets[self.first]
        if most == 0:
            return False
        while n < most and offsets[n + 1] - offsets[0] <= CHUNK:
            n += 1
        self.chunk.n_tasks = n
        gather(&self.chunk, self.model, offsets, start_of(self.cells))
        return True


def count(
    rows,
    table,
    double[::1] hits,
    double[::1] totals,
    double[:, ::1] seen,
    double[:, ::1] by_worker,
    double[:, ::1] by_option,
):
    """Add up the posterior, and return the log-likelihood over that of every option being absent.

    `hits` gets its sum over each cell's ticks, and `totals` over each option's tasks. If the table
    has blanks, `seen` gets its sum over each worker's tasks. If not, `by_worker` gets that times
    the options' factors, and `by_option` that times the workers'.
    """
    cdef _Pass run = _Pass(rows, table)
    cdef Chunk* c = &run.chunk
    cdef Py_ssize_t vote, start
    cdef double gain = 0
    with nogil:
        while run.advance():
            gain += to_probabilities(c.odds + 1, c.spare, c.candidates[c.n_tasks] - 1)
            c.odds[0], start = 0, run.offsets[run.first]
            for vote in range(start, run.offsets[run.first + c.n_tasks]):
                hits[run.cells[vote]] += c.odds[c.place[vote - start]]
            scatter(c, run.model, &totals[0], &seen[0, 0], &by_worker[0, 0], &by_option[0, 0])
    return gain


def infer(
    rows,
    table,
    double[:, ::1] tasks,
    int32_t[::1] option,
    int32_t[::1] n_ticks,
    double[::1] odds,
):
    """Write each candidate's option, ticks and log odds, and return how many there are.

    `tasks` gets each task's candidates, answers, and two sums of its workers' factors.
    """
    cdef _Pass run = _Pass(rows, table)
    cdef Chunk* c = &run.chunk
    cdef Py_ssize_t i, at, n = 0
    with nogil:
        while run.advance():
            for i in range(c.n_tasks):
                at = run.first + i
                tasks[at, 0] = c.candidates[i + 1] - c.candidates[i]
                tasks[at, 1] = c.answers[i + 1] - c.answers[i]
                tasks[at, 2], tasks[at, 3] = c.absent[i], c.present[i]
            for at in range(1, c.candidates[c.n_tasks]):
                option[n], n_ticks[n], odds[n] = c.option[at], c.n_ticks[at], c.odds[at]
                n += 1
    return n


def weigh_ticks(
    const int32_t[::1] worker,
    const int32_t[::1] option,
    const double[:, ::1] workers,
    const double[:, ::1] options,
    const double[:, :, ::1] pairs,
    double[::1] tick,
    double[::1] if_absent,
    double[:, ::1] events,
):
    """Write what a tick in each cell adds to the log odds, over a blank. A marker adds nothing.

    `if_absent` gets the same for the log-likelihood of an absent option. A tick is one or more
    events of a Poisson process, and `events` gets how many to expect, if absent and if present.
    """
    cdef double rates[2 * CHUNK]
    cdef double odds[2 * CHUNK]
    cdef double counts[2 * CHUNK]
    cdef Py_ssize_t i, side, k, n, first = 0, last = options.shape[0] - 1
    cdef double rate, ticked
    with nogil:
        while first < worker.shape[0]:
            n = min(CHUNK, worker.shape[0] - first)
            for i in range(n):
                k = min(option[first + i], last)
                for side in range(2):
                    rates[2 * i + side] = workers[worker[first + i], side] * options[k, side]
                    if pairs.shape[1]:
                        rates[2 * i + side] *= pairs[worker[first + i], k, side]
            for i in range(2 * n):
                rate = rates[i]
                ticked = 1 - fast_exp(-rate) if rate > 1e-4 else rate * (1 - rate / 2)
                odds[i], counts[i] = rate + fast_log(ticked), rate / ticked
            for i in range(n):
                ticked = option[first + i] <= last
                tick[first + i] = ticked * (odds[2 * i + 1] - odds[2 * i])
                if_absent[first + i] = ticked * odds[2 * i]
                events[first + i, 0] = ticked * counts[2 * i]
                events[first + i, 1] = ticked * counts[2 * i + 1]
            first += n


def add_events(
    const int32_t[::1] worker,
    const int32_t[::1] option,
    const double[::1] n_ticks,
    const double[::1] hits,
    const double[:, ::1] events,
    double[:, ::1] by_worker,
    double[:, ::1] by_option,
    double[:, :, ::1] by_pair,
):
    """Add up the events behind each cell's false alarms and hits. Markers must have none."""
    cdef Py_ssize_t cell, side, k, last = by_option.shape[0] - 1
    cdef double found
    with nogil:
        for cell in range(worker.shape[0]):
            k = min(option[cell], last)
            for side in range(2):
                found = hits[cell] if side else max(n_ticks[cell] - hits[cell], 0.0)
                found *= events[cell, side]
                by_worker[worker[cell], side] += found
                by_option[k, side] += found
                if by_pair.shape[1]:
                    by_pair[worker[cell], k, side] += found

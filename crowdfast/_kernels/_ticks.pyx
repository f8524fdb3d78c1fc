"""The fused pass for multi-label answers, whose cost follows the ticks and not the options.

An answer is a marker cell, then a cell for each option ticked. Only a task's candidates, the
options that somebody ticked, are visited. Leaving an option blank adds to its log odds the rate of
ticks if it is absent, less the rate if it is present. Where each rate is a worker's factor times an
option's, a task's blanks add up through two sums over its workers.
"""
import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.address cimport start_of
from crowdfast._kernels.vector cimport fast_exp, fast_log, sum_of


cdef enum:
    CHUNK = 1024  # votes, or tasks, whose scratch stays in cache


cdef struct Model:
    Py_ssize_t n_options
    const int32_t* cell_worker
    const int32_t* cell_option  # n_options for a marker
    const double* tick          # by cell: the log odds that a tick adds, over a blank's
    const double* prior         # by option: log odds
    const double* workers       # two factors a worker: absent, present
    const double* options       # and two an option
    const double* blank         # workers × options, or NULL if the factors give it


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


cdef void gather(Chunk* c, Model m, const int64_t* offsets, const int32_t* cells) noexcept nogil:
    """List each task's candidates, with their log odds."""
    cdef Py_ssize_t i, vote, at, answer
    cdef int32_t cell, option, place, first, n_candidates = 1, n_answers = 0
    cdef bint new, marker
    cdef double absent, present
    cdef const double* row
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
        for at in range(first, n_candidates):
            option = c.option[at]
            if m.blank:
                absent, row = 0, m.blank + option
                for answer in range(c.answers[i], n_answers):
                    absent += row[c.answerer[answer] * m.n_options]
                c.odds[at] += m.prior[option] + absent
            else:
                row = m.options + 2 * option
                c.odds[at] += m.prior[option] + absent * row[0] - present * row[1]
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
    for i in range(c.n_tasks):
        absent, present = 0, 0
        for at in range(c.candidates[i], c.candidates[i + 1]):
            option, posterior = c.option[at], c.odds[at]
            totals[option] += posterior
            if m.blank:
                for answer in range(c.answers[i], c.answers[i + 1]):
                    seen[c.answerer[answer] * m.n_options + option] += posterior
            else:
                absent += posterior * m.options[2 * option]
                present += posterior * m.options[2 * option + 1]
                by_option[2 * option] += posterior * c.absent[i]
                by_option[2 * option + 1] += posterior * c.present[i]
        if not m.blank:
            for answer in range(c.answers[i], c.answers[i + 1]):
                by_worker[2 * c.answerer[answer]] += absent
                by_worker[2 * c.answerer[answer] + 1] += present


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
            start_of(prior), &workers[0, 0], &options[0, 0], NULL,
        )
        if blank is not None:
            self.model.blank = &blank[0, 0]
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

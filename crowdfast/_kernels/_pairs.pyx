"""Count how often pairs of workers disagree, one worker at a time.

As in Gustavson's sparse product, the time is that of the votes that share a task, and the memory
that of one worker's partners.
"""
cimport cython
from libc.stdint cimport int32_t, int64_t

from crowdfast._kernels.hashing cimport prefetch

import numpy as np


cdef enum:
    DIFFERING, SHARED, BY_CLASS  # a partner's sums: two counts, then the tasks in each class
    AHEAD = 16  # rows fetched early, since one worker's tasks lie all over memory


@cython.final
@cython.auto_pickle(False)
cdef class Counter:
    """One thread's view of the votes, and its sums for the partners of the worker in hand.

    The cell c is on the rows rows[cell_starts[c]:cell_starts[c + 1]]. `confusion` has a row a cell:
    P(label) whatever the class, then P(label | class) for the first classes of `posterior`.
    """

    cdef const int64_t[::1] offsets, cell_starts, worker_starts
    cdef const int32_t[::1] cells, rows, worker, label
    cdef const double[::1] weights
    cdef const double[:, ::1] posterior, confusion
    cdef double[:, ::1] sums
    cdef double[::1] by_class
    cdef int32_t[::1] partners, cell_of_label
    cdef Py_ssize_t n_classes

    def __init__(self, votes, kinds, cell_starts, rows, posterior, confusion):
        self.offsets, self.cells, self.weights = votes.offsets, votes.cells, votes.weights
        self.worker_starts, self.worker, self.label = kinds.starts, kinds.worker, kinds.label
        self.cell_starts, self.rows, self.n_classes = cell_starts, rows, kinds.n_classes
        self.posterior, self.confusion = posterior, confusion
        if not (
            len(votes) == len(posterior) == len(votes.weights)
            and votes.n_cells == len(kinds) == len(confusion) == len(cell_starts) - 1
            and confusion.shape[1] - 1 == self.n_classes <= posterior.shape[1]
        ):
            raise ValueError("the tables do not match the votes")
        self.sums = np.zeros((kinds.n_workers, BY_CLASS + self.n_classes))
        self.by_class = np.empty(self.n_classes)
        self.partners = np.empty(kinds.n_workers + 1, np.int32)
        self.cell_of_label = np.full(self.n_classes, -1, np.int32)

    def count(
        self, Py_ssize_t first, Py_ssize_t last, double least, double[:, ::1] totals,
        double[:, ::1] pairs,
    ):
        """List the pairs of workers `first` to `last` with later ones who share `least` tasks.

        A pair is two workers, their shared tasks, and their disagreements: seen, expected given the
        classes, and expected by chance. totals[j] gets j's disagreements and shared tasks with all
        others. Stop early if `pairs` may fill; return the next worker, and the pairs listed.
        """
        cdef Py_ssize_t n_workers = self.sums.shape[0], n_pairs = 0, n_partners
        if not (0 <= first and last <= n_workers == totals.shape[0]) or (
            (totals.shape[1], pairs.shape[1]) != (2, 6)
        ):
            raise ValueError("the outputs do not match the votes")
        with nogil:
            while first < last and n_pairs + n_workers <= pairs.shape[0]:
                # A constant number of classes lets the compiler unroll.
                if self.n_classes == 2:
                    n_partners = self.meet(first, 2)
                else:
                    n_partners = self.meet(first, self.n_classes)
                n_pairs += self.flush(
                    first, n_partners, least, &totals[first, 0], &pairs[n_pairs, 0]
                )
                first += 1
        return first, n_pairs

    cdef inline Py_ssize_t meet(self, Py_ssize_t j, Py_ssize_t n_classes) noexcept nogil:
        """Add up j's tasks by partner, j included. Return the number of partners."""
        # In locals, since the compiler would read each field again after every store.
        cdef const int32_t* cells = &self.cells[0]
        cdef const int32_t* workers = &self.worker[0]
        cdef const int32_t* labels = &self.label[0]
        cdef int32_t* partners = &self.partners[0]
        cdef double* all_sums = &self.sums[0, 0]
        cdef double* by_class = &self.by_class[0]
        cdef Py_ssize_t cell, at, row, vote, k, n_partners = 0, end = self.rows.shape[0] - 1
        cdef int32_t other, partner, label
        cdef double[2] differing = [0, 0]
        cdef double* sums
        for cell in range(self.worker_starts[j], self.worker_starts[j + 1]):
            label = labels[cell]
            for at in range(self.cell_starts[cell], self.cell_starts[cell + 1]):
                prefetch(&self.offsets[self.rows[min(at + 2 * AHEAD, end)]])
                row = self.rows[min(at + AHEAD, end)]
                prefetch(cells + self.offsets[row])
                prefetch(&self.posterior[row, 0])
                prefetch(&self.weights[row])

                row = self.rows[at]
                differing[1] = self.weights[row]  # looked up, since a branch would be a coin toss
                for k in range(n_classes):
                    by_class[k] = differing[1] * self.posterior[row, k]
                for vote in range(self.offsets[row], self.offsets[row + 1]):
                    other = cells[vote]
                    partner = workers[other]
                    sums = all_sums + partner * (BY_CLASS + n_classes)
                    partners[n_partners] = partner
                    n_partners += sums[SHARED] <= 0  # every weight is positive
                    sums[DIFFERING] += differing[labels[other] != label]
                    sums[SHARED] += differing[1]
                    for k in range(n_classes):
                        sums[BY_CLASS + k] += by_class[k]
        return n_partners

    cdef Py_ssize_t flush(
        self, Py_ssize_t j, Py_ssize_t n_partners, double least, double* totals, double* pair
    ) noexcept nogil:
        """Write out and clear the sums of j's partners. Return the number of pairs written."""
        cdef Py_ssize_t cell, at, k, partner, n_pairs = 0
        cdef double* sums
        for cell in range(self.worker_starts[j], self.worker_starts[j + 1]):
            self.cell_of_label[self.label[cell]] = cell
        totals[DIFFERING] = totals[SHARED] = 0
        for at in range(n_partners):
            partner = self.partners[at]
            sums = &self.sums[partner, 0]
            if partner != j:
                totals[DIFFERING] += sums[DIFFERING]
                totals[SHARED] += sums[SHARED]
            if sums[SHARED] >= least and partner > j:
                pair[0], pair[1], pair[2], pair[3] = j, partner, sums[SHARED], sums[DIFFERING]
                self.expect(partner, sums, pair + 4)
                pair += 6
                n_pairs += 1
            for k in range(BY_CLASS + self.n_classes):
                sums[k] = 0
        for cell in range(self.worker_starts[j], self.worker_starts[j + 1]):
            self.cell_of_label[self.label[cell]] = -1
        return n_pairs

    cdef inline void expect(self, Py_ssize_t partner, double* sums, double* out) noexcept nogil:
        """Write the disagreements of independent answers: given the classes, and by chance."""
        cdef Py_ssize_t cell, own, k
        cdef double by_class = 0, by_chance = 1
        for k in range(self.n_classes):
            by_class += sums[BY_CLASS + k]
        for cell in range(self.worker_starts[partner], self.worker_starts[partner + 1]):
            own = self.cell_of_label[self.label[cell]]
            if own >= 0:
                by_chance -= self.confusion[own, 0] * self.confusion[cell, 0]
                for k in range(self.n_classes):
                    by_class -= (
                        sums[BY_CLASS + k] * self.confusion[own, k + 1]
                        * self.confusion[cell, k + 1]
                    )
        out[0], out[1] = by_class, by_chance * sums[SHARED]

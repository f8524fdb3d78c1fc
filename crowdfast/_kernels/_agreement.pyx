"""Sums over the pairs of votes that share a task."""
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, realloc

from .hashing cimport prefetch


cdef enum:
    AHEAD = 16  # votes; enough to hide a read from memory


cdef struct Partner:
    int32_t worker, label  # `label` is that of the newest link in `own`
    int64_t shared, agreed
    int64_t own, others  # lists of the labels that each gave on the shared tasks; 0 ends one
    double observed


cdef struct Link:
    int32_t item, count  # a label and its count; or the partner's cell, whose count is in `seen`
    int64_t next


def spread(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_column,
    float[:, ::1] matrix,
):
    """Count each task's votes in its row of `matrix`."""
    cdef Py_ssize_t i, vote
    if offsets.shape[0] != matrix.shape[0] + 1:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(matrix.shape[0]):
            for vote in range(offsets[i], offsets[i + 1]):
                matrix[i, cell_column[cells[vote]]] += 1


def list_tasks(
    const int64_t[::1] offsets, const int32_t[::1] cells, int64_t[::1] cursors, int32_t[::1] tasks
):
    """Write each task at its cells' cursors, and advance those."""
    cdef Py_ssize_t i, vote
    with nogil:
        for i in range(offsets.shape[0] - 1):
            for vote in range(offsets[i], offsets[i + 1]):
                tasks[cursors[cells[vote]]] = i
                cursors[cells[vote]] += 1


def pairs(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_worker,
    const int32_t[::1] cell_label,
    const int64_t[::1] starts,
    const int64_t[::1] task_starts,
    const int32_t[::1] tasks,
    const double[:, ::1] distances,
    Py_ssize_t worker,
    Py_ssize_t last,
    int64_t least,
    int32_t[::1] slots,
    int32_t[::1] seen,
    int32_t[::1] times,
    double[:, ::1] found,
):
    """List the pairs of a worker up to `last` and a later one that share `least` tasks.

    Cell c is on the tasks[task_starts[c]:task_starts[c + 1]]. A row of `found` is the two workers,
    their shared tasks, their agreements, and the sum of `distances` (nominal if that is empty)
    between their votes: on the same task, then on any two shared tasks. Returns the next worker
    and the rows used, as soon as another worker's might not fit.

    `slots`, `seen` and `times` are zeroed scratch, by worker, cell and label.
    """
    cdef Py_ssize_t n_workers = starts.shape[0] - 1, end = tasks.shape[0] - 1, used = 0
    cdef Py_ssize_t cell, at, vote, slot, n_partners, n_links, room = 1024, task, a, b
    cdef int32_t own, other, theirs, later
    cdef bint weighted = distances.shape[0] > 0
    cdef double chance
    if not (slots.shape[0] == n_workers and found.shape[1] == 6):
        raise ValueError("the shapes differ")
    cdef Partner* partners = <Partner*>calloc(n_workers + 1, sizeof(Partner))
    cdef Link* links = <Link*>calloc(room, sizeof(Link))
    cdef Link* grown
    cdef Partner* partner
    try:
        if not (partners and links):
            raise MemoryError
        with nogil:
            while worker < last and used + n_workers <= found.shape[0]:
                n_partners, n_links, later = 0, 1, starts[worker + 1]
                for cell in range(starts[worker], later):
                    own = cell_label[cell]
                    for at in range(task_starts[cell], task_starts[cell + 1]):
                        prefetch(&offsets[tasks[min(at + 2 * AHEAD, end)]])
                        prefetch(&cells[offsets[tasks[min(at + AHEAD, end)]]])
                        task = tasks[at]
                        if n_links + 2 * (offsets[task + 1] - offsets[task]) > room:
                            room = 2 * (room + offsets[task + 1] - offsets[task])
                            grown = <Link*>realloc(links, room * sizeof(Link))
                            if not grown:
                                raise MemoryError
                            links = grown
                        for vote in range(offsets[task], offsets[task + 1]):
                            theirs = cells[vote]
                            if theirs < later:
                                continue
                            other = cell_worker[theirs]
                            if not slots[other]:
                                n_partners += 1
                                slots[other] = n_partners
                                partners[n_partners] = Partner(other, -1, 0, 0, 0, 0, 0)
                            partner = &partners[slots[other]]
                            partner.shared += 1
                            partner.agreed += own == cell_label[theirs]
                            if weighted:
                                partner.observed += distances[own, cell_label[theirs]]
                            if partner.label != own:
                                links[n_links] = Link(own, 0, partner.own)
                                partner.own, partner.label = n_links, own
                                n_links += 1
                            links[partner.own].count += 1
                            if not seen[theirs]:
                                links[n_links] = Link(theirs, 0, partner.others)
                                partner.others = n_links
                                n_links += 1
                            seen[theirs] += 1
                for slot in range(1, n_partners + 1):
                    partner = &partners[slot]
                    slots[partner.worker], b = 0, partner.others
                    while b:  # from here on, the partner's links too hold labels and counts
                        theirs = links[b].item
                        links[b].item, links[b].count = cell_label[theirs], seen[theirs]
                        seen[theirs], b = 0, links[b].next
                    if partner.shared < least:
                        continue
                    if weighted:
                        chance, a = 0, partner.own
                        while a:
                            b = partner.others
                            while b:
                                chance += (
                                    distances[links[a].item, links[b].item]
                                    * links[a].count * links[b].count
                                )
                                b = links[b].next
                            a = links[a].next
                    else:
                        partner.observed = partner.shared - partner.agreed
                        chance = unlike(links, partner, &times[0])
                    found[used, 0], found[used, 1] = worker, partner.worker
                    found[used, 2], found[used, 3] = partner.shared, partner.agreed
                    found[used, 4], found[used, 5] = partner.observed, chance
                    used += 1
                worker += 1
    finally:
        free(partners)
        free(links)
    return worker, used


cdef inline double unlike(const Link* links, const Partner* partner, int32_t* times) noexcept nogil:
    """Count the pairs of a vote from each list that differ."""
    cdef int64_t at = partner.own
    cdef double total = 0
    while at:
        times[links[at].item], at = links[at].count, links[at].next
    at = partner.others
    while at:
        total += <double>links[at].count * (partner.shared - times[links[at].item])
        at = links[at].next
    at = partner.own
    while at:
        times[links[at].item], at = 0, links[at].next
    return total


def shared_errors(
    const int64_t[::1] offsets,
    const int32_t[::1] cells,
    const int32_t[::1] cell_label,
    const double[:, ::1] cell_moments,
    const double[:, ::1] posterior,
    int64_t[::1] times,
):
    """Sum the expected covariance of being right over the pairs of votes on each task.

    Returns that, and the same at a correlation of 1. `cell_moments` has the accuracy of each cell's
    worker, and the standard deviation that goes with it. `times` is a zero for each class.
    """
    cdef Py_ssize_t i, vote, label
    cdef double accuracy, deviation, right, accuracies, deviations, rights
    cdef double covariance = 0, most = 0
    if not (
        offsets.shape[0] == posterior.shape[0] + 1
        and times.shape[0] == posterior.shape[1]
        and cell_moments.shape[0] == cell_label.shape[0]
        and cell_moments.shape[1] == 2
    ):
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(posterior.shape[0]):
            accuracies = deviations = rights = 0
            for vote in range(offsets[i], offsets[i + 1]):  # pair each vote with those before it
                label = cell_label[cells[vote]]
                accuracy, deviation = cell_moments[cells[vote], 0], cell_moments[cells[vote], 1]
                right = posterior[i, label]
                covariance += right * (times[label] - accuracies) + accuracy * (accuracies - rights)
                most += deviation * deviations
                times[label] += 1
                accuracies += accuracy
                deviations += deviation
                rights += right
            for vote in range(offsets[i], offsets[i + 1]):
                times[cell_label[cells[vote]]] = 0
    return covariance, most

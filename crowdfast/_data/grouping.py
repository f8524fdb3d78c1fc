"""Group encoded votes by task, and settle repeated ones."""

from typing import Literal

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._data.vote_table import VoteTable
from crowdfast._kernels import _group, _rows
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Offsets
from crowdfast._utils.errors import InputError
from crowdfast._utils.threads import cut

Repeats = Literal["merge", "keep", "last"]
_BUCKET_BITS = 8  # few enough buckets that the end of each stays in cache


def group_by_task(votes: VoteTable) -> tuple[Offsets, Codes]:
    """Return `offsets` and `keys`: task i has keys[offsets[i]:offsets[i + 1]], in their order.

    A vote's key is worker × classes + label.
    """
    task, worker, label = votes.task.codes, votes.worker.codes, votes.label.codes
    n_tasks, n_classes = len(votes.task.values), len(votes.label.values)
    offsets = np.zeros(n_tasks + 1, np.int64)
    if votes.wide:
        matrix = label.reshape(len(task), len(worker))
        if np.array_equal(task, np.arange(n_tasks)):
            keys = np.empty(np.count_nonzero(label >= 0) + 1, np.int32)
            _group.group_matrix(matrix, worker * n_classes, offsets[1:], keys)
            return offsets, keys[:-1]
        rows, columns = np.nonzero(matrix >= 0)
        task, worker, label = task[rows], worker[columns], matrix[rows, columns]

    shift = max(0, (n_tasks - 1).bit_length() - _BUCKET_BITS)
    n_buckets, work = (n_tasks >> shift) + 1, 2 * len(task)
    parts = cut(len(task), threads.count(work))

    def count(at: slice) -> Offsets:
        sizes = np.zeros(n_buckets, np.int64)
        bad = _group.count_buckets(task[at], worker[at], label[at], shift, sizes)
        if bad >= 0:
            role = "task" if task[at][bad] < 0 else "worker"
            raise InputError(f"{votes.place(at.start + bad)} has a label but no {role} id")
        return sizes

    sizes = np.column_stack(threads.map(count, parts, work))
    cursors = np.cumsum(sizes).reshape(sizes.shape) - sizes
    starts = np.append(cursors[:, 0], sizes.sum())
    dealt, keys = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int32)

    def deal(i: int) -> None:
        at = parts[i]
        _group.deal(task[at], worker[at], label[at], n_classes, shift, cursors[:, i].copy(), dealt)

    def sort(at: slice) -> None:
        _group.sort_buckets(dealt, starts, at.start, at.stop, shift, offsets[1:], keys)

    threads.map(deal, range(len(parts)), work)
    threads.over_groups(sort, starts, 2)
    return offsets, keys


def take_tasks(offsets: Offsets, codes: Codes, order: Codes) -> tuple[Offsets, Codes]:
    """Return a copy of the tasks in `order`. -1 is a task with no votes."""
    taken_offsets = np.empty(len(order) + 1, np.int64)
    _rows.taken_offsets(offsets, order, taken_offsets)
    taken = np.empty(taken_offsets[-1], np.int32)
    _rows.take_cells(offsets, codes, order, taken)
    return taken_offsets, taken


def settle_repeats(
    offsets: Offsets, codes: Codes, cells: Cells, rule: Repeats
) -> tuple[int, int, bool]:
    """Drop repeated votes in place, as `rule` says.

    Return the repeats dropped, those kept, and whether any task has votes from two workers.
    """

    def mark(at: slice) -> tuple[int, int, bool]:
        return _group.mark_repeats(
            offsets[at.start : at.stop + 1],
            codes,
            cells.worker,
            rule != "keep",
            rule == "last",
            np.full(cells.n_workers, -1, np.int32),
            np.zeros(cells.n_workers, np.uint8),
        )

    results = threads.over_groups(mark, offsets, 2)
    dropped, kept, shared = map(sum, zip(*results, strict=True))
    if dropped:
        _group.drop_marked(offsets, codes)
    return dropped, kept, bool(shared)

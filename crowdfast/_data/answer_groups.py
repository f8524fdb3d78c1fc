"""Group numeric answers by task, and settle repeated numeric and multi-label answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._data.grouping import Repeats
from crowdfast._data.numbering import number_integers
from crowdfast._kernels import _group, _group_ratings, _rows
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers, Offsets
from crowdfast._utils.errors import InputError

_BUCKET_BITS = 7  # three arrays are written a bucket, and the end of each must stay in cache


@dataclass(frozen=True)
class GroupedAnswers:
    """Task i has the votes offsets[i] to offsets[i + 1], once repeats are settled."""

    offsets: Offsets
    #: Each rating's worker, or each tick's cell.
    codes: Codes
    #: Each rating. Ticks have none.
    values: Floats | None
    #: How many repeated answers were left out, and how many kept.
    dropped: int
    kept: int
    #: Whether any task has answers from two workers.
    overlap: bool


def group_ratings(
    task: Codes,
    worker: Codes,
    value: Floats,
    n_tasks: int,
    n_workers: int,
    repeats: Repeats,
    place: Callable[[int], str],
) -> GroupedAnswers:
    """Return a copy of contiguous columns, grouped by task. NaN is no rating."""
    shift = max(0, (n_tasks - 1).bit_length() - _BUCKET_BITS)
    n_buckets, work = (n_tasks >> shift) + 1, 2 * len(task)
    parts = threads.cut(len(task), threads.count(work))

    def count(at: slice) -> Offsets:
        sizes = np.zeros(n_buckets, np.int64)
        bad = _group_ratings.count_buckets(task[at], worker[at], value[at], shift, sizes)
        if bad >= 0:
            role = "task" if task[at][bad] < 0 else "worker"
            raise InputError(f"{place(at.start + bad)} has a label but no {role} id")
        return sizes

    sizes = np.column_stack(threads.map(count, parts, work))
    cursors = np.cumsum(sizes).reshape(sizes.shape) - sizes
    starts = np.append(cursors[:, 0], sizes.sum())
    tasks, workers = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)
    values, offsets = np.empty(starts[-1]), np.zeros(n_tasks + 1, np.int64)

    def deal(i: int) -> None:
        at, own = parts[i], cursors[:, i].copy()
        _group_ratings.deal(task[at], worker[at], value[at], shift, own, tasks, workers, values)

    def sort(at: slice) -> None:
        ends = offsets[1:]
        _group_ratings.sort_buckets(starts, at.start, at.stop, shift, tasks, workers, values, ends)

    threads.map(deal, range(len(parts)), work)
    threads.over_groups(sort, starts, 2)
    # Adding zero makes the two zeros one bit pattern.
    dropped, kept, overlap = _find_repeats(
        offsets, workers, n_workers, repeats, lambda at: (values[at] + 0.0).view(np.int64)
    )
    if len(dropped):
        offsets -= np.searchsorted(dropped, offsets)
        workers, values = np.delete(workers, dropped), np.delete(values, dropped)
    return GroupedAnswers(offsets, workers, values, len(dropped), kept, overlap)


def settle_ticks(
    offsets: Offsets, answers: Offsets, codes: Codes, cells: Cells, repeats: Repeats
) -> GroupedAnswers:
    """Settle repeated sets, perhaps in place.

    Task i has the answers offsets[i] to offsets[i + 1], and answer j the codes from answers[j].
    """

    def hashes(at: Offsets) -> Offsets:
        keys = np.zeros(len(answers) - 1, np.int64)
        if len(at):
            _rows.hash_patterns(answers, codes, keys)
        return keys[at]

    workers = cells.worker.take(codes.take(answers[:-1]))
    dropped, kept, overlap = _find_repeats(offsets, workers, cells.n_workers, repeats, hashes)
    offsets = answers[offsets]
    if len(dropped):
        codes[_spans(answers, dropped)[1]] = -1
        _group.drop_marked(offsets, codes)
    return GroupedAnswers(offsets, codes[: offsets[-1]], None, len(dropped), kept, overlap)


def take_values(offsets: Offsets, values: Floats | None, order: Codes) -> Floats | None:
    """Return the ratings of the tasks in `order`, where -1 is a task with none."""
    return None if values is None else values[_spans(offsets, order[order >= 0])[1]]


def _find_repeats(
    offsets: Offsets,
    workers: Codes,
    n_workers: int,
    rule: Repeats,
    keys_of: Callable[[Offsets], Offsets],
) -> tuple[Offsets, int, bool]:
    """Return the answers to drop, the repeats kept, and whether any task has two workers.

    `keys_of` gives equal answers equal keys. It is asked only about the few tasks with repeats.
    """
    repeated: Flags = np.empty(len(offsets) - 1, np.bool_)

    def flag(at: slice) -> bool:
        own, latest = offsets[at.start : at.stop + 1], np.full(n_workers, -1, np.int32)
        return _group_ratings.tasks_with_repeats(own, workers, latest, repeated[at].view(np.uint8))

    overlap = any(threads.over_groups(flag, offsets, 1))
    own_offsets, answers = _spans(offsets, np.flatnonzero(repeated))
    key, _ = number_integers(keys_of(answers))
    cell, pairs = number_integers(key.astype(np.int64) * n_workers + workers[answers])
    _, kept, _ = _group.mark_repeats(
        own_offsets,
        cell,
        (pairs % max(1, n_workers)).astype(np.int32),
        rule != "keep",
        rule == "last",
        np.full(n_workers, -1, np.int32),
        np.zeros(n_workers, np.uint8),
    )
    return answers[cell < 0], kept, overlap


def _spans(offsets: Offsets, chosen: Integers) -> tuple[Offsets, Offsets]:
    """Return the offsets that the chosen groups would have alone, and where their items are."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    own = np.append(0, np.cumsum(sizes))
    return own, np.arange(own[-1]) + np.repeat(offsets[chosen] - own[:-1], sizes)

"""How far each two workers agree."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.backend import add
from crowdfast._kernels import _agreement
from crowdfast._utils import threads
from crowdfast._utils.arrays import Offsets
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_count
from crowdfast._votes import as_votes

MAX_PAIRS = 50_000_000  # rows of a table of pairs

_WORK_PER_JOB = 100_000_000  # Ctrl-C is noticed between jobs
_ROWS_PER_CALL = 16_384  # few enough to sort in cache
_WIDEST = 8192  # workers × classes, for a matrix product
_TASKS_PER_PRODUCT = 4096


def cohen_kappa(votes: Any, min_shared: int = 2, *, n_threads: int | None = None) -> pd.DataFrame:
    """Return Cohen's kappa for each pair of workers, on the `min_shared` or more tasks of both.

    The index is (worker, other), each pair once. `kappa` is NaN where both gave one same label.
    """
    votes, least = (
        as_votes(votes, n_threads).store.in_memory(),
        check_count("min_shared", min_shared),
    )
    width, per_task = len(votes.workers) * len(votes.classes), votes.votes_per_task
    work = 20 * len(votes) + int(per_task @ per_task)
    dense_work = 10_000_000 + (len(per_task) // 100 + 10) * width**2
    with threads.limit(n_threads):
        find = _dense_pairs if width <= _WIDEST and dense_work < work else _sparse_pairs
        found = find(votes, min(least, 2**62), work)
    worker, other, shared, agreed, by_chance = found.T
    room = shared * shared - by_chance
    kappa = np.divide(shared * agreed - by_chance, room, np.full(len(room), np.nan), where=room > 0)
    levels: Any = [votes.workers, votes.workers]
    codes: Any = [worker, other]
    index = pd.MultiIndex(levels, codes, names=["worker", "other"], verify_integrity=False)
    return pd.DataFrame({"n_shared": shared, "agreement": agreed / shared, "kappa": kappa}, index)


def _sparse_pairs(votes: GroupedVotes, least: int, work: int) -> Offsets:
    """Return the rows that `_agreement.pairs` finds, sorted."""
    cells, offsets, codes = votes.cells, votes.offsets, votes.codes
    task_starts = np.append(0, np.bincount(codes, minlength=len(cells)).cumsum())
    tasks = np.empty(len(codes), np.int32)
    _agreement.list_tasks(offsets, codes, task_starts.copy(), tasks)
    inputs = offsets, codes, cells.worker, cells.label, cells.starts, task_starts, tasks
    sizes: list[int] = []

    def find(ends: tuple[int, int]) -> list[Offsets]:
        (worker, last), parts = ends, []
        slots = np.zeros(cells.n_workers, np.int32)
        tallies = np.zeros((cells.n_workers, 3 + 2 * cells.n_classes), np.int32)
        found = np.empty((2 * cells.n_workers + _ROWS_PER_CALL, 5), np.int64)
        while worker < last:
            if sum(sizes) > MAX_PAIRS:
                raise InputError(f"over {MAX_PAIRS:,} pairs share tasks; raise min_shared=")
            worker, used = _agreement.pairs(*inputs, worker, last, least, slots, tallies, found)
            order = np.argsort(found[:used, 0] * cells.n_workers + found[:used, 1])
            parts.append(found.take(order, 0))
            sizes.append(used)
        return parts

    n_jobs = 4 * threads.count(work) - 3 + work // _WORK_PER_JOB
    marks = np.searchsorted(task_starts[cells.starts], np.arange(n_jobs) * len(codes) // n_jobs)
    jobs = list(pairwise(np.unique([*marks, cells.n_workers]).tolist()))
    return np.concatenate(add(threads.map(find, jobs, work)))


def _dense_pairs(votes: GroupedVotes, least: int, work: int) -> Offsets:
    """Return the same by matrix products, which are faster where most workers answer each task."""
    from threadpoolctl import threadpool_limits

    cells, width = votes.cells, len(votes.workers) * len(votes.classes)
    column, together = cells.worker * cells.n_classes + cells.label, np.zeros((width, width))
    with threadpool_limits(threads.count(work), "blas"):
        for first in range(0, len(votes.tasks), _TASKS_PER_PRODUCT):
            offsets = votes.offsets[first : first + _TASKS_PER_PRODUCT + 1]
            said = np.zeros((len(offsets) - 1, width), np.float32)
            _agreement.spread(offsets, votes.codes, column, said)
            together += said.T @ said
    tables = together.reshape(2 * (cells.n_workers, cells.n_classes))
    own, others = np.einsum("akbl->abk", tables), np.einsum("akbl->abl", tables)
    shared = np.einsum("abk->ab", own)
    pairs = np.nonzero(np.triu(shared >= least, 1))
    sums = shared, np.einsum("akbk->ab", tables), np.einsum("abk,abk->ab", own, others)
    return np.column_stack([*pairs, *(values[pairs].astype(np.int64) for values in sums)])

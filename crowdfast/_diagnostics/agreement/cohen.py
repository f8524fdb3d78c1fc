"""How far each two workers agree."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any, get_args

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells
from crowdfast._diagnostics.agreement.catalogue import Weights, weighted
from crowdfast._diagnostics.agreement.ratio import divide
from crowdfast._diagnostics.agreement.responses import Responses, read
from crowdfast._engine.backend import add
from crowdfast._kernels import _agreement
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats, Offsets
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice, check_count

MAX_PAIRS = 50_000_000  # rows of a table of pairs
MAX_VOTES_ON_A_TASK = 10_000  # their pairs alone would fill such a table

_WORK_PER_JOB = 100_000_000  # Ctrl-C is noticed between jobs
_ROWS_PER_CALL = 16_384  # few enough to sort in cache
_WIDEST = 8192  # kinds of vote, for a matrix product
_TASKS_PER_PRODUCT = 4096


def cohen_kappa(
    votes: Any,
    min_shared: int = 2,
    *,
    weights: Weights | None = None,
    order: Any = None,
    n_threads: int | None = None,
) -> pd.DataFrame:
    """Return Cohen's kappa for each two workers, on the tasks that both answered.

    Parameters
    ----------
    votes : Votes, table, matrix or path
        Anything that `Votes` takes.
    min_shared : int
        Leave out the pairs who share fewer tasks.
    weights : {"linear", "quadratic"}, optional
        Count a disagreement by the labels' difference, or by its square.
    order : list, optional
        For `weights`, the labels, lowest first, where they are not numbers.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Returns
    -------
    pandas.DataFrame
        `n_shared` tasks, the share of exact `agreement` on them, and `kappa`, which is NaN where
        both only ever gave one same label. The index is (`worker`, `other`), each pair once.

    See Also
    --------
    agreement : On the votes of two workers, it has their kappa with an interval.

    References
    ----------
    Cohen, J. (1968). Weighted kappa. Psychological Bulletin 70, 213-220.

    Examples
    --------
    >>> import crowdfast as cf
    >>> votes = [["a", "a"], ["a", "b"], ["b", "b"], ["b", "b"]]
    >>> cf.cohen_kappa(votes).loc[(0, 1)].to_dict()
    {'n_shared': 4.0, 'agreement': 0.75, 'kappa': 0.5}
    """
    least = min(check_count("min_shared", min_shared), 2**62)
    with threads.limit(n_threads):
        votes = read(votes)
        if votes.anonymous:
            raise InputError("Cohen's kappa compares workers, but these votes are anonymous")
        responses, distances = Responses.of(votes), np.empty((0, 0))
        if weights is not None:
            check_choice("weights", weights, get_args(Weights))
            responses = responses.on_scale(order, "weighted kappa")
            distances = weighted(weights, responses.values).to_all(np.eye(responses.n_labels))
        found = _find_pairs(responses, distances, least)
    worker, other, shared, agreed, observed, chance = found.T
    levels: Any = [votes.workers, votes.workers]
    codes: Any = [worker.astype(np.int32), other.astype(np.int32)]
    index = pd.MultiIndex(levels, codes, names=["worker", "other"], verify_integrity=False)
    columns = {"n_shared": shared.astype(np.int64), "agreement": agreed / shared}
    return pd.DataFrame(columns | {"kappa": 1 - divide(observed * shared, chance)}, index)


def shared_and_agreed(offsets: Offsets, codes: Codes, cells: Cells) -> Floats:
    """Return four rows: a worker, a later one, the tasks that they share, and their agreements."""
    labels = pd.RangeIndex(cells.n_classes)
    responses = Responses(offsets, codes, cells.worker, cells.label, cells.n_workers, labels)
    try:
        return _find_pairs(responses, np.empty((0, 0)), 1).T[:4]
    except InputError as error:
        raise InputError(f"too many workers meet: {str(error).partition(';')[0]}") from None


def _find_pairs(responses: Responses, distances: Floats, least: int) -> Floats:
    """Return the rows that `_agreement.pairs` finds, sorted, by whichever method is faster."""
    per_task = np.diff(responses.offsets)
    if per_task.max(initial=0) > MAX_VOTES_ON_A_TASK:
        responses = _without_visitors(responses, least)
        per_task = np.diff(responses.offsets)
    width = responses.n_workers * responses.n_labels
    work = 20 * len(responses.codes) + int(per_task @ per_task)
    if width <= _WIDEST and 10_000_000 + (len(per_task) // 100 + 10) * width**2 < work:
        return _dense_pairs(responses, distances, least, work)
    if per_task.max(initial=0) > MAX_VOTES_ON_A_TASK:
        raise InputError(
            f"one task has {per_task.max():,} votes by workers with {least:,} or more, and pairs "
            f"are compared on at most {MAX_VOTES_ON_A_TASK:,}; raise min_shared=, or leave out "
            "the tasks that everyone answered"
        )
    return _sparse_pairs(responses, distances, least, work)


def _without_visitors(responses: Responses, least: int) -> Responses:
    """Drop the votes of workers who gave fewer than `least`, and so are in no pair."""
    voter = responses.worker[responses.codes]
    kept = np.flatnonzero(np.bincount(voter)[voter] >= least)
    offsets = np.searchsorted(kept, responses.offsets)
    return replace(responses, offsets=offsets, codes=responses.codes[kept])


def _sparse_pairs(responses: Responses, distances: Floats, least: int, work: int) -> Floats:
    """Visit the votes on each worker's tasks."""
    offsets, codes, n_workers = responses.offsets, responses.codes, responses.n_workers
    n_cells, starts = len(responses.worker), responses.worker.searchsorted(np.arange(n_workers + 1))
    task_starts = np.append(0, np.bincount(codes, minlength=n_cells).cumsum())
    tasks = np.empty(len(codes), np.int32)
    _agreement.list_tasks(offsets, codes, task_starts.copy(), tasks)
    cells = responses.worker, responses.label, starts
    inputs = offsets, codes, *cells, task_starts, tasks, np.ascontiguousarray(distances)
    sizes: list[int] = []

    def find(ends: tuple[int, int]) -> list[Floats]:
        (worker, last), parts = ends, []
        slots, seen, times = (
            np.zeros(n, np.int32) for n in (n_workers, n_cells, responses.n_labels)
        )
        found = np.empty((2 * n_workers + _ROWS_PER_CALL, 6))
        while worker < last:
            if sum(sizes) > MAX_PAIRS:
                raise InputError(f"over {MAX_PAIRS:,} pairs share tasks; raise min_shared=")
            worker, used = _agreement.pairs(*inputs, worker, last, least, slots, seen, times, found)
            parts.append(found.take(np.argsort(found[:used, 0] * n_workers + found[:used, 1]), 0))
            sizes.append(used)
        return parts

    n_jobs = 4 * threads.count(work) - 3 + work // _WORK_PER_JOB
    marks = np.searchsorted(task_starts[starts], np.arange(n_jobs) * len(codes) // n_jobs)
    jobs = list(pairwise(np.unique([*marks, n_workers]).tolist()))
    return np.concatenate(add(threads.map(find, jobs, work)))


def _dense_pairs(responses: Responses, distances: Floats, least: int, work: int) -> Floats:
    """Use matrix products, which are faster where most workers answer each task."""
    from threadpoolctl import threadpool_limits

    n_workers, n_labels = responses.n_workers, responses.n_labels
    column, width = responses.worker * n_labels + responses.label, n_workers * n_labels
    together = np.zeros((width, width))
    with threadpool_limits(threads.count(work), "blas"):
        for first in range(0, len(responses.offsets) - 1, _TASKS_PER_PRODUCT):
            offsets = responses.offsets[first : first + _TASKS_PER_PRODUCT + 1]
            said = np.zeros((len(offsets) - 1, width), np.float32)
            _agreement.spread(offsets, responses.codes, column, said)
            together += said.T @ said
    tables = together.reshape(2 * (n_workers, n_labels))
    own, others = np.einsum("akbl->abk", tables), np.einsum("akbl->abl", tables)
    shared, agreed = np.einsum("abk->ab", own), np.einsum("akbk->ab", tables)
    if len(distances):
        observed, apart = np.einsum("akbl,kl->ab", tables, distances), others @ distances
    else:
        observed, apart = shared - agreed, shared[..., None] - others
    pairs = np.nonzero(np.triu(shared >= least, 1))
    sums = shared, agreed, observed, np.einsum("abk,abk->ab", own, apart)
    return np.column_stack([*pairs, *(values[pairs] for values in sums)])

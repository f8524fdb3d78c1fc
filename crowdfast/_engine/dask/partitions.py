"""What is done to one partition of votes, on the worker that holds it."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.sizeof import sizeof

from crowdfast._data.cells import Cells
from crowdfast._data.features import Features
from crowdfast._data.grouping import take_tasks
from crowdfast._data.matching import example, locate
from crowdfast._data.vote_table import encode_matrix, encode_table, encode_wide
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError
from crowdfast._votes import Votes


@dataclass(frozen=True)
class Partition:
    """All the votes on some tasks, and perhaps their features."""

    votes: Votes
    features: Features | None = None
    #: Votes that were left out, as their tasks have no features.
    n_unmatched: int = 0


class Outline(NamedTuple):
    """What the client learns of a partition."""

    workers: pd.Index
    classes: pd.Index
    cells: Cells
    n_votes: int
    n_tasks: int
    n_unmatched: int
    overlap: bool
    example: pd.Index


def encode_long(frame: pd.DataFrame, options: dict[str, Any]) -> Partition:
    """Encode shuffled votes. Tasks are sorted, since a shuffle made again may differ in order."""
    pa.default_memory_pool().release_unused()  # or what the shuffle freed counts against the worker
    encoded = encode_table(frame)
    encoded.task = encoded.task.sorted()
    encoded.place, encoded.partial = lambda _: "a row of the votes", True
    return Partition(Votes(encoded, n_threads=1, **options))


def encode_joined(frame: pd.DataFrame, X: pd.DataFrame, options: dict[str, Any]) -> Partition:
    """Encode shuffled votes for the rows of features, indexed by task, that were shuffled alike."""
    if not X.index.is_unique:
        raise InputError(f"the task {example(X.index[X.index.duplicated()])} has several rows of X")
    X, votes = X.sort_index(), encode_long(frame, options).votes
    n_votes, order = len(votes), locate(X.index, votes.tasks)
    votes._offsets, votes._codes = take_tasks(votes._offsets, votes._codes, order)
    votes.tasks = X.index.rename("task")
    return Partition(votes, _features(X), n_votes - len(votes))


def encode_aligned(y: Any, X: Any, first_row: int | None, options: dict[str, Any]) -> Partition:
    """Encode a matrix of votes with a row for each row of features."""
    if len(y) != X.shape[0]:
        raise InputError(f"a partition of y has {len(y):,} rows, and that of X {X.shape[0]:,}")
    if isinstance(y, pd.DataFrame):
        encoded = encode_wide(y.reset_index(drop=True))
    else:
        encoded = encode_matrix(np.asarray(y)[:, None] if y.ndim == 1 else y)
    encoded.partial = True
    votes = Votes(encoded, n_threads=1, **options)
    ids = X.index if first_row is None else pd.RangeIndex(first_row, first_row + len(y))
    votes.tasks = ids.rename("task")
    return Partition(votes, _features(X))


def outline(partition: Partition) -> list[Outline]:
    votes = partition.votes
    sizes = len(votes), len(votes.tasks), partition.n_unmatched
    return [
        Outline(
            votes.workers,
            votes.classes,
            votes._cells,
            *sizes,
            votes.overlap,
            votes.tasks[:1].copy(deep=True),
        )
    ]


def renumbered(
    partition: Partition, workers: pd.Index, classes: pd.Index, cells: Cells
) -> Partition:
    """Return the partition in terms of all partitions' workers, classes and cells."""
    old, votes = partition.votes, copy.copy(partition.votes)
    own, places = old._cells.renamed(
        len(workers), len(classes), locate(old.workers, workers), locate(old.classes, classes)
    )
    mapping = own.union(cells)[1][places]
    if not np.array_equal(mapping, np.arange(len(mapping))):
        votes._codes = mapping.take(old._codes)
    votes.workers, votes.classes, votes._cells = workers, classes, cells
    return replace(partition, votes=votes)


def among(partition: Partition, ids: pd.Index) -> list[pd.Index]:
    """Return the partition's tasks that `ids` name."""
    found = locate(ids, partition.votes.tasks)
    return [partition.votes.tasks[np.unique(found[found >= 0])]]


def gold_of(partition: Partition, gold: pd.Series | None) -> Codes | None:
    """Return each task's known class or -1, given the known classes by task."""
    if gold is None:
        return None
    return np.append(gold.to_numpy(), np.int32(-1))[gold.index.get_indexer(partition.votes.tasks)]


def as_rows(partition: Partition, gold: pd.Series | None) -> Rows:
    votes, known = partition.votes, gold_of(partition, gold)
    return Rows(votes._offsets, votes._codes, len(votes._cells), known, None, partition.features)


def _features(X: Any) -> Features:
    from sklearn.utils import check_array

    options = {"ensure_all_finite": False, "ensure_min_samples": 0}
    return Features.of(check_array(X, "csr", dtype=[np.float64, np.float32], **options))


@sizeof.register(Partition)  # type: ignore[untyped-decorator]
def _size_of_partition(partition: Partition) -> int:
    return int(sizeof(as_rows(partition, None)) + sizeof(partition.votes.tasks))

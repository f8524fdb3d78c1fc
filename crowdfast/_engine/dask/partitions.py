"""What is done to one partition of votes, on the worker that holds it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.sizeof import sizeof

from crowdfast._data.assembly import assemble
from crowdfast._data.domain import Domain
from crowdfast._data.features import Features
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import example, locate
from crowdfast._data.options import ReadOptions
from crowdfast._data.other_answers import renamed_cells
from crowdfast._data.plain import encode_matrix, encode_roles, encode_wide
from crowdfast._engine.posterior import LocalPosterior
from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_posterior import local_posterior
from crowdfast._engine.store import Outline
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError


@dataclass(frozen=True)
class Partition:
    """All the votes on some tasks, and perhaps their features."""

    votes: GroupedVotes
    features: Features | None = None
    #: Votes that were left out, as their tasks have no features.
    n_unmatched: int = 0


class Report(NamedTuple):
    """What the client learns of a partition."""

    outline: Outline
    n_unmatched: int
    example: pd.Index


def encode_long(frame: pd.DataFrame, options: ReadOptions) -> Partition:
    """Encode shuffled votes. Tasks are sorted, since a shuffle made again may differ in order."""
    pa.default_memory_pool().release_unused()  # or what the shuffle freed counts against the worker
    encoded = encode_roles(frame, options.kind)
    encoded.task = encoded.task.sorted()
    encoded.place, encoded.partial = lambda _: "a row of the votes", True
    return Partition(assemble(encoded, options))


def encode_joined(frame: pd.DataFrame, X: pd.DataFrame, options: ReadOptions) -> Partition:
    """Encode shuffled votes for the rows of features, indexed by task, that were shuffled alike."""
    if not X.index.is_unique:
        raise InputError(f"the task {example(X.index[X.index.duplicated()])} has several rows of X")
    X, votes = X.sort_index(), encode_long(frame, options).votes
    joined = votes.take(locate(X.index, votes.tasks), X.index.rename("task"))
    return Partition(joined, _features(X), len(votes) - len(joined))


def encode_aligned(y: Any, X: Any, first_row: int | None, options: ReadOptions) -> Partition:
    """Encode a matrix of votes with a row for each row of features."""
    if len(y) != X.shape[0]:
        raise InputError(f"a partition of y has {len(y):,} rows, and that of X {X.shape[0]:,}")
    if isinstance(y, pd.DataFrame):
        encoded = encode_wide(y.reset_index(drop=True))
    else:
        encoded = encode_matrix(np.asarray(y)[:, None] if y.ndim == 1 else y)
    encoded.partial = True
    votes = assemble(encoded, options)
    ids = X.index if first_row is None else pd.RangeIndex(first_row, first_row + len(y))
    return Partition(replace(votes, tasks=ids.rename("task")), _features(X))


def report(partition: Partition) -> list[Report]:
    votes = partition.votes
    return [Report(Outline.of(votes), partition.n_unmatched, votes.tasks[:1].copy(deep=True))]


def renumbered(partition: Partition, whole: Outline) -> Partition:
    """Return the partition in terms of all partitions' workers, classes and cells."""
    old = partition.votes
    workers = locate(old.workers, whole.workers), len(whole.workers)
    own, places = renamed_cells(old.cells, old.domain, whole.domain, *workers)
    mapping = own.union(whole.cells)[1][places]
    same = np.array_equal(mapping, np.arange(len(mapping)))
    codes = old.codes if same else mapping.take(old.codes)
    votes = replace(old, workers=whole.workers, domain=whole.domain, cells=whole.cells, codes=codes)
    return replace(partition, votes=votes)


def of_votes(partition: Partition, function: Callable[..., Any], args: Any) -> Any:
    return function(partition.votes, *args)


def among(votes: GroupedVotes, ids: pd.Index) -> list[pd.Index]:
    """Return the tasks that `ids` name."""
    found = locate(ids, votes.tasks)
    return [votes.tasks[np.unique(found[found >= 0])]]


def gold_of(partition: Partition, gold: pd.Series | None) -> Codes | None:
    """Return each task's known class or -1, given the known classes by task."""
    if gold is None:
        return None
    return np.append(gold.to_numpy(), np.int32(-1))[gold.index.get_indexer(partition.votes.tasks)]


def as_rows(partition: Partition, gold: pd.Series | None) -> Rows:
    return Rows.of(partition.votes, gold_of(partition, gold), partition.features)


def posterior_of(
    domain: Domain, gold: Any, labels_unvoted: bool, partition: Partition, values: Floats
) -> LocalPosterior:
    return local_posterior(
        partition.votes, domain, gold_of(partition, gold), values, labels_unvoted
    )


def _features(X: Any) -> Features:
    from sklearn.utils import check_array

    options = {"ensure_all_finite": False, "ensure_min_samples": 0}
    return Features.of(check_array(X, "csr", dtype=[np.float64, np.float32], **options))


@sizeof.register(Partition)  # type: ignore[untyped-decorator]
def _size_of_partition(partition: Partition) -> int:
    return int(sizeof(as_rows(partition, None)) + sizeof(partition.votes.tasks))

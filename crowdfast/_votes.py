"""Votes, encoded once for any number of fits."""

from __future__ import annotations

import os
from typing import Any, Self, get_args

import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.grouping import Repeats
from crowdfast._data.vote_table import VoteTable, encode_table, encode_wide
from crowdfast._engine.store import LocalVotes, VoteStore
from crowdfast._utils import threads
from crowdfast._utils.arrays import Offsets
from crowdfast._utils.errors import InputError, counted
from crowdfast._utils.validation import check_choice


class Votes:
    """Votes as integer codes, grouped by task.

    Parameters
    ----------
    votes
        A pandas, Polars, Arrow or Dask table with the columns task, worker and label, a tasks ×
        workers matrix, or a path. NaN, None and the empty string are no vote.
    classes
        Every class, where some may have no votes. Any other label is an error.
    missing
        A label, or a list of labels, that means no vote.
    repeats
        What to do where a worker voted on a task again. "merge" counts the votes once if they all
        agree and otherwise keeps them; "keep" keeps all; "last" keeps the last.
    n_threads
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    tasks, workers, classes
        The distinct ids and labels. Workers and classes are sorted. Tasks are sorted if they are
        numbers, and otherwise in order of appearance.
    gold
        Known answers that came in the same file, by task, or None.
    notes
        What was merged or dropped.
    """

    store: VoteStore
    gold: pd.Series | None
    notes: list[str]

    def __init__(
        self,
        votes: Any,
        *,
        classes: object = None,
        missing: object = None,
        repeats: Repeats = "merge",
        n_threads: int | None = None,
    ) -> None:
        check_choice("repeats", repeats, get_args(Repeats))
        if is_partitioned(votes):
            from crowdfast._engine.dask.partitioned_votes import PartitionedVotes

            self.store = PartitionedVotes.of(
                votes, classes=classes, missing=missing, repeats=repeats
            )
            self.gold, self.notes = None, []
            return
        with threads.limit(n_threads):
            table = _encode(votes, classes, missing)
            grouped = GroupedVotes.of(table, classes, missing, repeats)
        self.store = LocalVotes(grouped)
        self.gold, self.notes = table.gold, [*grouped.notes]

    @classmethod
    def from_wide(cls, frame: Any, **options: Any) -> Self:
        """Encode a frame with a column a worker, whose tasks are its index or its column `task`."""
        with threads.limit(options.get("n_threads")):
            return cls(encode_wide(frame), **options)

    @classmethod
    def from_store(cls, store: VoteStore, gold: pd.Series | None = None) -> Self:
        """Wrap votes that are encoded already."""
        votes = object.__new__(cls)
        votes.store, votes.gold, votes.notes = store, gold, []
        return votes

    def __len__(self) -> int:
        return self.store.outline.n_votes

    def __repr__(self) -> str:
        sizes = (
            f"{counted(len(self), 'vote')} on {counted(self.n_tasks, 'task')} by "
            f"{counted(len(self.workers), 'worker')}, {counted(len(self.classes), 'class')}"
        )
        return "; ".join([sizes, *self.notes])

    @property
    def tasks(self) -> pd.Index:
        return self.store.in_memory().tasks

    @property
    def workers(self) -> pd.Index:
        return self.store.outline.workers

    @property
    def classes(self) -> pd.Index:
        return self.store.outline.domain.labels

    @property
    def n_tasks(self) -> int:
        return self.store.outline.n_tasks

    @property
    def votes_per_task(self) -> Offsets:
        """How many votes each of `tasks` has."""
        return self.store.in_memory().votes_per_task

    def to_frame(self) -> pd.DataFrame:
        """Return one row a vote, grouped by task."""
        return self.store.in_memory().to_frame()

    def to_matrix(self, tasks: Any = None) -> NDArray[Any]:
        """Return a row for each of `tasks` (by default all) and a column for each of `workers`.

        NaN is no vote. A worker's repeated votes on a task must agree.
        """
        return self.store.in_memory().to_matrix(tasks)

    def gold_with(self, true_labels: Any) -> Any:
        """Return the known answers for a fit that was given `true_labels`."""
        return self.gold if true_labels is None else true_labels


def as_votes(votes: Any, n_threads: int | None = None) -> Votes:
    """Encode votes, unless that is done already."""
    if isinstance(votes, GroupedVotes):
        return Votes.from_store(LocalVotes(votes))
    return votes if isinstance(votes, Votes) else Votes(votes, n_threads=n_threads)


def is_partitioned(source: Any) -> bool:
    """Return whether `source` is a Dask collection, without importing Dask."""
    return hasattr(type(source), "__dask_graph__")


def are_paths(source: Any) -> bool:
    """Return whether `source` is a path or a list of paths."""
    listed = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | os.PathLike) for item in listed)


def _encode(votes: Any, classes: object, missing: object) -> VoteTable:
    if isinstance(votes, VoteTable):
        return votes
    if isinstance(votes, Votes):
        raise InputError("these votes are encoded already; give the options where they are read")
    if are_paths(votes):
        from crowdfast._io import encode_file

        return encode_file(votes, classes=classes, missing=missing)
    return encode_table(votes)

"""Votes, encoded once for any number of fits."""

from __future__ import annotations

import copy
import os
from functools import update_wrapper
from typing import Any, Self, cast, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.cells import Cells
from crowdfast._data.classes import as_classes
from crowdfast._data.grouping import Repeats, group_by_task, settle_repeats, take_tasks
from crowdfast._data.matching import as_ids, example, locate
from crowdfast._data.numbering import number_integers
from crowdfast._data.vote_table import VoteTable, encode_table, encode_wide
from crowdfast._utils import threads
from crowdfast._utils.arrays import Offsets
from crowdfast._utils.errors import InputError, counted, warn
from crowdfast._utils.validation import check_choice

MAX_WORKERS_BY_CLASSES = 2**31 - 1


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

    def __new__(cls, votes: Any = None, **_: Any) -> Self:
        if cls is Votes and is_partitioned(votes):
            from crowdfast._engine.dask.partitioned_posterior import PartitionedVotes

            return cast(Self, object.__new__(PartitionedVotes))
        return object.__new__(cls)

    def __init__(
        self,
        votes: Any,
        *,
        classes: object = None,
        missing: object = None,
        repeats: Repeats = "merge",
        n_threads: int | None = None,
    ) -> None:
        check_repeats(repeats)
        with threads.limit(n_threads):
            encoded = _encode(votes, classes, missing)
            encoded.label = as_classes(encoded, classes, missing)
            encoded.worker = encoded.worker.sorted()
            self.tasks: pd.Index = encoded.task.values.rename("task")
            self.classes: pd.Index = encoded.label.values.rename("label")
            self.gold, self.notes = encoded.gold, list(encoded.notes)
            self.loose_labels = encoded.loose_labels
            workers, n_classes = encoded.worker.values, len(self.classes)
            if len(workers) * n_classes > MAX_WORKERS_BY_CLASSES:
                raise InputError(
                    f"{len(workers):,} workers × {n_classes:,} classes is past the limit of "
                    f"{MAX_WORKERS_BY_CLASSES:,}"
                )
            offsets, keys = group_by_task(encoded)
            del encoded  # the largest arrays of the whole fit

            codes, found = number_integers(keys)
            del keys
            worker, label = np.divmod(found, n_classes)
            worker, active = number_integers(worker)
            self.workers: pd.Index = workers[active].rename("worker")
            self._cells = Cells(len(active), n_classes, worker, np.full_like(worker, -1), label)
            dropped, kept, self.overlap = settle_repeats(offsets, codes, self._cells, repeats)
        if dropped:
            self.notes.append(f"{counted(dropped, 'repeated vote')} left out")
        if kept:
            self.notes.append(f"{counted(kept, 'repeated vote')} kept")
        self._offsets, self._codes = offsets, codes[: offsets[-1]]

    @classmethod
    def from_wide(cls, frame: Any, **options: Any) -> Self:
        """Encode a frame with a column a worker, whose tasks are its index or its column `task`."""
        with threads.limit(options.get("n_threads")):
            return cls(encode_wide(frame), **options)

    def __len__(self) -> int:
        return len(self._codes)

    def __repr__(self) -> str:
        sizes = (
            f"{counted(len(self), 'vote')} on {counted(self.n_tasks, 'task')} by "
            f"{counted(len(self.workers), 'worker')}, {counted(len(self.classes), 'class')}"
        )
        return "; ".join([sizes, *self.notes])

    @property
    def n_tasks(self) -> int:
        return len(self.tasks)

    @property
    def votes_per_task(self) -> Offsets:
        """How many votes each of `tasks` has."""
        return np.diff(self._offsets)

    def to_frame(self) -> pd.DataFrame:
        """Return one row a vote, grouped by task."""
        return pd.DataFrame(
            {
                "task": self.tasks.repeat(self.votes_per_task),
                "worker": self.workers[self._cells.worker[self._codes]],
                "label": self.classes[self._cells.label[self._codes]],
            }
        )

    def to_matrix(self, tasks: Any = None) -> NDArray[Any]:
        """Return a row for each of `tasks` (by default all) and a column for each of `workers`.

        NaN is no vote. A worker's repeated votes on a task must agree.
        """
        n_tasks = len(self.tasks)
        rows = np.repeat(np.arange(n_tasks), self.votes_per_task)
        columns, labels = self._cells.worker[self._codes], self._cells.label[self._codes]
        codes = np.full((n_tasks + 1, len(self.workers)), -1, np.int16)  # the last row stays empty
        codes[rows, columns] = labels
        if (codes[rows, columns] != labels).any():
            raise InputError(
                "a worker gave differing votes on one task, which a matrix cannot hold; "
                'read the votes with repeats="last"'
            )
        wanted = slice(n_tasks) if tasks is None else self._find(tasks)
        dtype = np.float64 if self.classes.dtype.kind in "iuf" else object
        values = np.append(self.classes.to_numpy(dtype), np.array([np.nan], dtype))
        return np.asarray(values[codes[wanted]])

    def on_tasks(self, tasks: pd.Index) -> Votes:
        """Return the votes on these distinct tasks, in their order, and warn of any others."""
        chosen = copy.copy(self)
        chosen.tasks = tasks = as_ids(tasks)
        if not tasks.equals(self.tasks):
            chosen._offsets, chosen._codes = take_tasks(
                self._offsets, self._codes, self._find(tasks)
            )
        if not len(chosen):
            raise InputError("none of the tasks with features has a vote")
        if len(chosen) < len(self):
            warn(f"left out {counted(len(self) - len(chosen), 'vote')} on tasks with no features")
        return chosen

    def _find(self, tasks: Any) -> NDArray[np.int32]:
        """Return each task's place in `self.tasks`, or -1; at least one must be there."""
        wanted = as_ids(tasks)
        found = locate(wanted, self.tasks)
        if len(found) and found.max() < 0:
            raise InputError(
                f"none of the tasks asked for, such as {example(wanted)}, is among those with "
                f"votes, such as {example(self.tasks)}"
            )
        return found


update_wrapper(Votes.__new__, Votes.__init__, assigned=())  # so that help() shows the options


def as_votes(votes: Any, n_threads: int | None = None) -> Votes:
    """Encode votes, unless that is done already."""
    return votes if isinstance(votes, Votes) else Votes(votes, n_threads=n_threads)


def check_repeats(repeats: object) -> None:
    check_choice("repeats", repeats, get_args(Repeats))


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

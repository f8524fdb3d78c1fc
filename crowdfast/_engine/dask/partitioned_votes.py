"""Votes in a Dask DataFrame: shuffled by task once, encoded once, and kept on the workers."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any, Self

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells
from crowdfast._data.classes import check_classes
from crowdfast._data.matching import locate, unite
from crowdfast._data.vote_table import ROLES, check_columns
from crowdfast._engine.dask import partitions
from crowdfast._engine.dask.graph import current_client, each, keep, paired, row_blocks, total, wait
from crowdfast._utils.errors import InputError, counted, warn
from crowdfast._utils.threads import cpu_allowance
from crowdfast._votes import Votes, check_repeats

#: Encoding takes about 60 bytes a vote, and every block adds a task to every pass.
VOTES_PER_BLOCK = 5_000_000
#: Dask's shuffle needs about ten times the size of the partition that it is sending.
_ROWS_PER_TRANSFER = 1_000_000


class PartitionedVotes(Votes):
    """Votes on a cluster. `Votes` makes one of these from a Dask DataFrame.

    `tasks` holds only an example, since task ids never gather on the client.
    """

    def __init__(self, votes: Any, *, n_threads: int | None = None, **options: Any) -> None:
        frames, _ = _shuffled(votes, options)
        self._gather(each(partitions.encode_long, frames, options))

    @classmethod
    def with_features(cls, X: Any, y: Any, **options: Any) -> Self:
        """Pair partitioned features with long votes by X's index, or with a matrix row by row."""
        if not dask.is_dask_collection(y):
            raise InputError("with X on Dask, y must be on Dask too")
        if isinstance(y, dd.DataFrame) and {*ROLES} <= {*y.columns}:
            if not isinstance(X, dd.DataFrame):
                raise InputError("long votes on Dask need X as a Dask DataFrame indexed by task")
            frames, rows = _shuffled(y, options, X)
            parts = paired(partial(partitions.encode_joined, options=options), frames, rows)
        else:
            if isinstance(X, dd.DataFrame):
                firsts: Sequence[int | None] = [None] * X.npartitions
            else:
                X = X.compute_chunk_sizes() if np.isnan(X.shape[0]) else X
                firsts = list(accumulate(X.chunks[0][:-1], initial=0))
                if hasattr(y, "chunks") and y.shape[0] == X.shape[0]:
                    y = y.rechunk({0: X.chunks[0]})
            ys, Xs = row_blocks(y), row_blocks(X)
            if len(ys) != len(Xs):
                raise InputError(f"X has {counted(len(Xs), 'partition')}, but y has {len(ys):,}")
            parts = paired(partial(partitions.encode_aligned, options=options), ys, Xs, firsts)
        votes = object.__new__(cls)
        votes._gather(parts)
        if votes.classes.dtype.kind == "f" and options.get("classes") is None:
            raise InputError("soft labels do not run on Dask; if these are classes, pass classes=")
        return votes

    def _gather(self, lazy: list[Any]) -> None:
        """Agree on workers, classes and cells, and have each partition adopt them."""
        local = keep(lazy)
        wait(local, "reading, shuffling and encoding")
        outlines: list[partitions.Outline] = total(each(partitions.outline, local))
        voted = [part for part in outlines if part.n_votes]
        if not voted:
            raise InputError("there are no votes: the column 'label' has no labels for these tasks")
        self.workers = reduce(unite, (part.workers for part in voted)).rename("worker")
        self.classes = reduce(unite, (part.classes for part in voted)).rename("label")
        self._n_votes = sum(part.n_votes for part in outlines)
        self._n_tasks = sum(part.n_tasks for part in outlines)
        check_classes(self.classes, lambda: self._n_votes, "the column 'label'")
        self.tasks, self.overlap = voted[0].example, any(part.overlap for part in voted)
        self.gold, self.notes, self.loose_labels = None, [], False
        if unmatched := sum(part.n_unmatched for part in outlines):
            warn(f"left out {counted(unmatched, 'vote')} on tasks with no features")

        def cells_of(outline: partitions.Outline) -> Cells:
            places = locate(outline.workers, self.workers), locate(outline.classes, self.classes)
            return outline.cells.renamed(len(self.workers), len(self.classes), *places)[0]

        self._cells = reduce(lambda a, b: a.union(b)[0], map(cells_of, voted))
        used = [held for held, part in zip(local, outlines, strict=True) if part.n_tasks]
        self.parts = keep(
            each(partitions.renumbered, used, self.workers, self.classes, self._cells)
        )

    def __len__(self) -> int:
        return self._n_votes

    def __getattr__(self, name: str) -> Any:
        if name in ("_offsets", "_codes"):
            raise InputError("this needs the votes in memory, but they are on a cluster")
        raise AttributeError(name)

    @property
    def n_tasks(self) -> int:
        return self._n_tasks

    def naming(self, tasks: pd.Index) -> Self:
        """Return the same votes, with these few as their `tasks`."""
        named = copy.copy(self)
        named.tasks = tasks
        return named


def _shuffled(votes: Any, options: dict[str, Any], X: Any = None) -> tuple[list[Any], list[Any]]:
    """Return partitions of the votes, and of X, that each have all the rows of their tasks."""
    check_repeats(options.get("repeats", "merge"))
    if options.get("repeats") == "last":
        raise InputError('repeats="last" depends on the order of rows, which a shuffle loses')
    if not isinstance(votes, dd.DataFrame):
        raise InputError(
            "votes on Dask must be a DataFrame with the columns task, worker and label"
        )
    check_columns(list(votes.columns))
    votes = votes[list(ROLES)]
    # Partitions may each have their own categories, which a shuffle cannot put together.
    categorical = [role for role in ROLES if isinstance(votes[role].dtype, pd.CategoricalDtype)]
    votes = votes.map_partitions(_plain, categorical) if categorical else votes

    client = current_client()
    n_threads = max(1, sum(client.nthreads().values())) if client else cpu_allowance()
    n_rows = len(votes)
    if n_rows > votes.npartitions * _ROWS_PER_TRANSFER:
        votes = votes.repartition(npartitions=-(-n_rows // _ROWS_PER_TRANSFER))
    least = max(n_rows / VOTES_PER_BLOCK, 0 if X is None else X.npartitions, 1)
    n_blocks = n_threads * int(np.ceil(least / n_threads))

    def by_task(frame: Any) -> Any:
        return frame.shuffle("task", npartitions=n_blocks, ignore_index=True)

    if X is None:
        return by_task(votes).to_delayed(), []
    if X.index.dtype != votes["task"].dtype:
        raise InputError(f"X's index is {X.index.dtype}, but the tasks are {votes['task'].dtype}")
    rows = by_task(X.assign(task=X.index)).to_delayed()
    return by_task(votes).to_delayed(), each(pd.DataFrame.set_index, rows, "task")


def _plain(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(columns, object))

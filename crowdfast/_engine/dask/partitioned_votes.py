"""Votes in a Dask DataFrame: shuffled by task once, encoded once, and kept on the workers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells
from crowdfast._data.classes import check_classes
from crowdfast._data.domain import Domain
from crowdfast._data.gold import ids_and_answers, match_gold
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate, unite
from crowdfast._data.options import ReadOptions
from crowdfast._data.other_answers import renamed_cells
from crowdfast._data.vote_table import ROLES
from crowdfast._engine.backend import Backend, Sums
from crowdfast._engine.dask import long_frames, partitions
from crowdfast._engine.dask.dask_backend import DaskBackend
from crowdfast._engine.dask.graph import current_client, each, keep, paired, row_blocks, total, wait
from crowdfast._engine.dask.partitioned_posterior import PartitionedPosterior
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.rows import Rows
from crowdfast._engine.store import Outline
from crowdfast._utils.errors import InputError, counted, warn
from crowdfast._utils.threads import cpu_allowance

#: Encoding takes about 60 bytes a vote, and every block adds a task to every pass.
VOTES_PER_BLOCK = 5_000_000
#: Dask's shuffle needs about ten times the size of the partition that it is sending.
_ROWS_PER_TRANSFER = 1_000_000


@dataclass(frozen=True, eq=False)
class PartitionedVotes:
    """A `VoteStore` on a cluster. Task ids never gather on the client, but gold's do."""

    outline: Outline
    #: Each is a lazy `Partition`, on the outline's workers, classes and cells.
    parts: Sequence[Any]
    #: One task's id, for messages.
    example: pd.Index

    @classmethod
    def of(cls, votes: Any, options: ReadOptions, loose: bool = False) -> PartitionedVotes:
        """Encode long votes. `loose` labels were read from files, and match in any spelling."""
        votes, stated = long_frames.standard(votes, options)
        frames, _ = _shuffled(votes)
        declared = options.kind != "auto" or stated.kind != "nominal"
        return cls._gathered(each(partitions.encode_long, frames, stated), loose, declared)

    @classmethod
    def with_features(cls, X: Any, y: Any, **given: Any) -> PartitionedVotes:
        """Pair partitioned features with long votes by X's index, or with a matrix row by row."""
        if not dask.is_dask_collection(y):
            raise InputError("with X on Dask, y must be on Dask too")
        options = ReadOptions.of(**{"kind": "nominal"} | given)
        if isinstance(y, dd.DataFrame) and {*ROLES} <= {*y.columns}:
            if not isinstance(X, dd.DataFrame):
                raise InputError("long votes on Dask need X as a Dask DataFrame indexed by task")
            y, options = long_frames.standard(y, options)
            frames, rows = _shuffled(y, X)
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
        votes = cls._gathered(parts, loose=False)
        if votes.outline.domain.labels.dtype.kind == "f" and options.classes is None:
            raise InputError("soft labels do not run on Dask; if these are classes, pass classes=")
        return votes

    @classmethod
    def _gathered(cls, lazy: list[Any], loose: bool, declared: bool = True) -> PartitionedVotes:
        """Agree on workers, classes and cells, and have each partition adopt them."""
        local = keep(lazy)
        wait(local, "reading, shuffling and encoding")
        reports: list[partitions.Report] = total(each(partitions.report, local))
        outlines = [report.outline for report in reports]
        voted = [part for part in outlines if part.n_votes]
        if not voted:
            raise InputError("there are no votes: the column 'label' has no labels for these tasks")
        workers = reduce(unite, (part.workers for part in voted)).rename("worker")
        domain = replace(voted[0].domain, loose=loose, declared=declared)
        domain = reduce(Domain.including, (part.domain.labels for part in voted), domain)
        n_votes = sum(part.n_votes for part in outlines)
        if not domain.ordered:
            check_classes(domain.labels, "the column 'label'", lambda: (n_votes, None))
        if unmatched := sum(report.n_unmatched for report in reports):
            warn(f"left out {counted(unmatched, 'vote')} on tasks with no features")

        def cells_of(part: Outline) -> Cells:
            places = locate(part.workers, workers)
            return renamed_cells(part.cells, part.domain, domain, places, len(workers))[0]

        cells = reduce(lambda a, b: a.union(b)[0], map(cells_of, voted))
        n_tasks, overlap = sum(p.n_tasks for p in outlines), any(p.overlap for p in voted)
        outline = Outline(workers, domain, cells, n_votes, n_tasks, overlap)
        used = [held for held, part in zip(local, outlines, strict=True) if part.n_tasks]
        example = next(report.example for report in reports if report.outline.n_votes)
        return cls(outline, keep(each(partitions.renumbered, used, outline)), example)

    def in_memory(self) -> GroupedVotes:
        raise InputError("this needs the votes in memory, but they are on a cluster")

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return total(each(partitions.of_votes, self.parts, function, args))

    def match_gold(self, true_labels: Any, domain: Domain) -> tuple[pd.Series | None, Domain]:
        """Return the known classes' codes, indexed by task."""
        if true_labels is None:
            return None, domain
        (true_labels,) = dask.compute(true_labels, traverse=False)
        ids = pd.Index(ids_and_answers(true_labels, None)[0]).dropna().unique()
        first, *others = self.sum(partitions.among, ids)
        named = first.append(others).append(self.example).unique()
        codes, domain = match_gold(true_labels, named, domain)
        return None if codes is None else pd.Series(codes, named), domain

    def backend(self, gold: pd.Series | None, n_classes: int) -> Backend[Rows]:
        return DaskBackend(each(partitions.as_rows, self.parts, gold))

    def posterior(self, values: Any, domain: Domain, gold: Any, labels_unvoted: bool) -> Posterior:
        labelled = partial(partitions.posterior_of, domain, gold, labels_unvoted)
        return PartitionedPosterior(paired(labelled, self.parts, values))


def _shuffled(votes: Any, X: Any = None) -> tuple[list[Any], list[Any]]:
    """Return partitions of the votes, and of X, that each have all the rows of their tasks."""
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

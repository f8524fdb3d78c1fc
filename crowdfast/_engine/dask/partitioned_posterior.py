"""How a model takes in votes that are on a cluster, and gives back results that stay there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd

from crowdfast._data.gold import ids_and_answers, match_gold
from crowdfast._engine.batch import Batch
from crowdfast._engine.dask import partitions
from crowdfast._engine.dask.dask_backend import DaskBackend
from crowdfast._engine.dask.graph import each, paired, total
from crowdfast._engine.dask.partitioned_votes import PartitionedVotes as PartitionedVotes
from crowdfast._engine.posterior import TaskResults
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators import intake
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError


@intake.find_gold.register
def _find_gold(
    votes: PartitionedVotes, true_labels: Any, classes: pd.Index, loosely: bool
) -> tuple[Any, pd.Index]:
    """Return the known classes' codes by task. Gold is small, so it comes to the client."""
    if true_labels is None:
        return None, classes
    (true_labels,) = dask.compute(true_labels, traverse=False)
    ids = pd.Index(ids_and_answers(true_labels, None, classes)[0]).dropna().unique()
    first, *others = total(each(partitions.among, votes.parts, ids))
    named = first.append(others).append(votes.tasks).unique()
    codes, classes = match_gold(true_labels, named, classes, loosely=loosely)
    return None if codes is None else pd.Series(codes, named), classes


@intake.open_batch.register
def _open_batch(votes: PartitionedVotes, learned: Statistics, gold: Any, *_: Any) -> Batch:
    blocks = DaskBackend(each(partitions.as_rows, votes.parts, gold))
    return intake.as_batch(votes, blocks, learned, gold is not None)


@intake.task_results.register(PartitionedVotes)
class PartitionedResults(TaskResults):
    """Results as Dask collections, with a partition for each of the votes'."""

    in_memory = False

    def __init__(
        self,
        votes: PartitionedVotes,
        classes: pd.Index,
        gold: pd.Series | None,
        posterior: list[Any],
        featured: bool = False,
    ) -> None:
        self.classes, self.featured = classes, featured
        self.votes = votes if gold is None else votes.naming(gold.index)
        self.gold = None if gold is None else gold.to_numpy()
        self._parts = paired(partial(_results_of, classes, gold, featured), votes.parts, posterior)

    def __getattr__(self, name: str) -> Any:
        if name == "posterior":
            raise InputError("this needs the tasks in memory, but they are on a cluster")
        raise AttributeError(name)

    @cached_property
    def labels(self) -> Any:
        return self._collection(attrgetter("labels"))

    @cached_property
    def probas(self) -> Any:
        return self._collection(attrgetter("probas"))

    def table(self) -> Any:
        return self._collection(TaskResults.table)

    def record(
        self, learned: Statistics, earlier: Statistics | None, n_threads: int | None
    ) -> Statistics:
        """Add up the partitions' records. Their cells are the same, and one brings `earlier`."""
        blank = earlier and replace(
            earlier, tally=0 * earlier.tally, totals=0 * earlier.totals, by_worker={}
        )
        first = each(TaskResults.record, self._parts[:1], learned, earlier, 1)[0].compute()
        if len(self._parts) == 1:
            return first
        tally, totals, checks = total(each(_sums_of_record, self._parts[1:], learned, blank))
        by_worker = {"checks": first.by_worker["checks"] + checks}
        return replace(
            first, tally=first.tally + tally, totals=first.totals + totals, by_worker=by_worker
        )

    def _collection(self, view: Callable[[TaskResults], Any]) -> Any:
        parts = each(view, self._parts)
        with dask.config.set({"dataframe.convert-string": False}):  # labels may be of any type
            return dd.from_delayed(parts, parts[0].iloc[:0].copy().compute(), verify_meta=False)


def _results_of(
    classes: pd.Index, gold: Any, featured: bool, partition: partitions.Partition, posterior: Floats
) -> TaskResults:
    known = partitions.gold_of(partition, gold)
    return TaskResults(partition.votes, classes, known, posterior, featured)


def _sums_of_record(
    results: TaskResults, learned: Statistics, earlier: Statistics | None
) -> tuple[Floats, Floats, Floats]:
    record = results.record(learned, earlier, 1)
    return record.tally, record.totals, record.by_worker["checks"]

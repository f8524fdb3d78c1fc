"""Votes as integer codes, grouped by task."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.answer_groups import take_values
from crowdfast._data.cells import Cells
from crowdfast._data.classes import as_classes, has_order
from crowdfast._data.columns import Column
from crowdfast._data.domain import Domain
from crowdfast._data.grouping import Repeats, group_by_task, settle_repeats, take_tasks
from crowdfast._data.matching import as_ids, example, locate
from crowdfast._data.numbering import number_integers
from crowdfast._data.vote_table import VoteTable
from crowdfast._utils.arrays import Codes, Floats, Integers, Offsets
from crowdfast._utils.errors import InputError, counted

#: Up to this, a worker and a label fit in one 32-bit key.
MAX_WORKERS_BY_CLASSES = 2**31 - 1


@dataclass(frozen=True, eq=False)
class GroupedVotes:
    """Task i has the votes codes[offsets[i]:offsets[i + 1]], each a place in `cells`."""

    tasks: pd.Index
    workers: pd.Index
    domain: Domain
    cells: Cells
    offsets: Offsets
    codes: Codes
    #: Whether any task has votes from two workers.
    overlap: bool
    #: What was merged or dropped on the way.
    notes: tuple[str, ...] = ()
    #: Each vote's number, where answers are numbers. There is then one cell a worker.
    values: Floats | None = None
    #: Whether the one worker stands for a different person at each vote.
    anonymous: bool = False
    #: Columns that go with the tasks into outputs, with a row for each of `tasks`.
    kept: pd.DataFrame | None = None
    #: The median time that each of `workers` took over a vote.
    seconds: pd.Series | None = None
    #: How many votes came again from a worker on a task, be they left out or kept.
    n_repeats: int = 0

    @classmethod
    def of(
        cls,
        table: VoteTable,
        classes: object = None,
        missing: object = None,
        repeats: Repeats = "merge",
    ) -> GroupedVotes:
        """Group a table, which is spent afterwards. The options are those of `Votes`."""
        table.label = as_classes(table, classes, missing)
        table.worker = table.worker.sorted()
        ordered = has_order(classes) or table.order is not None
        tasks, workers = table.task.values.rename("task"), table.worker.values
        domain = Domain(table.label.values, ordered=ordered, loose=table.loose_labels)
        if len(workers) * len(domain) > MAX_WORKERS_BY_CLASSES:
            offsets, codes, found = _group_pairs(table.as_long())
        else:
            offsets, keys = group_by_task(table)
            del table.task, table.worker, table.label  # the largest arrays of the whole fit
            codes, found = number_integers(keys)
            del keys
        worker, label = np.divmod(found, len(domain))
        worker, label = worker.astype(np.int32, copy=False), label.astype(np.int32, copy=False)
        worker, active = number_integers(worker)
        cells = Cells(len(active), len(domain), worker, np.full_like(worker, -1), label)
        dropped, kept, overlap = settle_repeats(offsets, codes, cells, repeats)
        fates = (dropped, "left out"), (kept, "kept")
        notes = *table.notes, *(f"{counted(n, 'repeated vote')} {to}" for n, to in fates if n)
        workers = workers[active].rename("worker")
        codes, n_repeats = codes[: offsets[-1]], dropped + kept
        return cls(
            tasks, workers, domain, cells, offsets, codes, overlap, notes, n_repeats=n_repeats
        )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def classes(self) -> pd.Index:
        return self.domain.labels

    @property
    def votes_per_task(self) -> Offsets:
        return np.diff(self.offsets)

    def find(self, tasks: Any) -> Codes:
        """Return each task's place in `self.tasks`, or -1; at least one must be there."""
        wanted = as_ids(tasks)
        found = locate(wanted, self.tasks)
        if len(found) and found.max() < 0:
            raise InputError(
                f"none of the tasks asked for, such as {example(wanted)}, is among those with "
                f"votes, such as {example(self.tasks)}"
            )
        return found

    def take(self, order: Codes, tasks: pd.Index) -> GroupedVotes:
        """Return the tasks in `order` under the ids `tasks`. -1 is a task with no votes."""
        offsets, codes = take_tasks(self.offsets, self.codes, order)
        values = take_values(self.offsets, self.values, order)
        kept = self.kept
        if kept is not None:
            kept = kept.reset_index(drop=True).reindex(order).set_axis(tasks)
        return replace(self, tasks=tasks, offsets=offsets, codes=codes, values=values, kept=kept)

    def to_frame(self) -> pd.DataFrame:
        """Return one row a vote, grouped by task."""
        return pd.DataFrame(
            {
                "task": self.tasks.repeat(self.votes_per_task),
                "worker": self.workers[self.cells.worker[self.codes]],
                "label": self.classes[self.cells.label[self.codes]],
            }
        )

    def to_matrix(self, tasks: Any = None) -> NDArray[Any]:
        """Return a row for each of `tasks` (by default all) and a column a worker, or NaN."""
        n_tasks = len(self.tasks)
        rows = np.repeat(np.arange(n_tasks), self.votes_per_task)
        columns, labels = self.cells.worker[self.codes], self.cells.label[self.codes]
        codes = np.full((n_tasks + 1, len(self.workers)), -1, np.int32)  # the last row stays empty
        codes[rows, columns] = labels
        if (codes[rows, columns] != labels).any():
            raise InputError(
                "a worker gave differing votes on one task, which a matrix cannot hold; "
                'read the votes with repeats="last"'
            )
        wanted = slice(n_tasks) if tasks is None else self.find(tasks)
        dtype = np.float64 if self.classes.dtype.kind in "iuf" else object
        values = np.append(self.classes.to_numpy(dtype), np.array([np.nan], dtype))
        return np.asarray(values[codes[wanted]])


def _group_pairs(table: VoteTable) -> tuple[Offsets, Codes, Integers]:
    """Group votes whose keys need 64 bits. Return the offsets, a code a vote, and the keys."""
    worker, label = table.worker.codes, table.label.codes
    keys = np.where(
        label < 0, -1, np.maximum(worker, 0).astype(np.int64) * len(table.label.values) + label
    )
    codes, found = number_integers(keys)
    if found[0] < 0:
        codes, found = codes - np.int32(1), found[1:]
    pairs = Column(codes, pd.RangeIndex(len(found)))
    anybody = Column(np.minimum(worker, 0), pd.RangeIndex(1))
    return *group_by_task(VoteTable(table.task, anybody, pairs, place=table.place)), found

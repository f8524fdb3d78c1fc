"""The sufficient statistics of a crowd: expected counts, and nothing about tasks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.domain import Domain
from crowdfast._data.matching import locate
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.memory import check_memory

_TABLES = 14  # that a fit holds at once, the accelerator's among them


@dataclass(frozen=True, eq=False)
class Statistics:
    """All that an M-step needs.

    Counts add, and a new worker, class or cell simply has none. So learning from further batches
    is written once, for every model. If the cells are collapsed, so are `by_cause` and `pooled`.
    """

    workers: pd.Index
    domain: Domain
    cells: Cells
    #: Causes × cells × classes: the votes in each cell on tasks of each class. A model has one
    #: cause for each way in which a vote can come about, such as knowing, guessing or copying.
    by_cause: Floats
    #: The tasks in each class.
    totals: Floats
    #: Labels × classes: all workers' votes, as counted when each batch's fit began.
    pooled: Floats
    #: The worker whom each worker follows, or -1.
    leaders: Codes

    @staticmethod
    def empty(workers: pd.Index, domain: Domain, collapsed: bool = False) -> Statistics:
        """Return the statistics of no votes."""
        none, n_classes = np.empty(0, np.int32), len(domain)
        cells = Cells(len(workers), n_classes, none, none, none, collapsed)
        check_tables(cells)
        return Statistics(
            workers,
            domain,
            cells,
            np.zeros((1, 0, cells.width)),
            np.zeros(n_classes),
            np.zeros((n_classes, cells.width)),
            np.full(len(workers), -1, np.int32),
        )

    @property
    def classes(self) -> pd.Index:
        return self.domain.labels

    @property
    def counts(self) -> Floats:
        """Cells × classes: the votes, whatever their cause."""
        return self.by_cause[0] if len(self.by_cause) == 1 else self.by_cause.sum(axis=0)

    @property
    def is_empty(self) -> bool:
        return not self.totals.any()

    @property
    def crowd_accuracy(self) -> float:
        """The share of `pooled` that is right, with a right vote and a wrong one added."""
        right = self.pooled[:, 0] if self.cells.collapsed else self.pooled.diagonal()
        return float((right.sum() + 1) / (self.pooled.sum() + 2))

    def covered_by(self, workers: pd.Index, domain: Domain) -> bool:
        """Return whether all of these workers and classes are among the others."""
        pairs = (self.workers, workers), (self.classes, domain.labels)
        return all(locate(own, others).min() >= 0 for own, others in pairs)

    def on(self, cells: Cells, places: Codes) -> Self:
        """Return the same counts on more cells, among which these are at `places`."""
        by_cause = np.zeros((len(self.by_cause), len(cells), cells.width))
        by_cause[:, places] = self.by_cause
        return replace(self, cells=cells, by_cause=by_cause)

    def unheard(self, counts: Floats | None = None) -> Self:
        """Return the counts (by default, of all causes) without regard to what was heard."""
        cells, own = self.cells.unheard
        summed = sum_by(own, len(cells), self.counts if counts is None else counts)
        nobody = np.full_like(self.leaders, -1)
        return replace(self, cells=cells, by_cause=summed[None], leaders=nobody)

    def collapse(self) -> Self:
        """Return only the right and wrong votes in each cell."""
        if self.cells.collapsed:
            return self
        right = self.pooled.diagonal()
        return replace(
            self,
            cells=self.cells.in_form(True),
            by_cause=np.stack([*map(self.cells.collapse, self.by_cause)]),
            pooled=np.column_stack([right, np.maximum(self.pooled.sum(axis=1) - right, 0)]),
        )

    def widened(self, workers: pd.Index, domain: Domain) -> Statistics:
        """Return the same counts among more workers and classes."""
        if workers.equals(self.workers) and domain.labels.equals(self.classes):
            return self
        worker, label = locate(self.workers, workers), locate(self.classes, domain.labels)
        cells, places = self.cells.renamed(len(workers), len(domain), worker, label)
        wide = Statistics.empty(workers, domain, cells.collapsed)
        columns = np.arange(2) if cells.collapsed else label
        by_cause = np.zeros((len(self.by_cause), len(cells), cells.width))
        by_cause[:, places[:, None], columns] = self.by_cause
        wide.totals[label] = self.totals
        wide.pooled[label[:, None], columns] = self.pooled
        wide.leaders[worker] = np.where(self.leaders < 0, -1, worker[self.leaders])
        return replace(wide, cells=cells, by_cause=by_cause)


def reindexed(
    values: Floats, known: pd.Index, workers: pd.Index, default: Floats | float
) -> Floats:
    """Return the `known` workers' values or rows for all `workers`, with a default for the rest."""
    wide = np.full((len(workers), *values.shape[1:]), default)
    wide[locate(known, workers)] = values
    return wide


def check_tables(cells: Cells) -> None:
    """Refuse a fit whose tables on these cells would not fit in memory."""
    what = f"a fit with {cells.n_classes:,} classes" + (
        f" and {len(cells):,} different (worker, label) pairs" if len(cells) else ""
    )
    remedy = (
        "use batches with partial_fit"
        if cells.collapsed
        else "use the default model, OneCoinDawidSkene, MACE or MajorityVote, whose cost follows "
        "the votes, or merge rare classes"
    )
    check_memory(_TABLES * (len(cells) + cells.n_classes / 2) * cells.width, what, remedy)

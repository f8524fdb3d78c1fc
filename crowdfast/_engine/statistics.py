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


@dataclass(frozen=True, eq=False)
class Statistics:
    """All that an M-step needs.

    Counts add, and a new worker, class or cell simply has none. So learning from further batches
    is written once, for every model.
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
    def empty(workers: pd.Index, domain: Domain) -> Statistics:
        """Return the statistics of no votes."""
        none, n_classes = np.empty(0, np.int32), len(domain)
        return Statistics(
            workers,
            domain,
            Cells(len(workers), n_classes, none, none, none),
            np.zeros((1, 0, n_classes)),
            np.zeros(n_classes),
            np.zeros((n_classes, n_classes)),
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
        return float((np.trace(self.pooled) + 1) / (self.pooled.sum() + 2))

    def covered_by(self, workers: pd.Index, domain: Domain) -> bool:
        """Return whether all of these workers and classes are among the others."""
        pairs = (self.workers, workers), (self.classes, domain.labels)
        return all(locate(own, others).min() >= 0 for own, others in pairs)

    def on(self, cells: Cells, places: Codes) -> Self:
        """Return the same counts on more cells, among which these are at `places`."""
        by_cause = np.zeros((len(self.by_cause), len(cells), cells.n_classes))
        by_cause[:, places] = self.by_cause
        return replace(self, cells=cells, by_cause=by_cause)

    def unheard(self, counts: Floats | None = None) -> Self:
        """Return the counts (by default, of all causes) without regard to what was heard."""
        cells, own = self.cells.unheard
        summed = sum_by(own, len(cells), self.counts if counts is None else counts)
        nobody = np.full_like(self.leaders, -1)
        return replace(self, cells=cells, by_cause=summed[None], leaders=nobody)

    def widened(self, workers: pd.Index, domain: Domain) -> Statistics:
        """Return the same counts among more workers and classes."""
        if workers.equals(self.workers) and domain.labels.equals(self.classes):
            return self
        worker, label = locate(self.workers, workers), locate(self.classes, domain.labels)
        cells, places = self.cells.renamed(len(workers), len(domain), worker, label)
        wide = Statistics.empty(workers, domain)
        by_cause = np.zeros((len(self.by_cause), len(cells), len(domain)))
        by_cause[:, places[:, None], label] = self.by_cause
        wide.totals[label] = self.totals
        wide.pooled[label[:, None], label] = self.pooled
        wide.leaders[worker] = np.where(self.leaders < 0, -1, worker[self.leaders])
        return replace(wide, cells=cells, by_cause=by_cause)


def reindexed(
    values: Floats, known: pd.Index, workers: pd.Index, default: Floats | float
) -> Floats:
    """Return the `known` workers' values or rows for all `workers`, with a default for the rest."""
    wide = np.full((len(workers), *values.shape[1:]), default)
    wide[locate(known, workers)] = values
    return wide

"""Each worker's votes, counted against the probabilities that a model reported."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.domain import Domain
from crowdfast._data.matching import locate
from crowdfast._engine.observations import Observations
from crowdfast._engine.posterior import VoteCounts
from crowdfast._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class WorkerRecord:
    """What workers are judged by.

    A model's own statistics serve its M-step, and may be surer than its reported probabilities.
    """

    workers: pd.Index
    domain: Domain
    cells: Cells
    #: Cells × classes: the votes in each cell on tasks of each class.
    counts: Floats
    #: The tasks in each class.
    totals: Floats
    #: By worker: the sum of p (1 - p), where p is the probability that a vote is right.
    doubt: Floats
    #: By worker: the votes that could be checked against something, and those on gold tasks.
    n_checked: Floats
    n_gold: Floats

    @classmethod
    def of(
        cls, seen: Observations, found: VoteCounts, earlier: WorkerRecord | None
    ) -> WorkerRecord:
        """Return the record of a batch and the `earlier` ones, on the batch's workers."""
        own, workers, n_classes = seen.store.outline, seen.workers, len(seen.domain)
        names = locate(own.workers, workers)
        labels = locate(own.domain.labels, seen.domain.labels, loosely=True)
        cells, places = own.cells.renamed(len(workers), n_classes, names, labels)
        counts, totals = sum_by(places, len(cells), found.counts), found.totals.copy()
        checks = sum_by(names[own.cells.worker], len(workers), found.checks)
        if earlier:
            names, labels = locate(earlier.workers, workers), seen.domain.locate(earlier.classes)
            old, places = earlier.cells.renamed(len(workers), n_classes, names, labels)
            cells, counts, among = cells.widen(old, counts)
            counts[among[places, None], labels] += earlier.counts
            totals[labels] += earlier.totals
            checks[names] += np.column_stack([earlier.doubt, earlier.n_checked, earlier.n_gold])
        return cls(workers, seen.domain, cells, counts, totals, *checks.T.copy())

    @property
    def classes(self) -> pd.Index:
        return self.domain.labels

"""Each worker's votes, counted against the probabilities that a model reported."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.domain import Domain
from crowdfast._data.matching import locate
from crowdfast._engine.observations import FEW_CLASSES, Observations
from crowdfast._engine.posterior import Posterior
from crowdfast._utils.arrays import Floats

# Counts by class are kept while they have no more entries than either of these allows.
_SMALL, _PER_VOTE = 2**22, 4


@dataclass(frozen=True, eq=False)
class WorkerRecord:
    """What workers are judged by.

    A model's own statistics serve its M-step, and may be surer than its reported probabilities.
    """

    workers: pd.Index
    domain: Domain
    cells: Cells
    #: Cells × classes: the votes in each cell on tasks of each class. If the cells are collapsed,
    #: only their right and wrong votes.
    counts: Floats
    #: The tasks in each class.
    totals: Floats
    #: By worker: the sum of p (1 - p), where p is the probability that a vote is right.
    doubt: Floats
    #: By worker: the votes that could be checked against something, and those on gold tasks.
    n_checked: Floats
    n_gold: Floats
    #: By worker: the votes that match gold. It is NaN if a version 1 file had some of them.
    n_gold_right: Floats

    @classmethod
    def of(
        cls, seen: Observations, posterior: Posterior, least: int, earlier: WorkerRecord | None
    ) -> WorkerRecord:
        """Return the record of a batch and the `earlier` ones, on the batch's workers.

        A vote is checked if its task has gold or at least `least` votes.
        """
        own, workers, n_classes = seen.store.outline, seen.workers, len(seen.domain)
        size = (len(own.cells) + (len(earlier.cells) if earlier else 0)) * n_classes
        large = n_classes > FEW_CLASSES and size > max(_SMALL, _PER_VOTE * own.n_votes)
        collapsed = large or n_classes**2 > _SMALL or bool(earlier and earlier.cells.collapsed)
        found, names = posterior.count(least, collapsed), locate(own.workers, workers)
        labels = locate(own.domain.labels, seen.domain.labels, loosely=True)
        cells, places = own.cells.in_form(collapsed).renamed(len(workers), n_classes, names, labels)
        counts, totals = sum_by(places, len(cells), found.counts), found.totals.copy()
        checks = sum_by(names[own.cells.worker], len(workers), found.checks)
        if earlier:
            names, labels = locate(earlier.workers, workers), seen.domain.locate(earlier.classes)
            old, places = earlier.cells.renamed(len(workers), n_classes, names, labels)
            cells, counts, among = cells.widen(old.in_form(collapsed), counts)
            if collapsed:
                counts[among[places]] += earlier.cells.collapse(earlier.counts)
            else:
                counts[among[places, None], labels] += earlier.counts
            totals[labels] += earlier.totals
            checks[names] += np.column_stack(
                [earlier.doubt, earlier.n_checked, earlier.n_gold, earlier.n_gold_right]
            )
        return cls(workers, seen.domain, cells, counts, totals, *checks.T.copy())

    @property
    def classes(self) -> pd.Index:
        return self.domain.labels

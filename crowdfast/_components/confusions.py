"""Dawid and Skene's annotator model (1979): each worker has a confusion matrix."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.model import (
    FLOOR,
    SMOOTHING,
    AnnotatorModel,
    AnnotatorParameters,
    crowd_confusion,
)
from crowdfast._engine.statistics import Statistics
from crowdfast._kernels import _confusion
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats


class LogConfusions(NamedTuple):
    """Cells × classes of log θ, and its log prior."""

    table: Floats
    log_prior: float


@dataclass(frozen=True, eq=False)
class ConfusionParameters(AnnotatorParameters):
    """θ[k, l] = P(answers l | class k) is in proportion to a count plus a pseudo-count."""

    cells: Cells
    counts: Floats
    #: Labels × classes. Each class's add up to `smoothing`.
    pseudo_counts: Floats
    smoothing: float

    @cached_property
    def normalised(self) -> LogConfusions:
        """θ on the fit's own cells."""
        return self._normalised(self.cells, self.counts)

    def log_prob(self, cells: Cells) -> Floats:
        if cells is self.cells:
            return self.normalised.table
        both, counts, places = self.cells.widen(cells, self.counts)
        return self._normalised(both, counts).table[places]

    def _normalised(self, cells: Cells, counts: Floats) -> LogConfusions:
        return log_confusions(cells, counts, cells.label, self.pseudo_counts, self.smoothing)


class Confusions(AnnotatorModel[ConfusionParameters]):
    """Confusion matrices, with a Dirichlet prior at how the crowd as a whole answers."""

    def __init__(self, statistics: Statistics, smoothing: float = SMOOTHING) -> None:
        super().__init__(statistics, smoothing)
        self.pseudo_counts = self.smoothing * crowd_confusion(statistics.pooled)

    def m_step(self, by_cause: Floats) -> ConfusionParameters:
        return ConfusionParameters(self.cells, by_cause[0], self.pseudo_counts, self.smoothing)

    def log_prior(self, parameters: ConfusionParameters) -> float:
        return parameters.normalised.log_prior


def log_confusions(
    cells: Cells, counts: Floats, rows: Codes, pseudo_counts: Floats, strength: float
) -> LogConfusions:
    """Normalise counts, where the cell c has the pseudo-counts pseudo_counts[rows[c]].

    `strength` is their total over all of a worker's labels, whether those have cells or not.
    """
    table, kernel = passes.aligned(*counts.shape), best(_confusion)
    prior = rows, pseudo_counts, np.full(cells.n_classes, strength), FLOOR

    def fill(workers: slice) -> float:
        return kernel.log_confusions(counts, cells, workers.start, workers.stop, *prior, table)

    return LogConfusions(table, sum(threads.over_groups(fill, cells.starts, 2 * cells.n_classes)))

"""Dawid and Skene's model (1979): each worker has a confusion matrix."""

from dataclasses import dataclass, field

import numpy as np

from crowdfast._components.annotators import FLOOR, SMOOTHING, Annotators
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._kernels import _confusion
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats


class Confusions(Annotators):
    """θ[k, l] = P(answers l | class k) for each worker, with a Dirichlet prior like the crowd."""

    def __init__(self, learned: Statistics, smoothing: float) -> None:
        super().__init__(learned, smoothing)
        self._imagined = smoothing * self.crowd

    def table(self, tally: Floats) -> tuple[Floats, float]:
        return log_confusions(
            self.cells, tally[0], self.cells.label, self._imagined, self.smoothing
        )


def log_confusions(
    cells: Cells, counts: Floats, rows: Codes, imagined: Floats, strength: float
) -> tuple[Floats, float]:
    """Return log θ for each cell, and the log prior.

    Cell c has the imagined votes imagined[rows[c]]. `strength` is their total over all of a
    worker's labels, whether those have cells or not.
    """
    table, kernel = passes.aligned(*counts.shape), best(_confusion)
    prior = rows, imagined, np.full(cells.n_classes, strength), FLOOR

    def fill(workers: slice) -> float:
        return kernel.log_confusions(counts, cells, workers.start, workers.stop, *prior, table)

    return table, sum(threads.over_groups(fill, cells.starts, 2 * cells.n_classes))


@dataclass(eq=False)
class DawidSkene(IterativeAggregator):
    """Independent workers, each with a confusion matrix.

    `smoothing` is how many imagined votes each worker gave on each class, spread over the labels
    as the whole crowd's are. With 0, the fit is by maximum likelihood. `IterativeAggregator` has
    the other parameters.
    """

    smoothing: float = field(default=SMOOTHING, kw_only=True)

    def _annotators(self, learned: Statistics) -> Annotators:
        return Confusions(learned, self.smoothing)

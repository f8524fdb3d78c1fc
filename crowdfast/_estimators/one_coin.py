"""The one-coin model: each worker has one skill, and errs evenly over the other classes."""

from dataclasses import dataclass, field

import numpy as np

from crowdfast._components.annotators import FLOOR, SMOOTHING, Annotators
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._utils.arrays import Floats


class Coins(Annotators):
    """P(right) for each worker, with a beta prior at the crowd's accuracy."""

    def __init__(self, learned: Statistics, smoothing: float) -> None:
        super().__init__(learned, smoothing)
        accuracy = learned.crowd_accuracy
        self._imagined = smoothing * np.array([accuracy, 1 - accuracy])
        self._right = np.arange(len(self.cells)) * self.cells.n_classes + self.cells.label

    def table(self, tally: Floats) -> tuple[Floats, float]:
        cells = self.cells
        right = cells.by_worker(tally.take(self._right)) + self._imagined[0]
        votes = cells.by_worker(np.einsum("ck->c", tally[0])) + self.smoothing
        skill = np.clip(right / np.maximum(votes, FLOOR), FLOOR, 1 - FLOOR)
        log_right, log_wrong = np.log(skill), np.log1p(-skill)
        each_wrong = log_wrong - np.log(max(1, cells.n_classes - 1))
        table = np.repeat(each_wrong[cells.worker], cells.n_classes)
        table[self._right] = log_right[cells.worker]
        log_prior = self._imagined @ (log_right.sum(), log_wrong.sum())
        return table.reshape(tally[0].shape), float(log_prior)


@dataclass(eq=False)
class OneCoinDawidSkene(IterativeAggregator):
    """Independent workers, each with one skill. It suits many classes, or few votes a worker.

    `smoothing` is how many imagined votes each worker gave, right as often as the whole crowd's.
    `IterativeAggregator` has the other parameters.
    """

    smoothing: float = field(default=SMOOTHING, kw_only=True)

    def _annotators(self, learned: Statistics) -> Annotators:
        return Coins(learned, self.smoothing)

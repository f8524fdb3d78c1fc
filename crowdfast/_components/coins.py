"""The one-coin annotator model: each worker has one skill, and errs evenly."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._engine.model import FLOOR, SMOOTHING, AnnotatorModel, AnnotatorParameters
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class CoinParameters(AnnotatorParameters):
    """Each worker's P(right)."""

    skill: Floats
    smoothing: float

    @cached_property
    def logs(self) -> tuple[Floats, Floats]:
        """Each worker's log P(right), and log P(wrong)."""
        return np.log(self.skill), np.log1p(-self.skill)

    def log_prob(self, cells: Cells) -> Floats:
        log_right, log_wrong = self.logs
        each_wrong = log_wrong - np.log(max(1, cells.n_classes - 1))
        return cells.table(*(x.take(cells.worker, mode="clip") for x in (log_right, each_wrong)))


class Coins(AnnotatorModel[CoinParameters]):
    """Skills, with a beta prior at the crowd's accuracy."""

    def __init__(self, statistics: Statistics, smoothing: float = SMOOTHING) -> None:
        super().__init__(statistics, smoothing)
        accuracy = statistics.crowd_accuracy
        self._right, self._wrong = self.smoothing * accuracy, self.smoothing * (1 - accuracy)

    def m_step(self, by_cause: Floats) -> CoinParameters:
        cells, counts = self.cells, by_cause[0]
        right = cells.by_worker(cells.right(counts)) + self._right
        votes = cells.by_worker(np.einsum("ck->c", counts)) + self.smoothing
        skill = np.clip(right / np.maximum(votes, FLOOR), FLOOR, 1 - FLOOR)
        return CoinParameters(skill, self.smoothing)

    def log_prior(self, parameters: CoinParameters) -> float:
        log_right, log_wrong = parameters.logs
        return float(self._right * log_right.sum() + self._wrong * log_wrong.sum())

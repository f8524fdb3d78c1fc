"""The MACE aggregator."""

from dataclasses import dataclass, field
from functools import partial
from typing import cast

import numpy as np

from crowdfast._components.guessers import GuesserParameters, Guessers
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.result import FitResult, Start
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._utils.arrays import Floats


@dataclass(eq=False)
class MACE(IterativeAggregator):
    """Independent workers who know the answer some of the time, and otherwise guess by habit.

    `smoothing` is how many pseudo-counts each worker has, known as often as the whole crowd's,
    and how many pseudo-counts of guesses of each label.
    """

    smoothing: float = field(default=SMOOTHING, kw_only=True)

    @property
    def spamming_(self) -> Floats:
        """Workers × 2: the chances of guessing and of knowing. Rows are ordered like `skills_`."""
        competence = _guessers(self.result_).competence
        return np.column_stack([1 - competence, competence])

    @property
    def thetas_(self) -> Floats:
        """Workers × labels: what each answers when guessing. Columns are those of `probas_`."""
        return self.result_.once(_habits)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        return self._train(batch, start, partial(Guessers, smoothing=self.smoothing))


def _guessers(result: FitResult) -> GuesserParameters:
    return cast(GuesserParameters, result.parameters.annotators)


def _habits(result: FitResult) -> Floats:
    return _guessers(result).habits()

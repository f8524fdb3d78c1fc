"""The GLAD aggregator."""

from dataclasses import dataclass
from typing import ClassVar, cast

import pandas as pd

from crowdfast._components.abilities import AbilityParameters, fit_abilities
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.result import FitResult, Start
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.version_2 import GLAD_FIT


@dataclass(eq=False)
class GLAD(IterativeAggregator):
    """Workers with one ability each, on tasks that may be easy or hard for everyone.

    Classes are taken to be equally common. The parameters are those of `IterativeAggregator`.
    """

    saved_as: ClassVar[Format] = GLAD_FIT

    @property
    def alphas_(self) -> pd.Series:
        """Each worker's ability: the log-odds of being right on a task of middling ease."""
        result = self.result_
        return pd.Series(_abilities(result).ability, result.workers, name="alpha", copy=True)

    @property
    def betas_(self) -> pd.Series:
        """The expected log of each task's ease. It is 0 for a middling one, and less if harder."""
        return self._diagnose(lambda result: result.once(_betas))

    @property
    def spread_(self) -> float:
        """How far tasks differ: the standard deviation of their log ease."""
        return _abilities(self.result_).spread

    def _learn(self, batch: Batch, start: Start) -> Fit:
        return fit_abilities(batch, start, self._stopping(batch, start))


def _abilities(result: FitResult) -> AbilityParameters:
    return cast(AbilityParameters, result.parameters.annotators)


def _betas(result: FitResult) -> pd.Series:
    tasks = result.local.votes.tasks
    assert result.observations
    return pd.Series(_abilities(result).log_ease(result.observations.batch()), tasks, name="beta")

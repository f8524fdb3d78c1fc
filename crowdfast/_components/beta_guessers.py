"""MACE's annotator model under a prior on competence that the user gives."""

from dataclasses import replace

import numpy as np

from crowdfast._components.guessers import GuesserParameters, Guessers
from crowdfast._engine.model import FLOOR
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats


class BetaGuessers(Guessers):
    """Each worker has the pseudo-counts `known` and `guessed`. `smoothing` is for habits alone."""

    def __init__(self, statistics: Statistics, smoothing: float, known: float, guessed: float):
        super().__init__(statistics, smoothing)
        self._competence = Guessers(statistics, known + guessed)
        self._competence.typical = known / max(known + guessed, FLOOR)
        usual = self.smoothing * np.array([self.typical, 1 - self.typical])
        self._further = np.array([known, guessed]) - usual

    def m_step(self, by_cause: Floats) -> GuesserParameters:
        return replace(self._competence.m_step(by_cause), smoothing=self.smoothing)

    def log_prior(self, parameters: GuesserParameters) -> float:
        logs = np.log(parameters.competence).sum(), np.log1p(-parameters.competence).sum()
        return super().log_prior(parameters) + float(self._further @ logs)

"""MACE's annotator model (Hovy et al., 2013): a worker knows the answer, or guesses by habit.

    P(says l | class k) = c [l = k] + (1 - c) ξ[l]

A vote has two causes: it was known, or it was guessed.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._engine.model import (
    FLOOR,
    SMOOTHING,
    AnnotatorModel,
    AnnotatorParameters,
    crowd_confusion,
)
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class GuesserParameters(AnnotatorParameters):
    """Each worker's competence c. Their habit ξ follows their guesses, with pseudo-counts."""

    competence: Floats
    cells: Cells
    guesses: Floats
    smoothing: float

    @property
    def each_label(self) -> float:
        """The pseudo-count of each label among a worker's guesses."""
        return max(self.smoothing, FLOOR)

    @cached_property
    def all_guesses(self) -> Floats:
        """Each worker's guesses, with their pseudo-counts."""
        return self.cells.by_worker(self.guesses) + self.cells.n_classes * self.each_label

    @cached_property
    def causes(self) -> tuple[Floats, Floats]:
        """For each of the fit's cells, P(knows) and P(guesses its label)."""
        return self._causes(self.cells, self.guesses)

    def habits(self) -> Floats:
        """Return ξ, as workers × labels."""
        cells = self.cells
        guesses = np.full((cells.n_workers, cells.n_classes), self.each_label)
        guesses[cells.worker, cells.label] += self.guesses
        return guesses / self.all_guesses[:, None]

    def log_prob(self, cells: Cells) -> Floats:
        if cells is self.cells:
            knows, guesses = self.causes
        else:
            _, widened, places = self.cells.widen(cells, self.guesses)
            knows, guesses = self._causes(cells, widened[places])
        return cells.table(np.log(knows + guesses), np.log(guesses))

    def _causes(self, cells: Cells, guesses: Floats) -> tuple[Floats, Floats]:
        per_guess = ((1 - self.competence) / self.all_guesses).take(cells.worker, mode="clip")
        knows = self.competence.take(cells.worker, mode="clip")
        return knows, (guesses + self.each_label) * per_guess


class Guessers(AnnotatorModel[GuesserParameters]):
    """Competence is pulled toward the crowd's, and habits toward even."""

    def __init__(self, statistics: Statistics, smoothing: float = SMOOTHING) -> None:
        super().__init__(statistics, smoothing)
        # Whatever the habits, the mean accuracy over classes is c + (1 - c) / K.
        above_chance = _recalls(statistics).sum() - 1
        self.typical = np.clip(above_chance / max(1, self.cells.n_classes - 1), 0.05, 0.95)

    def m_step(self, by_cause: Floats) -> GuesserParameters:
        cells, guesses = self.cells, np.einsum("ck->c", by_cause[1])
        known = cells.by_worker(cells.right(by_cause[0]))
        votes = known + cells.by_worker(guesses) + self.smoothing
        competence = (known + self.smoothing * self.typical) / np.maximum(votes, FLOOR)
        competence = np.clip(competence, FLOOR, 1 - FLOOR)
        return GuesserParameters(competence, cells, guesses, self.smoothing)

    def log_prior(self, parameters: GuesserParameters) -> float:
        competence, each_label = parameters.competence, parameters.each_label
        knowing = self.typical * np.log(competence).sum()
        knowing += (1 - self.typical) * np.log1p(-competence).sum()
        habits = np.log(parameters.guesses + each_label).sum()
        habits -= self.cells.n_classes * np.log(parameters.all_guesses).sum()
        return float(self.smoothing * knowing + each_label * habits)

    def start(self, counts: Floats) -> Floats:
        """Explain right votes by habit as far as wrong ones allow.

        Otherwise workers who always give one label would seem to know, and EM would believe them.
        """
        cells, right = self.cells, self.cells.right(counts)
        said = np.einsum("ck->c", counts)
        votes = cells.by_worker(said)[cells.worker]
        if cells.collapsed:  # take the other tasks to be of each class as often as the crowd's are
            share = cells.by_label(right)[cells.label] / max(right.sum(), FLOOR)
            chances = right + share * (votes - cells.by_worker(right)[cells.worker])
        else:
            chances = cells.by_worker(counts)[cells.worker, cells.label]  # to be right with it
        others = votes - chances
        lucky = chances * (said - right + 1 / cells.n_classes) / (others + 1)
        return self._divide(counts, np.maximum(1 - lucky / np.maximum(right, FLOOR), 0.01))

    def split(self, parameters: GuesserParameters, counts: Floats) -> Floats:
        knows, guesses = parameters.causes
        return self._divide(counts, knows / (knows + guesses))

    def _divide(self, counts: Floats, share: Floats) -> Floats:
        """Return the counts by cause if `share` of each cell's right votes were known."""
        by_cause, places = np.zeros((2, counts.size)), self.cells.right_places
        (known, guessed), right = by_cause, counts.take(places)
        guessed[:] = counts.ravel()
        known[places], guessed[places] = right * share, right * (1 - share)
        return by_cause.reshape(2, *counts.shape)


def _recalls(statistics: Statistics) -> Floats:
    """Return the crowd's accuracy on each class. Collapsed counts have it only by label."""
    pooled = statistics.pooled
    if statistics.cells.collapsed:
        return (pooled[:, 0] + 1 + 1 / len(pooled)) / (pooled.sum(axis=1) + 2)
    return crowd_confusion(pooled).diagonal()

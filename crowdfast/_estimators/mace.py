"""MACE (Hovy et al., 2013): a worker knows the answer, or else guesses by habit.

    P(says l | class k) = c [l = k] + (1 - c) ξ[l]

The tally has two parts: the votes that were known, and the votes that were guessed.
"""

from dataclasses import dataclass, field

import numpy as np

from crowdfast._components.annotators import FLOOR, SMOOTHING, Annotators
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._utils.arrays import Floats


class Guessers(Annotators):
    """Each worker's competence c, pulled toward the crowd's, and habits ξ, pulled toward even."""

    def __init__(self, learned: Statistics, smoothing: float) -> None:
        super().__init__(learned, smoothing)
        n_classes = self.cells.n_classes
        # Whatever the habits, the mean accuracy over classes is c + (1 - c) / K.
        self.typical = np.clip((np.trace(self.crowd) - 1) / max(1, n_classes - 1), 0.05, 0.95)
        self._imagined = self.smoothing * np.array([self.typical, 1 - self.typical])
        self._each_label = max(self.smoothing, FLOOR)
        self._right = np.arange(len(self.cells)) * n_classes + self.cells.label
        # The share of each cell's right votes that were known, by the last tally that `table` saw.
        self._known, self._known_in = np.empty(0), np.empty(0)

    def estimate(self, tally: Floats) -> tuple[Floats, Floats]:
        """Return each worker's competence, and the guesses in each cell."""
        cells, guessed = self.cells, np.einsum("ck->c", tally[1])
        known = cells.by_worker(tally[0].take(self._right))
        votes = known + cells.by_worker(guessed) + self.smoothing
        competence = (known + self._imagined[0]) / np.maximum(votes, FLOOR)
        return np.clip(competence, FLOOR, 1 - FLOOR), guessed

    def habits(self, tally: Floats) -> Floats:
        """Return ξ, as workers × labels."""
        cells = self.cells
        guesses = np.full((cells.n_workers, cells.n_classes), self._each_label)
        guesses[cells.worker, cells.label] += self.estimate(tally)[1]
        return guesses / guesses.sum(axis=1, keepdims=True)

    def table(self, tally: Floats) -> tuple[Floats, float]:
        cells, n_classes = self.cells, self.cells.n_classes
        competence, guessed = self.estimate(tally)
        guesses = cells.by_worker(guessed) + n_classes * self._each_label
        guessed += self._each_label
        log_prior = self._imagined @ (np.log(competence).sum(), np.log1p(-competence).sum())
        log_prior += self._each_label * (np.log(guessed).sum() - n_classes * np.log(guesses).sum())

        knows = competence.take(cells.worker)
        wrong = guessed * ((1 - competence) / guesses).take(cells.worker)
        right = knows + wrong
        self._known, self._known_in = knows / right, tally
        table = np.repeat(np.log(wrong), n_classes)
        table[self._right] = np.log(right)
        return table.reshape(tally[0].shape), float(log_prior)

    def start(self, counts: Floats) -> Floats:
        """Explain right votes by habit as far as wrong ones allow.

        Otherwise workers who always give one label would seem to know, and EM would believe them.
        """
        cells, right = self.cells, counts.take(self._right)
        said = np.einsum("ck->c", counts)
        chances = cells.by_worker(counts)[cells.worker, cells.label]  # to be right with this label
        others = cells.by_worker(said)[cells.worker] - chances
        lucky = chances * (said - right + 1 / cells.n_classes) / (others + 1)
        return self._divide(counts, np.maximum(1 - lucky / np.maximum(right, FLOOR), 0.01))

    def split(self, tally: Floats, counts: Floats) -> Floats:
        if tally is not self._known_in:
            self.table(tally)
        return self._divide(counts, self._known)

    def _divide(self, counts: Floats, share: Floats) -> Floats:
        """Return the tally in which `share` of each cell's right votes were known."""
        tally, right = np.zeros((2, counts.size)), counts.take(self._right)
        known, guessed = tally
        guessed[:] = counts.ravel()
        known[self._right], guessed[self._right] = right * share, right * (1 - share)
        return tally.reshape(2, *counts.shape)


@dataclass(eq=False)
class MACE(IterativeAggregator):
    """Independent workers who know the answer some of the time, and otherwise guess by habit.

    `smoothing` is how many imagined votes each worker gave, known as often as the whole crowd's,
    and how many imagined guesses of each label. `IterativeAggregator` has the other parameters.
    """

    smoothing: float = field(default=SMOOTHING, kw_only=True)

    @property
    def spamming_(self) -> Floats:
        """Workers × 2: the chances of guessing and of knowing. Rows are ordered like `skills_`."""
        learned = self._fit.learned
        competence, _ = self._annotators(learned).estimate(learned.tally)
        return np.column_stack([1 - competence, competence])

    @property
    def thetas_(self) -> Floats:
        """Workers × labels: what each answers when guessing. Columns are those of `probas_`."""
        return self._once("thetas", lambda learned: self._annotators(learned).habits(learned.tally))

    def _annotators(self, learned: Statistics) -> Guessers:
        return Guessers(learned, self.smoothing)

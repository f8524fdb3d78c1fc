"""Confusion matrices that are pooled as far as the votes allow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdfast._components.confusions import ConfusionParameters, LogConfusions, log_confusions
from crowdfast._data.cells import Cells
from crowdfast._engine.model import FLOOR, SMOOTHING, AnnotatorModel, crowd_confusion
from crowdfast._engine.statistics import Statistics
from crowdfast._kernels import _pooling
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Codes, Floats, Integers

STRENGTH = 16.0  # imagined votes on each class, before the votes say otherwise
MIX_VOTES = 4.0  # imagined votes that pull a worker's mix toward the crowd's
HABIT_VOTES = 10.0  # and its guesses toward the crowd's; at least one for each label
SKILL_VOTES = 20.0  # and its weight. With fewer, chance agreement would pass for correlation

_FOLLOWS = 0.4  # the share of votes first put down to the crowd's confusion
_STEPS = 5  # few, since knowing and following the crowd overlap, and EM would trade them forever
_STRENGTHS = STRENGTH * 2.0 ** np.arange(-4, 5)
_MOST_OPTIMISM = 0.04  # beyond that of the profiles alone
_SAMPLE = 2048  # cells that are enough to choose one number


class Profiles:
    """What to expect of each worker, in a few numbers.

    A worker knows the class, or confuses the classes as the crowd does, or guesses by a habit of
    its own. `mix` holds how often it does each.
    """

    def __init__(self, cells: Cells, counts: Floats) -> None:
        self.cells, self._habit_votes = cells, max(HABIT_VOTES, cells.n_classes)
        noise = _noise(cells.by_label(counts))
        # A row of many votes measures the worker's own confusion well, but it is still only one
        # draw around the profile. So no row counts as more than STRENGTH votes.
        counts = counts * (STRENGTH / (STRENGTH + cells.by_worker(counts))).take(cells.worker, 0)
        pooled = cells.by_label(counts)
        self.crowd, guesses = _crowd(pooled, noise), pooled.sum(axis=1)
        by_cause = _first_mix(pooled)
        self.mix = np.tile(by_cause, (cells.n_workers, 1))
        self.habit = _shares(guesses + 1).take(cells.label)
        self._causes = np.empty((len(cells), 3))
        for _ in range(_STEPS):
            self._usual_habit = self._habit_votes * _shares(guesses + 1)
            usual = MIX_VOTES * _shares(by_cause + 0.01), self._usual_habit
            pooled = np.zeros_like(pooled)
            best(_pooling).attribute(
                counts, cells.starts, cells.label, self.crowd, *usual,
                self.mix, self.habit, self._causes, pooled,
            )  # fmt: skip
            by_label = cells.by_label(self._causes)
            self.crowd, guesses = _crowd(pooled, noise), by_label[:, 2]
            by_cause = by_label.sum(axis=0)

    @cached_property
    def confusions(self) -> Floats:
        """Cells × classes of the expected P(label | class)."""
        return self._expect(self.cells.worker, self.cells.label, self.mix, self.habit)

    def accuracies(self) -> Floats:
        """Return workers × classes of the expected P(right | class)."""
        cells, mix = self.cells, self.mix.copy()
        # First as if the worker had never given the label, then for the labels that were given.
        mix[:, 2] /= self._by_worker[:, 2] + self._habit_votes
        right = mix @ np.stack([np.ones(cells.n_classes), self.crowd.diagonal(), self._usual_habit])
        right.put(_places(cells), cells.right(self.confusions))
        return right

    @cached_property
    def weights(self) -> Floats:
        """How much each worker's vote says: the square of its accuracy above chance."""
        chance = 1 / self.cells.n_classes
        skills = self.mix @ np.array([1 - chance, self.crowd.diagonal().mean() - chance, 0])
        votes = self._by_worker @ np.ones(3)
        usual = votes @ skills / (votes.sum() + FLOOR)
        return ((votes * skills + SKILL_VOTES * usual) / (votes + SKILL_VOTES)) ** 2 + FLOOR

    def held_out(self, chosen: Integers, n_votes: Floats) -> Floats:
        """Return `confusions` for the `chosen` cells, each with one of its `n_votes` left out."""
        worker, one = self.cells.worker[chosen], self._causes[chosen] / n_votes[:, None]
        totals = self._by_worker[worker]
        mix = self.mix[worker] * (totals.sum(axis=1, keepdims=True) + MIX_VOTES) - one
        mix /= mix.sum(axis=1, keepdims=True)
        guessed = totals[:, 2] + self._habit_votes
        habit = (self.habit[chosen] * guessed - one[:, 2]) / (guessed - one[:, 2])
        each = np.arange(len(chosen), dtype=np.int32)
        return self._expect(each, self.cells.label[chosen], mix, habit)

    @cached_property
    def _by_worker(self) -> Floats:
        return self.cells.by_worker(self._causes)

    def _expect(self, worker: Codes, label: Codes, mix: Floats, habit: Floats) -> Floats:
        confusions = np.empty((len(label), len(self.crowd)))
        best(_pooling).expect(worker, label, self.crowd, mix, habit, confusions)
        return confusions


@dataclass(frozen=True, eq=False)
class PooledParameters(ConfusionParameters):
    """Each cell has pseudo-counts of its own, so these serve only the fit's cells."""

    @cached_property
    def normalised(self) -> LogConfusions:
        each_cell = np.arange(len(self.cells), dtype=np.int32)
        return log_confusions(
            self.cells, self.counts, each_cell, self.pseudo_counts, self.smoothing
        )


class Pooled(AnnotatorModel[PooledParameters]):
    """A confusion matrix for each worker, with a Dirichlet prior around the worker's profile.

    The profiles come from the counts in `statistics`, and stay fixed as EM moves on from those.
    """

    def __init__(self, statistics: Statistics, smoothing: float = SMOOTHING) -> None:
        super().__init__(statistics, smoothing)
        self._counts = statistics.counts
        #: How many imagined votes on each class pull a worker toward its profile.
        self.strength = getattr(statistics, "overall", {}).get("strength", STRENGTH)

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles(self.cells, self._counts)

    def m_step(self, by_cause: Floats) -> PooledParameters:
        pseudo_counts = self.strength * self.profiles.confusions
        return PooledParameters(self.cells, by_cause[0], pseudo_counts, self.strength)

    def log_prior(self, parameters: PooledParameters) -> float:
        return parameters.normalised.log_prior

    def accuracies(self) -> Floats:
        """Return workers × classes of P(right | class)."""
        cells = self.cells
        right = self.strength * self.profiles.accuracies()
        right.ravel()[_places(cells)] += cells.right(self._counts)
        return right / (cells.by_worker(self._counts) + self.strength)

    def cross_validate(self, counts: Floats, squares: Floats) -> tuple[float, float]:
        """Return the strength that best predicts a vote that is left out, and the optimism.

        `counts` and `squares` are the sums by cell of a batch's posterior and of its square. The
        optimism is how much a vote raises its own log-probability, as a share of log(classes).
        """
        cells = self.cells
        chosen = _sample(cells, counts)
        counts, known = counts[chosen], self._counts[chosen]
        totals = cells.by_worker(self._counts)[cells.worker[chosen]]
        # The votes behind a count carry more than its mean share of the class, so weigh by size.
        vote = np.minimum(squares[chosen] / (counts + FLOOR), known)
        profile = self.profiles.held_out(chosen, np.maximum(known.sum(axis=1), 1))

        def score(count: Floats, total: Floats, profile: Floats, strength: float) -> float:
            return float(np.vdot(counts, np.log((count + strength * profile) / (total + strength))))

        without = known - vote, totals - vote, profile
        within = known, totals, self.profiles.confusions[chosen]
        scores = np.array([score(*without, strength) for strength in _STRENGTHS])
        gaps = np.array([score(*within, strength) for strength in _STRENGTHS]) - scores
        gaps /= counts.sum() * np.log(max(2, cells.n_classes))

        doubt = np.log(_STRENGTHS / STRENGTH)
        scores -= doubt**2 / 2
        # EM leaves each vote in. If that confirms it much, EM merges classes to overfit workers.
        scores[gaps > gaps[-1] + _MOST_OPTIMISM] = -np.inf
        chances = _shares(np.exp(scores - scores.max()))
        return STRENGTH * float(np.exp(chances @ doubt)), max(0.0, float(chances @ gaps))


def _sample(cells: Cells, counts: Floats) -> Integers:
    """Return the cells with votes of every so many workers, in an order that ignores their ids."""
    votes = counts @ np.ones(cells.n_classes)
    voted = votes > 1e-6
    if (step := 1 + int(voted.sum()) // _SAMPLE) > 1:
        active = np.flatnonzero(cells.by_worker(votes * voted))
        ranked = active[np.argsort(cells.by_worker(cells.right(counts))[active])]
        chosen = np.zeros(cells.n_workers, bool)
        chosen[ranked[step // 2 :: step]] = True
        voted &= chosen.take(cells.worker)
    return np.flatnonzero(voted)


def _evenly(pooled: Floats) -> Floats:
    """Return labels × classes counts with each class's errors spread as all errors are."""
    others = 1 - np.eye(len(pooled))
    errors = pooled * others
    spread = (errors.sum(axis=1, keepdims=True) + 1) * others
    return pooled - errors + spread * errors.sum(axis=0) / (spread.sum(axis=0) + FLOOR)


def _noise(pooled: Floats) -> float:
    """Return how much of the pattern in the crowd's errors chance explains, from 0 to 1."""
    even = _evenly(pooled)
    misfit = np.sum((pooled - even) ** 2)
    return min(1.0, float((even.sum() - even.trace()) / (misfit + FLOOR)))


def _crowd(pooled: Floats, noise: float) -> Floats:
    """Return the crowd's confusion. With many classes, it too has few votes for each entry."""
    return crowd_confusion(pooled + noise * (_evenly(pooled) - pooled))


def _first_mix(pooled: Floats) -> Floats:
    """Return a mix that is right as often as these labels × classes counts are."""
    shares = _shares(pooled + FLOOR)
    chance = shares.sum(axis=0) @ shares.sum(axis=1)
    knows = np.clip((np.trace(shares) - chance) / (1 - chance + FLOOR), 0.1, 0.99)
    return np.array([(1 - _FOLLOWS) * knows, _FOLLOWS, (1 - _FOLLOWS) * (1 - knows)])


def _places(cells: Cells) -> Integers:
    """Return where each cell's worker and label lie in a flat workers × classes table."""
    return cells.worker * np.int64(cells.n_classes) + cells.label


def _shares(counts: Floats) -> Floats:
    return counts / counts.sum()

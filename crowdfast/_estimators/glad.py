"""GLAD (Whitehill et al., 2009): workers differ in ability, and tasks in ease.

    P(right | ability α, ease β) = σ(αβ)        log β = spread × a standard normal level

Each pass sums over a task's level, so the state of a fit is the abilities and the spread. The
M-step needs only each worker's votes at each level, and how many of those were right.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.annotators import SMOOTHING, Annotators
from crowdfast._components.class_priors import Prevalence
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import State, Stopping, maximise
from crowdfast._engine.em import Fit, align, train
from crowdfast._engine.posterior import count_votes
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._estimators.intake import open_batch
from crowdfast._estimators.one_coin import Coins
from crowdfast._kernels import _glad
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

#: The middles of the eighths of a standard normal distribution.
LEVELS = np.array([NormalDist().inv_cdf((level + 0.5) / 8) for level in range(8)])
#: The widest spread, and the peak of its prior. Wider ones cost accuracy on real crowds.
SPREAD, SPREAD_PRECISION = 0.75, 4.0

_ABILITIES = np.linspace(-12, 12, 241)
_ACCURACIES = np.mean(1 / (1 + np.exp(-_ABILITIES[:, None] * np.exp(SPREAD * LEVELS))), axis=1)
# With β's powers, these turn derivatives in αβ into those in ability and spread.
_LEVEL_POWERS = LEVELS ** np.array([[0], [1], [0], [1], [2]])
_EASE_POWERS = np.array([[1], [1], [2], [2], [2]])


class Crowd:
    """The parameters, in the form that a pass needs."""

    def __init__(self, cells: Cells, ability: Floats, spread: float) -> None:
        self.cells, self.ability, self.spread = cells, ability, min(spread, SPREAD)
        self.ease, self.n_others = np.exp(self.spread * LEVELS), max(1, cells.n_classes - 1)
        #: Workers × levels: the log-probability of any one wrong label.
        self.log_wrong = passes.aligned(len(ability), len(LEVELS))
        best(_glad).tabulate(ability, self.ease, self.n_others, self.log_wrong)

    def run(
        self,
        rows: Rows,
        counts: Floats | None = None,
        posterior: Floats | None = None,
        levels: Floats | None = None,
    ) -> float:
        """Make a pass, as `_glad.run` describes."""
        cells = self.cells.worker, self.cells.label, self.cells.n_classes
        parameters = self.ability, self.ease, self.log_wrong
        return best(_glad).run(rows, *cells, *parameters, counts, posterior, levels)


class Abilities(Annotators):
    """Each worker's α, with a normal prior at the ability of the crowd as a whole."""

    def __init__(self, learned: Statistics) -> None:
        super().__init__(learned, SMOOTHING)
        self._accuracy = learned.crowd_accuracy
        self.typical = float(np.interp(self._accuracy, _ACCURACIES, _ABILITIES))
        self.precision = 1 / max(1, self.typical**2)
        self.ability = _kept(learned, "ability", self.typical)
        self.spread = float(learned.overall.get("spread", SPREAD))
        #: The counts of `_glad.run` in earlier batches, if there were any.
        self.earlier: Floats | None = None
        if "levels" in learned.by_worker:
            self.earlier = _kept(learned, "levels", np.zeros(2 * len(LEVELS)))

    def table(self, tally: Floats) -> tuple[Floats, float]:
        """Return the table for a task of unknown ease. It serves reports, and not the fit."""
        cells, crowd = self.cells, Crowd(self.cells, self.ability, self.spread)
        wrong = np.exp(crowd.log_wrong).mean(axis=1)[cells.worker, None]
        is_right = cells.label[:, None] == np.arange(cells.n_classes)
        return np.log(np.where(is_right, 1 - (cells.n_classes - 1) * wrong, wrong)), 0.0

    def rough(self, counts: Floats) -> Floats:
        """Return the abilities that match workers' accuracies in cells × classes counts."""
        cells, imagined = self.cells, self.smoothing
        right = cells.by_worker(cells.right(counts)) + imagined * self._accuracy
        votes = cells.by_worker(np.einsum("ck->c", counts)) + imagined
        return np.interp(right / votes, _ACCURACIES, _ABILITIES)

    def remember(self, counts: Floats) -> Floats:
        """Add earlier batches' counts to these."""
        return counts if self.earlier is None else counts + self.earlier

    def log_prior(self, crowd: Crowd) -> float:
        """Return the log prior, with the expected log-likelihood of earlier batches."""
        total = -self.precision * np.square(crowd.ability - self.typical).sum() / 2
        total -= SPREAD_PRECISION * (crowd.spread - SPREAD) ** 2 / 2
        if self.earlier is not None:
            votes, right = np.hsplit(self.earlier, 2)
            total += (votes * crowd.log_wrong).sum() + crowd.ability @ right @ crowd.ease
        return float(total)

    def improve(self, crowd: Crowd, counts: Floats) -> State:
        """Make one step of Fisher scoring, in the abilities and the spread together."""
        ability, sums = crowd.ability, np.empty((5, len(crowd.ability)))
        weights = crowd.ease**_EASE_POWERS * _LEVEL_POWERS
        best(_glad).differentiate(counts, crowd.log_wrong, crowd.n_others, weights, sums)
        slope, spread_slope, curve, cross, spread_curve = sums
        slope -= self.precision * (ability - self.typical)
        curve += self.precision

        # Abilities are tied only through the spread, so eliminate them first.
        step, tie = slope / curve, ability * cross / curve
        rise = (ability * (spread_slope - cross * step)).sum()
        rise -= SPREAD_PRECISION * (crowd.spread - SPREAD)
        bend = (ability * (ability * spread_curve - cross * tie)).sum() + SPREAD_PRECISION
        spread = min(max(crowd.spread + rise / bend, crowd.spread / 2), SPREAD)
        step -= tie * (spread - crowd.spread)
        # On a logistic curve, steps of over 4.3 in αβ that cross zero can cycle.
        longest = np.maximum(3 / crowd.ease[-1], np.abs(ability) / 2)
        return ability + step.clip(-longest, longest), np.array([spread])


class EqualClasses(Prevalence):
    """As in the paper. GLAD's workers have no bias, so a learned prevalence would absorb theirs."""

    def probabilities(self, totals: Floats) -> Floats:
        return np.full(len(totals), 1 / len(totals))


@dataclass(eq=False)
class GLAD(IterativeAggregator):
    """Workers with one ability each, on tasks that may be easy or hard for everyone.

    Classes are taken to be equally common. The parameters are those of `IterativeAggregator`.
    """

    @property
    def alphas_(self) -> pd.Series:
        """Each worker's ability: the log-odds of being right on a task of middling ease."""
        learned = self._fit.learned
        return pd.Series(learned.by_worker["ability"], learned.workers, name="alpha", copy=True)

    @property
    def betas_(self) -> pd.Series:
        """The expected log of each task's ease. It is 0 for a middling one, and less if harder."""

        def build(learned: Statistics) -> pd.Series:
            if not self._tasks.in_memory:
                raise InputError("betas_ needs the tasks in memory, but they are on a cluster")
            votes, gold = self._tasks.votes, self._tasks.gold
            with threads.limit(self.n_threads):
                batch = open_batch(votes, learned, gold)
                levels, _ = batch.tasks.fill(_infer_levels, len(LEVELS), _crowd(batch, learned))
            return pd.Series(levels @ (self.spread_ * LEVELS), votes.tasks, name="beta")

        return self._once("betas", build)

    @property
    def spread_(self) -> float:
        """How far tasks differ: the standard deviation of their log ease."""
        return self._fit.learned.overall["spread"]

    def _annotators(self, learned: Statistics) -> Abilities:
        return Abilities(learned)

    def _prevalence(self, learned: Statistics) -> Prevalence:
        return EqualClasses(learned.totals, smoothed=True)

    def _infer(self, batch: Batch, learned: Statistics) -> Any:
        return batch.tasks.fill(_infer, len(learned.classes), _crowd(batch, learned))[0]

    def _learn(self, batch: Batch, learned: Statistics, warm: Statistics | None) -> Fit:
        stopping = self._stopping(batch, learned)
        batch, earlier = align(batch, learned)
        # One step of the model without ease finds where to start, and heeds gold in doing so.
        classes, once = self._prevalence(earlier), Stopping(1, math.inf)
        first = train(batch, earlier, _coins, classes, once, warm).learned
        abilities, known = Abilities(first), _kept(warm or earlier, "ability", np.nan)
        ability = np.where(np.isnan(known), abilities.rough(first.counts), known)
        start = ability, np.array([(warm or earlier).overall.get("spread", SPREAD)])

        def crowd_at(state: State) -> Crowd:
            return Crowd(batch.cells, state[0], float(state[1][0]))

        def step(state: State) -> tuple[float, State]:
            crowd = crowd_at(state)
            log_likelihood, counts = batch.compact.sum(_count, crowd)
            following = abilities.improve(crowd, abilities.remember(counts))
            return log_likelihood + abilities.log_prior(crowd), following

        run = maximise(step, start, positive=(False, True), size=batch.n_votes, stopping=stopping)
        crowd = crowd_at(run.best.state)
        posterior, sums = batch.tasks.fill(_conclude, len(first.classes), crowd)
        log_likelihood, counts, tally, totals = sums
        learned = replace(
            first,
            tally=earlier.tally + tally,
            totals=earlier.totals + totals,
            by_worker={"ability": crowd.ability, "levels": abilities.remember(counts)},
            overall={"spread": crowd.spread},
        )
        return Fit(learned, posterior, log_likelihood, run.history, run.converged)


def _coins(learned: Statistics) -> Coins:
    return Coins(learned, SMOOTHING)


def _kept(learned: Statistics, name: str, default: Floats | float) -> Floats:
    """Return each worker's value or row, or the default for one who has none yet."""
    shape = len(learned.workers), *np.shape(default)
    values = np.broadcast_to(learned.by_worker.get(name, np.nan), shape)
    return np.where(np.isnan(values), default, values)


def _crowd(batch: Batch, learned: Statistics) -> Crowd:
    abilities = Abilities(learned)
    return Crowd(batch.cells, abilities.ability, abilities.spread)


def _count(rows: Rows, crowd: Crowd, posterior: Floats | None = None) -> tuple[float, Floats]:
    counts = passes.aligned(len(crowd.ability), 2 * len(LEVELS))
    counts.fill(0)
    return crowd.run(rows, counts, posterior), counts


def _infer(rows: Rows, out: Floats, crowd: Crowd) -> float:
    return crowd.run(rows, posterior=out)


def _infer_levels(rows: Rows, out: Floats, crowd: Crowd) -> float:
    return crowd.run(rows, levels=out)


def _conclude(rows: Rows, out: Floats, crowd: Crowd) -> tuple[Any, ...]:
    """Write the posterior. Return the sums of `_count`, and the posterior's by cell and class."""
    sums = _count(rows, crowd, out)
    tally, _ = count_votes(replace(rows, features=out), crowd.cells.label, 0)
    return *sums, tally, np.einsum("ik->k", out)

"""GLAD (Whitehill et al., 2009): workers differ in ability, and tasks in ease.

    P(right | ability α, ease β) = σ(αβ)        log β = spread × a standard normal level

The E-step sums over a task's level as well as its class, so it has a pass of its own. The M-step
needs only each worker's votes at each level, and how many of those were right.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from crowdfast._components.class_priors import Prevalence
from crowdfast._components.coins import Coins
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping, maximise
from crowdfast._engine.em import Convergence, Fit, align, train
from crowdfast._engine.model import SMOOTHING, AnnotatorParameters, Parameters, PriorParameters
from crowdfast._engine.posterior import VoteCounts, count_votes
from crowdfast._engine.result import Start
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics, reindexed
from crowdfast._kernels import _glad
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Floats

#: The middles of the eighths of a standard normal distribution.
LEVELS = np.array([NormalDist().inv_cdf((level + 0.5) / 8) for level in range(8)])
#: The widest spread, and the peak of its prior. Wider ones cost accuracy on real crowds.
SPREAD, SPREAD_PRECISION = 0.75, 4.0

_ABILITIES = np.linspace(-12, 12, 241)
_ACCURACIES = np.mean(1 / (1 + np.exp(-_ABILITIES[:, None] * np.exp(SPREAD * LEVELS))), axis=1)
# With β's powers, these turn derivatives in αβ into those in ability and spread.
_LEVEL_POWERS = LEVELS ** np.array([[0], [1], [0], [1], [2]])
_EASE_POWERS = np.array([[1], [1], [2], [2], [2]])


class LevelTable:
    """The parameters in the form that a pass over some cells needs."""

    def __init__(self, cells: Cells, ability: Floats, spread: float, prevalence: Floats) -> None:
        self.prior = prevalence * cells.n_classes
        self.log_class = np.append(np.log(self.prior), 0)
        self.cells, self.ability, self.spread = cells, ability, spread
        self.ease, self.n_others = np.exp(spread * LEVELS), max(1, cells.n_classes - 1)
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
        cells = self.cells.worker, self.cells.label, self.prior, self.log_class
        parameters = self.ability, self.ease, self.log_wrong
        return best(_glad).run(rows, *cells, *parameters, counts, posterior, levels)


@dataclass(frozen=True, eq=False)
class AbilityParameters(AnnotatorParameters):
    """Each worker's α, that of a worker who was never met, and the spread of the tasks' ease."""

    ability: Floats
    typical: float
    spread: float
    #: Workers × (votes at each level, right votes at each level), for further batches.
    level_counts: Floats
    smoothing: float = SMOOTHING

    def table(self, cells: Cells, prevalence: Floats) -> LevelTable:
        strangers = np.full(cells.n_workers - len(self.ability), self.typical)
        return LevelTable(cells, np.append(self.ability, strangers), self.spread, prevalence)

    def log_prob(self, cells: Cells) -> Floats:
        """Return the table for a task of unknown ease. It serves reports, and not the fit."""
        wrong = np.exp(self.table(cells, np.ones(1)).log_wrong).mean(axis=1)[cells.worker]
        return cells.table(np.log(1 - (cells.n_classes - 1) * wrong), np.log(wrong))


@dataclass(frozen=True, eq=False)
class GladParameters(Parameters):
    """The classes' prevalence is given, since a learned one would absorb the workers' bias."""

    annotators: AbilityParameters

    @classmethod
    def with_equal_classes(cls, annotators: AbilityParameters, counted: Statistics) -> Parameters:
        equal = np.full(len(counted.totals), 1 / len(counted.totals))
        return cls(annotators, equal, counted.leaders, Parameters.of(annotators, counted).crowd)

    def infer(self, batch: Batch) -> Any:
        cells = batch.cells
        table = self.annotators.table(cells, self.prevalence)
        return batch.tasks.fill(_infer, cells.n_classes, table)[0]

    def log_ease(self, batch: Batch) -> Any:
        """Return the expected log ease of a batch's tasks, which must be in memory."""
        table = self.annotators.table(batch.cells, self.prevalence)
        return batch.tasks.fill(_infer_levels, len(LEVELS), table)[0] @ (table.spread * LEVELS)


class Scores(NamedTuple):
    """Where a fit stands."""

    ability: Floats
    spread: Floats


class Abilities:
    """The M-step. Abilities have a normal prior at `means`, or where NaN, at the crowd's."""

    def __init__(
        self, statistics: Statistics, earlier: Floats | None = None, means: Floats | float = np.nan
    ) -> None:
        #: The level counts of earlier batches, if there were any.
        self._earlier, self._statistics = earlier, statistics
        self.typical = float(np.interp(statistics.crowd_accuracy, _ACCURACIES, _ABILITIES))
        self.means = np.where(np.isnan(means), self.typical, means)
        self.precision = 1 / max(1, self.typical**2)

    def rough(self) -> Floats:
        """Return the abilities that match the workers' accuracies in the statistics."""
        cells, counts = self._statistics.cells, self._statistics.counts
        right = cells.by_worker(cells.right(counts)) + SMOOTHING * self._statistics.crowd_accuracy
        votes = cells.by_worker(np.einsum("ck->c", counts)) + SMOOTHING
        return np.interp(right / votes, _ACCURACIES, _ABILITIES)

    def with_earlier(self, counts: Floats) -> Floats:
        """Add earlier batches' level counts to these."""
        return counts if self._earlier is None else counts + self._earlier

    def log_prior(self, table: LevelTable) -> float:
        """Return the log prior, with the expected log-likelihood of earlier batches."""
        total = -self.precision * np.square(table.ability - self.means).sum() / 2
        total -= SPREAD_PRECISION * (table.spread - SPREAD) ** 2 / 2
        if self._earlier is not None:
            votes, right = np.hsplit(self._earlier, 2)
            total += (votes * table.log_wrong).sum() + table.ability @ right @ table.ease
        return float(total)

    def m_step(self, table: LevelTable, counts: Floats) -> Scores:
        """Make one step of Fisher scoring, in the abilities and the spread together."""
        ability, sums = table.ability, np.empty((5, len(table.ability)))
        weights = table.ease**_EASE_POWERS * _LEVEL_POWERS
        best(_glad).differentiate(counts, table.log_wrong, table.n_others, weights, sums)
        slope, spread_slope, curve, cross, spread_curve = sums
        slope -= self.precision * (ability - self.means)
        curve += self.precision

        # Abilities are tied only through the spread, so eliminate them first.
        step, tie = slope / curve, ability * cross / curve
        rise = (ability * (spread_slope - cross * step)).sum()
        rise -= SPREAD_PRECISION * (table.spread - SPREAD)
        bend = (ability * (ability * spread_curve - cross * tie)).sum() + SPREAD_PRECISION
        spread = min(max(table.spread + rise / bend, table.spread / 2), SPREAD)
        step -= tie * (spread - table.spread)
        # On a logistic curve, steps of over 4.3 in αβ that cross zero can cycle.
        longest = np.maximum(3 / table.ease[-1], np.abs(ability) / 2)
        return Scores(ability + step.clip(-longest, longest), np.array([spread]))


class EqualClasses(Prevalence):
    """A prior that does not learn."""

    def log_prob(self, parameters: PriorParameters) -> Floats:
        return np.full(len(parameters.totals), -math.log(len(parameters.totals)))


def fit_abilities(
    batch: Batch, start: Start, stopping: Stopping, prevalence: Floats, means: Floats | float
) -> Fit:
    """Fit GLAD to a batch, given the classes' prevalence and any means of the abilities' priors."""
    batch, earlier = align(batch, start.earlier)
    # One step of the model without ease finds where to start, and heeds gold in doing so.
    classes, once = EqualClasses(earlier.totals, smoothed=True), Stopping(1, math.inf)
    first = train(batch, earlier, Coins, classes, once, start.warm).statistics
    abilities, scores = _starting(first, start, means)

    def table_at(scores: Scores) -> LevelTable:
        spread = min(float(scores.spread[0]), SPREAD)
        return LevelTable(batch.cells, scores.ability, spread, prevalence)

    def step(scores: Scores) -> tuple[float, Scores]:
        table = table_at(scores)
        log_likelihood, counts = batch.compact.sum(_count, table)
        following = abilities.m_step(table, abilities.with_earlier(counts))
        return log_likelihood + abilities.log_prior(table), following

    run = maximise(step, scores, positive=("spread",), size=batch.n_votes, stopping=stopping)
    table = table_at(run.best.state)
    posterior, (log_likelihood, counts, votes) = batch.tasks.fill(_finish, len(first.domain), table)
    by_cause, totals = earlier.by_cause + votes.counts, earlier.totals + votes.totals
    statistics = replace(first, by_cause=by_cause, totals=totals)
    counts = abilities.with_earlier(counts)
    found = AbilityParameters(table.ability, abilities.typical, table.spread, counts)
    parameters = replace(
        GladParameters.with_equal_classes(found, statistics), prevalence=prevalence
    )
    return Fit(statistics, parameters, posterior, Convergence.of(run, log_likelihood))


def _starting(first: Statistics, start: Start, means: Floats | float) -> tuple[Abilities, Scores]:
    """Return the M-step, and where to start: with what the last fit knows, and else roughly."""
    if start.last is None:
        abilities = Abilities(first, None, means)
        return abilities, Scores(abilities.rough(), np.array([SPREAD]))
    last, workers = start.last.parameters.annotators, (start.last.workers, first.workers)
    assert isinstance(last, AbilityParameters)
    earlier = None if start.earlier.is_empty else reindexed(last.level_counts, *workers, 0.0)
    abilities = Abilities(first, earlier, means)
    ability = reindexed(last.ability, *workers, abilities.rough())
    return abilities, Scores(ability, np.array([last.spread]))


def _count(rows: Rows, table: LevelTable, posterior: Floats | None = None) -> tuple[float, Floats]:
    counts = passes.aligned(len(table.ability), 2 * len(LEVELS))
    counts.fill(0)
    return table.run(rows, counts, posterior), counts


def _infer(rows: Rows, out: Floats, table: LevelTable) -> float:
    return table.run(rows, posterior=out)


def _infer_levels(rows: Rows, out: Floats, table: LevelTable) -> float:
    return table.run(rows, levels=out)


def _finish(rows: Rows, out: Floats, table: LevelTable) -> tuple[float, Floats, VoteCounts]:
    """Write the posterior. Return the sums of `_count`, and the votes counted against it."""
    return *_count(rows, table, out), count_votes(replace(rows, features=out), table.cells.label, 0)

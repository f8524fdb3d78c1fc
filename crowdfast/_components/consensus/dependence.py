"""Checks of a fit: whether votes agree at all, err together, and tell the two fits one story."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from crowdfast._components.consensus.pooling import PooledParameters
from crowdfast._components.consensus.voting import skills, tally_table
from crowdfast._components.sampling import repeats
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.model import FLOOR
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _dependence
from crowdfast._utils.arrays import Codes, Floats

GAIN = 6.0  # the true correlation for each unit that is left after a fit, which hides the rest
#: Residual correlations that real crowds are equally likely to leave, given many votes a task.
REAL_CROWDS = np.array([0.04, 0.07, 0.1, 0.13, 0.17, 0.25])
_HIDDEN = 2.5  # votes on a task that a fit can always explain as independent
_BIAS = 0.004, 3.0  # how far a residual correlation is off anyway, and more over so many tasks
_TESTABLE = 1 / 6  # the visible share with three votes a task
_FEW_TASKS = 1000  # with so many, a model that passes the test gets half the credit
_NEEDED = 2.0  # the Bayes factor from which independence starts to be believed
_SLIGHT = 0.1  # a kappa under this, and within two standard errors of 0, is chance
_NEAR_TIE = 0.4  # of a vote
_LOPSIDED = 0.9  # where one label has more of the votes, good workers have a low kappa too
_TELLING = 20.0  # pairs of votes that chance would set at odds; with fewer, kappa says nothing
_OVERFIT = 0.04  # the residual correlation that independent workers leave, times their mean votes


class Products(NamedTuple):
    """Sums over the pairs of votes on each task, of the products of their residuals."""

    total: float = 0.0
    variance: float = 0.0
    #: What `total` would be at a correlation of 1, and that weighted by each task's votes.
    largest: float = 0.0
    crowding: float = 0.0

    def plus(self, other: Products) -> Products:
        return Products(*(a + b for a, b in zip(self, other, strict=True)))

    @property
    def correlation(self) -> float:
        return self.total / (self.largest + FLOOR)

    @property
    def error(self) -> float:
        """The standard error of `correlation`."""
        return math.sqrt(self.variance + 1e-9) / (self.largest + FLOOR)


@dataclass(frozen=True)
class Checks:
    """Sums that add up over batches."""

    #: Of whether votes are right, given the class.
    errors: Products = field(default_factory=Products)
    #: Of the labels given, beyond the crowd's habits and beyond each worker's own.
    beyond_crowd: Products = field(default_factory=Products)
    beyond_own: Products = field(default_factory=Products)
    n_tasks: float = 0.0
    #: The tasks on which the model and the weighted vote differ, as `count_disputes` counts them.
    disputes: float = 0.0
    #: The log-likelihood that the classes explain, beyond what fitting each worker would by luck.
    explained: float = 0.0

    def plus(self, other: Checks) -> Checks:
        return Checks(
            self.errors.plus(other.errors),
            self.beyond_crowd.plus(other.beyond_crowd),
            self.beyond_own.plus(other.beyond_own),
            self.n_tasks + other.n_tasks,
            self.disputes + other.disputes,
            self.explained + other.explained,
        )

    @property
    def independence(self) -> float:
        """How far the votes have shown that workers err independently, from 0 to 1.

        Real crowds share errors, so a test with no power earns nothing.
        """
        return max(0.0, 1 - _NEEDED * self._odds_of_sharing)

    @property
    def credit(self) -> float:
        """How far the model alone should choose the labels, which takes less proof than that."""
        tested = min(1, self._visible / _TESTABLE) * self.n_tasks / (self.n_tasks + _FEW_TASKS)
        return max(self.independence, tested / (1 + self._odds_of_sharing / _NEEDED))

    @property
    def is_blind(self) -> bool:
        """Whether the votes are too few a task, or too random, to say how good the labels are."""
        return not self._visible or self.at_chance

    @property
    def _visible(self) -> float:
        """The share of a correlation that a fit with so many votes a task leaves to be seen."""
        mean_votes = (self.errors.crowding + 1e-6) / (self.errors.largest + 1e-6)
        return max(0.0, 1 - _HIDDEN / mean_votes)

    @property
    def _odds_of_sharing(self) -> float:
        """The Bayes factor for a real crowd's correlation, against none."""
        variance = self.errors.error**2 + _BIAS[0] ** 2 + (_BIAS[1] / max(1, self.n_tasks)) ** 2
        found, real = max(0, self.errors.correlation), REAL_CROWDS * self._visible
        return float(np.exp(np.minimum((found - real / 2) * real / variance, 30)).mean())

    @property
    def correlation(self) -> float:
        """How far two votes on one task err together, given its class."""
        return math.tanh(GAIN * max(0, self.errors.correlation)) * (1 - self.independence)

    @property
    def disputed(self) -> float:
        """The share of tasks on which the two fits differ."""
        return self.disputes / (self.n_tasks + FLOOR)

    @property
    def at_chance(self) -> bool:
        """Whether workers agree no more than they would without looking at the tasks."""
        kappas = self.beyond_crowd, self.beyond_own
        # Workers who are reliably wrong cancel the others' agreement, but do explain the votes.
        if self.explained > 0 or self.beyond_crowd.largest < _TELLING:
            return False
        return all(each.correlation < min(_SLIGHT, 2 * each.error) for each in kappas)


def shared_errors(rows: Rows, posterior: Floats, annotators: PooledParameters) -> Products:
    """Return the products of whether two votes are right, less the probability of that."""
    cells, counts, accuracy = annotators.cells, annotators.counts, annotators.accuracies()
    weights = skills(cells, counts) ** 2 * (annotators.profiles.rules < 0)
    # Pooling can misjudge all workers alike, which would pass for correlation.
    by_class = cells.by_worker(counts)
    right = cells.by_label(weights.take(cells.worker) * cells.right(counts))
    variance = np.einsum("jk,jk->j", accuracy * (1 - accuracy), by_class + FLOOR)
    spread = np.sqrt(variance / (by_class + FLOOR).sum(axis=1))
    accuracy += (right - weights @ (accuracy * by_class)) / (weights @ by_class + 1e-6)
    tables = cells.worker, cells.label, posterior, accuracy, weights, spread
    found = Products(*_dependence.residual_products(rows, *tables))
    votes = by_class @ np.ones(cells.n_classes)
    overfit = _OVERFIT * np.count_nonzero(votes > 1e-6) / (votes.sum() + FLOOR)
    return found._replace(total=found.total - float(overfit) * found.largest)


def explained(cells: Cells, counts: Floats, log_likelihood: float) -> float:
    """Return `Checks.explained`, given a batch's counts and log-likelihood."""
    votes = counts @ np.ones(cells.n_classes) + FLOOR
    by_habit = votes @ np.log(votes / cells.by_worker(votes).take(cells.worker))
    return float(log_likelihood - by_habit - 2 * np.count_nonzero(votes > 1e-6))


def agreement(rows: Rows, cells: Cells, votes: Floats) -> tuple[Products, Products]:
    """Return `Checks.beyond_crowd` and `beyond_own`, given the votes in each cell."""
    if cells.by_label(votes).max() > _LOPSIDED * votes.sum():
        return Products(), Products()

    def products(worker: Codes, n_workers: int) -> Products:
        places = worker * np.int64(cells.n_classes) + cells.label
        given = np.bincount(places, votes, n_workers * cells.n_classes).reshape(n_workers, -1)
        habits: Floats = given / (given @ np.ones(cells.n_classes) + FLOOR)[:, None]
        spread = np.sqrt(np.maximum(1 - np.einsum("jk,jk->j", habits, habits), 0))
        tables = worker, cells.label, None, habits, np.ones(n_workers), spread
        return Products(*_dependence.residual_products(rows, *tables))

    return products(np.zeros_like(cells.worker), 1), products(cells.worker, cells.n_workers)


def count_disputes(rows: Rows, posterior: Floats, cells: Cells, weights: Floats) -> float:
    """Add up how far the posterior is from the label that wins under these weights by worker.

    A task on which the model is merely unsure counts half as much as one on which it disagrees.
    """
    table, shares = tally_table(cells, 2 * weights.take(cells.worker)), np.empty(posterior.shape)
    passes.infer(rows, shares, table, np.zeros(table.shape[1]), shares=True)
    # Of labels that nearly tie, the model's favourite wins.
    shares += posterior * (_NEAR_TIE / np.maximum(1, np.diff(rows.offsets)))[:, None]
    starts = np.arange(len(rows)) * cells.n_classes
    own, other = (posterior.take(starts + passes.choose(each)[0]) for each in (posterior, shares))
    return float(repeats(rows) @ ((1 + own) / 2 - other))

"""The weighted vote: a second fit, which is too simple to run off to a wrong story."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import FLOOR, Expectation, class_shares
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Floats

_SHRINKAGE = 3.0  # pulls a skill toward the crowd's, as six votes on two even classes would
_LEAST = 1e-3  # of a typical weight, so that a task on which only spammers voted has shares
_RULE = 0.25  # a typical rule's weight beside people, whose skill of 0.5 would give the same


@dataclass(frozen=True, eq=False)
class WeightedVote:
    """Each worker's weight, and the sums by cell and by class of the shares that those give."""

    weights: Floats
    counts: Floats
    totals: Floats
    #: The counts from which the weights came.
    basis: Floats

    @classmethod
    def fit(cls, batch: Batch, earlier: Statistics, rules: Codes) -> WeightedVote:
        """Weigh workers by the plain vote, and then by the weighted one. More rounds can drift."""
        counts, totals = batch.shares
        for _ in range(2):
            basis = counts if earlier.is_empty else counts + earlier.counts
            weights = weigh(batch.cells, basis, rules, totals.sum() + earlier.totals.sum())
            counts, totals = share_counts(batch, weights.take(batch.cells.worker) / _LEAST)
        return cls(weights, counts, totals, basis)

    def sharpened(self, batch: Batch) -> Expectation:
        """Count under the posterior that the weights give at the crowd's mean accuracy.

        Shares would fill a rare class with the common ones' stray votes, and EM would keep it so.
        """
        cells = batch.cells
        weights = self.weights.take(cells.worker)
        right, votes = weights @ cells.right(self.counts), (weights @ self.counts).sum()
        odds = (right + 1) * max(1, cells.n_classes - 1) / (votes - right + 1)
        prior = passes.padded_prior(np.log(class_shares(self.totals)))
        table = tally_table(cells, weights * max(0, math.log(odds)))
        likelihood, counts, totals = batch.compact.sum(passes.count, table, prior)
        return Expectation(likelihood, *_unpadded(counts, totals, cells.n_classes))


def weigh(cells: Cells, counts: Floats, rules: Codes, n_tasks: float) -> Floats:
    """Return weights that average 1 over the votes: a person's squared skill, a rule's rarity."""
    weights, votes = skills(cells, counts) ** 2, cells.by_worker(counts @ np.ones(cells.n_classes))
    if (ruled := rules >= 0).any():
        surprise = -np.log(np.clip(votes[ruled] / n_tasks, FLOOR, 0.9))
        weights[ruled] = _RULE * np.sqrt(surprise / np.average(surprise, weights=votes[ruled] + 1))
    weights += 1e-9  # all alike, if nobody shows any skill
    return weights * ((votes.sum() + FLOOR) / (weights @ votes + FLOOR)) + _LEAST


def skills(cells: Cells, counts: Floats) -> Floats:
    """Return the slope of each worker's votes on the class: 1 if never wrong, 0 for a spammer."""
    ones, by_class = np.ones(cells.n_classes), cells.by_worker(counts)
    votes = by_class @ ones + FLOOR
    by_chance = cells.by_worker((counts @ ones) * by_class[cells.worker, cells.label]) / votes
    covariance = cells.by_worker(cells.right(counts)) - by_chance
    variance = votes - np.square(by_class) @ ones / votes
    usual = covariance.sum() / (variance.sum() + 1e-3)
    slopes: Floats = (covariance + _SHRINKAGE * usual) / (variance + _SHRINKAGE)
    return np.maximum(slopes, 0)


def tally_table(cells: Cells, weights: Floats) -> Floats:
    """Return the padded table that has each cell's weight under its label."""
    table = passes.aligned(len(cells), len(passes.padded_prior(np.zeros(cells.n_classes))))
    table.fill(0)
    table[np.arange(len(cells)), cells.label] = weights
    return table


def share_counts(batch: Batch, weights: Floats) -> tuple[Floats, Floats]:
    """Return `batch.shares` for votes with these weights by cell, each 0 or at least 1."""
    table = tally_table(batch.cells, weights)
    _, counts, totals = batch.compact.sum(passes.count, table, np.zeros(table.shape[1]), True)
    return _unpadded(counts, totals, batch.cells.n_classes)


def _unpadded(counts: Floats, totals: Floats, n_classes: int) -> tuple[Floats, Floats]:
    return passes.unpadded(counts, n_classes), totals[:n_classes]

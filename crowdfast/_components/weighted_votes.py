"""A vote in which each worker has a weight. Shares of weight take the place of a posterior."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from crowdfast._components.shares import ShareParameters, elect
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.result import Start
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _weighting
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

# The heaviest vote, where one of no weight counts 1. So those decide only if a task has no others.
_HEAVIEST = 1e100


@dataclass(frozen=True, eq=False)
class WorkerWeights:
    """Each worker's weight. A vote with one below 0 counts for every class but its own."""

    values: Floats
    #: How many votes each rests on.
    evidence: Floats
    #: The weight of a worker who was never met.
    typical: float

    @classmethod
    def measured(cls, values: Floats, evidence: Floats) -> WorkerWeights:
        """Give the mean weight to the workers for whom there is no evidence."""
        known = evidence > 0
        mean = np.average(values[known], weights=evidence[known]) if known.any() else 1.0
        return cls(np.where(known, values, mean), evidence, float(mean))

    def on(self, cells: Cells) -> Floats:
        """Return each cell's weight. Workers after those of the fit are typical."""
        return np.append(self.values, self.typical).take(cells.worker, mode="clip")


@dataclass(frozen=True, eq=False)
class WeightedParameters(ShareParameters):
    """Its workers are counted as if each task's heaviest label were true."""

    weights: WorkerWeights

    def infer(self, batch: Batch) -> Any:
        weights, n_classes = _scaled(self.weights.on(batch.cells)), batch.cells.n_classes
        if weights.min() > 0:
            return batch.infer_shares(self.prevalence, weights)
        table = _signed(batch.cells, weights)
        return batch.tasks.fill(passes.infer_shares, n_classes, self.prevalence, *table)[0]


def elect_by_weight(batch: Batch, start: Start, weights: WorkerWeights) -> Fit:
    """Give each task its heaviest label, and add the votes to the earlier batches' counts."""
    by_cell = _scaled(weights.on(batch.cells))
    if signed := by_cell.min() < 0:  # the winners are counted as if they were gold
        tasks = batch.tasks.map(_with_winners, batch.cells, *_signed(batch.cells, by_cell))
        won = Batch(batch.cells, tasks, batch.n_votes, batch.overlap, has_gold=True)
        fit = elect(won, start.earlier, last=start.last)
    else:
        fit = elect(batch, start.earlier, by_cell, start.last)
    shared = {field.name: getattr(fit.parameters, field.name) for field in fields(ShareParameters)}
    parameters = WeightedParameters(**shared, weights=weights)
    posterior = parameters.infer(batch) if signed else fit.posterior
    return replace(fit, parameters=parameters, posterior=posterior)


def _signed(cells: Cells, weights: Floats) -> tuple[Floats, Floats]:
    """Return what `passes.one_hot` does, for weights of either sign."""
    if cells.collapsed:
        raise InputError(f"among {cells.n_classes:,} classes, a worker's weight cannot be below 0")
    table = cells.table(np.maximum(weights, 0), np.maximum(-weights, 0))
    return passes.padded(table), passes.padded(np.zeros((1, cells.n_classes)))[0]


def _with_winners(rows: Rows, cells: Cells, table: Floats, zeros: Floats) -> Rows:
    shares = np.empty((len(rows), cells.n_classes))
    passes.infer(rows, shares, table, zeros, shares=True)
    winners = passes.choose(shares)[0]
    winners[shares[np.arange(len(rows)), winners] == 0] = -1
    return replace(rows, gold=winners)


def accuracies(batch: Batch, weights: Floats | None) -> WorkerWeights:
    """Return each worker's share of votes for the winner: the gold class, or else the heaviest.

    `weights`, by worker, are from 0 up. Without them, only the tasks with gold count.
    """
    cells = batch.cells
    by_cell = None if weights is None else _scaled(weights).take(cells.worker)
    lost, won = cells.by_worker(batch.tasks.sum(_count_wins, cells, by_cell)).T
    return WorkerWeights.measured(won / np.maximum(lost + won, 1), lost + won)


def _count_wins(rows: Rows, cells: Cells, weights: Floats | None) -> Floats:
    scores, counts = np.zeros(cells.n_classes), np.zeros((len(cells), 2), np.int64)
    votes = rows.offsets, rows.cells, rows.gold, cells.label
    _weighting.count_wins(*votes, weights, passes.TIE, scores, counts)
    return counts.astype(np.float64)


def _scaled(weights: Floats) -> Floats:
    """Return the weights in proportion, but none between −1 and 1."""
    scaled = weights / (np.abs(weights).max(initial=0) or 1) * _HEAVIEST
    return np.where(np.abs(scaled) < 1, 1, scaled)

"""The class prior: who was given a task, and which rules fired on it, say what it may be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdfast._components.class_priors import Prevalence
from crowdfast._components.consensus.pooling import extended
from crowdfast._components.sampling import repeats
from crowdfast._data.cells import Cells, sum_by
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import FLOOR, Expectation, PriorParameters, class_shares
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _blend
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Codes, Floats

_LENGTHS = 17  # tasks with more votes than 16 count as having 16
_SLIGHT = 0.01  # queues that differ less change no label
_DAMPING = 20.0  # tasks, past which a queue has no more say in how much queues differ


class Evidence(NamedTuple):
    """What an E-step needs, padded."""

    #: By cell: what a vote adds to each class's log-probability.
    table: Floats
    #: By cell: the log of how much commoner each class is in the worker's queue. A task gets the
    #: mean over its votes.
    queues: Floats | None
    prior: Floats

    def posterior(self, rows: Rows, n_classes: int) -> Floats:
        """Return the model's posterior, before it is calibrated."""
        out = np.empty((len(rows), n_classes))
        if self.queues is None:
            passes.infer(rows, out, self.table, self.prior)
        else:
            best(_blend).count(rows, self, None, None, out)
        return out


@dataclass(frozen=True, eq=False)
class Assignment:
    """What the presence of each worker on a task says."""

    #: By worker: a rule's label, or -1.
    rules: Codes
    #: Rules × classes: P(fires | class).
    firing: Floats
    #: Workers × classes, as in `Evidence`; None if queues are alike.
    queues: Floats | None

    @property
    def silence(self) -> Floats:
        """The log-probability, for each class, that no rule fires."""
        return np.log1p(-self.firing).sum(axis=0)

    def evidence(self, cells: Cells, table: Floats, log_prior: Floats) -> Evidence:
        """Add this to log P(vote | class) on some cells, and to log P(class)."""
        if len(self.firing):  # a task starts as if all were silent, and a vote corrects that
            rules = extended(self.rules, cells, -1)
            fired = np.flatnonzero(rules.take(cells.worker) == cells.label)
            odds = np.log(self.firing / (1 - self.firing))
            table, log_prior = table.copy(), log_prior + self.silence
            table[fired] += odds[(np.cumsum(rules >= 0) - 1)[cells.worker[fired]]]
        queues = self.queues
        if queues is not None:
            queues = passes.padded(extended(queues, cells, 0).take(cells.worker, 0))
        return Evidence(passes.padded(table), queues, passes.padded_prior(log_prior))


class Assigned(Prevalence):
    """A prevalence, with a fixed `Assignment`."""

    def __init__(self, assignment: Assignment, earlier: Floats) -> None:
        super().__init__(earlier, smoothed=True)
        self._assignment = assignment
        #: That of the last E-step.
        self.log_likelihood = 0.0

    def e_step(self, batch: Batch, table: Floats, parameters: PriorParameters) -> Expectation:
        log_prior = self.log_prob(parameters)
        found = expect(batch, self._assignment.evidence(batch.cells, table, log_prior))
        self.log_likelihood = found.log_likelihood
        return found


def expect(batch: Batch, evidence: Evidence) -> Expectation:
    """Make a pass."""
    n_classes = batch.cells.n_classes
    likelihood, counts, totals = batch.compact.sum(_count, evidence)
    return Expectation(likelihood, passes.unpadded(counts, n_classes), totals[:n_classes])


def find_queues(
    batch: Batch, counts: Floats, totals: Floats, now: Callable[[], Evidence]
) -> Floats | None:
    """Return how each worker's queue leans, given a batch's counts, unless chance explains it.

    A queue is compared with other tasks that have as many votes. An expert who is asked only about
    disputes sees an unusual mix of classes, but the disputed votes have said that already.
    """
    cells, mix = batch.cells, class_shares(totals)
    seen = cells.by_worker(counts)
    if not _spread(seen, np.multiply.outer(seen @ np.ones(len(mix)), mix), mix):
        return None
    by_length, lengths = batch.compact.sum(_by_length, now(), cells)
    expected = lengths @ (by_length / (by_length.sum(axis=1, keepdims=True) + FLOOR))
    if not (spread := _spread(seen, expected, mix)):
        return None
    extra = max(1 / spread - 1, 0.5) * mix
    return np.log((seen + extra) / (expected + extra))


def _spread(seen: Floats, expected: Floats, mix: Floats) -> float:
    """Return how far two tasks of one queue share a class, less three standard errors."""
    ones = np.ones(len(mix))
    n, variance = seen @ ones, float(1 - mix @ mix)
    weights = 1 / (n + _DAMPING) ** 2
    chance = weights * n * variance
    excess = weights @ (np.square(seen - expected) @ ones) - chance.sum()
    error = np.sqrt(2 * (chance @ chance) / max(1, variance / (1 - variance)))
    spread = float((excess - 3 * error) / (chance @ np.maximum(n - 1, 0) + FLOOR))
    return spread if spread > _SLIGHT else 0.0


def _count(rows: Rows, evidence: Evidence) -> tuple[float, Floats, Floats]:
    if evidence.queues is None:
        return passes.count(rows, evidence.table, evidence.prior)
    counts, totals = passes.aligned(*evidence.table.shape), np.empty(len(evidence.prior))
    return best(_blend).count(rows, evidence, counts, totals, None), counts, totals


def _by_length(rows: Rows, evidence: Evidence, cells: Cells) -> tuple[Floats, Floats]:
    """Return the posterior's sums by number of votes, and each worker's tasks by that number."""
    lengths, weights = np.diff(rows.offsets), repeats(rows)
    strata = np.minimum(lengths, _LENGTHS - 1).astype(np.int32)
    posterior = evidence.posterior(rows, cells.n_classes) * weights[:, None]
    places = cells.worker.take(rows.votes) * np.int64(_LENGTHS) + strata.repeat(lengths)
    tasks = np.bincount(places, weights.repeat(lengths), cells.n_workers * _LENGTHS)
    return sum_by(strata, _LENGTHS, posterior), tasks.reshape(-1, _LENGTHS).astype(np.float64)

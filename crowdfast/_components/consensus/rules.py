"""Rules: workers who only ever give one label, and so tell by firing or by staying silent."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdfast._components.consensus.voting import share_counts
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import FLOOR, class_shares
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Flags, Floats

_LUCK = 0.01  # the chance that any worker in a crowd of people gives one label so often
_LEAN = 0.1  # the least share of the way to certainty by which a rule's tasks favour its label
_BUSIEST = 0.9  # the highest rate of firing that is believed
_UNINFORMED = 10.0, 0.2  # tasks on which a rule fires at its mean rate, and a panel's share more


@dataclass(frozen=True, eq=False)
class Rules:
    """Which workers are rules."""

    #: By worker: a rule's label, or -1.
    labels: Codes
    #: Whether too few tasks have a person's vote to check the rules by. Rules with like triggers
    #: confirm one another, so EM is then not run.
    panel: bool

    @property
    def exist(self) -> bool:
        return bool(self.labels.max(initial=-1) >= 0)

    @classmethod
    def find(cls, batch: Batch, earlier: Statistics, known: Rules) -> Rules:
        """Find rules in a batch. Those `known` from earlier ones stay while they keep one label."""
        cells, ones = batch.cells, np.ones(batch.cells.n_classes)
        votes = batch.shares[0] @ ones
        if not earlier.is_empty:
            votes += earlier.counts @ ones
        given = votes > 1e-6
        single = cells.by_worker(given.astype(np.float64)) == 1
        labels = np.full(cells.n_workers, -1, np.int32)
        if not single.any():
            return cls(labels, False)
        labels[cells.worker[given]] = cells.label[given]
        rules = single & (known.labels >= 0)
        if known.panel:
            return cls(np.where(single, labels, -1), True)

        usual, n_votes = class_shares(cells.by_label(votes)), cells.by_worker(votes)
        # Where rules vote for only some of the classes, their labels are no surprise.
        usual = np.minimum(usual, 1 / 2) if single[n_votes > 0].all() else usual
        suspects = single & (-n_votes * np.log(usual[labels]) > np.log(cells.n_workers / _LUCK))
        # If all tasks have as many votes, they were handed out, and nobody abstained.
        if suspects.any() and len({*batch.compact.sum(_lengths), *_unvoted(batch)}) > 1:
            people = (~single).take(cells.worker)
            counts, totals = share_counts(batch, people * 1.0)
            if totals.sum() < batch.shares[1].sum() / 2 and n_votes @ suspects > votes.sum() / 2:
                return cls(np.where(single, labels, -1), True)
            rules |= suspects & _leaning(batch, counts, people * votes, labels)
        return cls(np.where(rules, labels, -1), False)

    def with_unvoted(self, totals: Floats, n_unvoted: float) -> Floats:
        """Add the tasks on which nothing fired. They go to any classes for which no rule votes."""
        unruled = np.bincount(self.labels[self.labels >= 0], minlength=len(totals)) == 0
        silent = unruled * 1.0 if self.panel and unruled.any() else totals + FLOOR
        return totals + n_unvoted * silent / silent.sum()

    def firing(self, cells: Cells, counts: Floats, totals: Floats, n_unvoted: float) -> Floats:
        """Return rules × classes of P(fires | class), given the counts of the tasks with votes."""
        totals = self.with_unvoted(totals, n_unvoted)
        fired = cells.by_worker(counts)[self.labels >= 0]
        usual = fired.sum(axis=1, keepdims=True) / totals.sum()
        extra = _UNINFORMED[0] + _UNINFORMED[1] * self.panel * totals
        return np.clip((fired + extra * usual) / (totals + extra), FLOOR, _BUSIEST)


def _leaning(batch: Batch, counts: Floats, votes: Floats, labels: Codes) -> Flags:
    """Return on whose tasks people give the worker's label clearly more than is their habit.

    That is so of a rule, and not of a spammer, nor of someone whose queue has only one class.
    """
    cells, own = batch.cells, (np.arange(len(labels)), labels)
    habits = np.zeros((cells.n_workers, cells.n_classes))
    habits[cells.worker, cells.label] = votes
    habits /= np.maximum(habits.sum(axis=1, keepdims=True), FLOOR)
    table = passes.padded(habits.take(cells.worker, 0))
    expected = batch.compact.sum(passes.count, table, np.zeros(table.shape[1]), True)[1]
    seen = cells.by_worker(counts)
    n = seen.sum(axis=1) + FLOOR
    usual = np.clip(cells.by_worker(expected)[own] / n, 0.01, 0.99)
    least = np.maximum(3 * np.sqrt(usual * (1 - usual) / n), _LEAN * (1 - usual))
    leaning: Flags = seen[own] / n - usual > least
    return leaning


def count_unvoted(batch: Batch) -> int:
    """Return how many tasks have no votes."""
    return batch.tasks.sum(_empty)


def _unvoted(batch: Batch) -> list[int]:
    return [0] if count_unvoted(batch) > batch.shares[1].sum() / 10 else []


def _empty(rows: Rows) -> int:
    return int(np.count_nonzero(rows.offsets[1:] == rows.offsets[:-1]))


def _lengths(rows: Rows) -> list[int]:
    return [n for n in np.flatnonzero(np.bincount(np.diff(rows.offsets))).tolist() if n]

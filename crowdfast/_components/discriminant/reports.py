"""What `StochasticLDA` needs of a supervisor's reports, and its models of hard labels and votes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from crowdfast._components.confusions import Confusions
from crowdfast._components.discriminant.gaussians import Evidence, Sums
from crowdfast._components.supervisors.panel import at_mean_rates
from crowdfast._components.supervisors.sources import Flip, Supervisor
from crowdfast._data.cells import sum_by
from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.model import FLOOR
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Flags, Floats, Offsets

# Labels that start out as certain would stay so, since EM never revives what it has ruled out.
_TRUST = np.log([[0.9, 0.1], [0.1, 0.9]])


class Reports(ABC):
    """One sample's reports, as cells and logits for the pass, and a model of them."""

    #: Row i has the cells cells[offsets[i]:offsets[i + 1]]; the cell c favours the class sides[c].
    offsets: Offsets
    cells: Codes
    sides: Codes
    logits: Floats | None = None
    #: Which rows have a report.
    labelled: Flags
    #: How many times each row counts, if not once.
    weights: Floats | None = None
    #: Whether the state must stay positive.
    positive = False

    def weighted(self, weights: Floats | None) -> Reports:
        """Let each row count so many times, and return the reports."""
        self.weights = weights
        return self

    def total(self, values: Any) -> float:
        """Return the sum of a value for each row."""
        return float(np.sum(values) if self.weights is None else self.weights @ values)

    def face_value(self) -> Evidence:
        """Return the evidence of the reports taken nearly at their word, where a fit starts."""
        return Evidence(_TRUST[self.sides])

    def one_sided(self) -> bool:
        """Return whether no report favours one of the classes."""
        return bool(np.ptp(self.sides[self.cells]) == 0)

    @abstractmethod
    def start(self, sums: Sums) -> Floats:
        """Return the first state, given the sums of a pass at face value."""

    @abstractmethod
    def evidence(self, state: Floats) -> Evidence:
        """Return the reports' log-probabilities."""

    @abstractmethod
    def improve(self, state: Floats, sums: Sums) -> Floats:
        """Make the M-step."""

    @abstractmethod
    def backwards(self, state: Floats) -> bool:
        """Return whether the reports do worse than chance."""

    def mirrored(self, state: Floats) -> Floats:
        """Return the state with the classes swapped."""
        return state[..., ::-1].copy()

    @abstractmethod
    def supervisor(self, state: Floats) -> Supervisor:
        """Describe a state."""

    @abstractmethod
    def take(self, order: Codes) -> Reports:
        """Return the reports of the rows in `order`."""


class FlippedLabels(Reports):
    """Labels 0, 1 or NaN, each wrong at the same rate. The state counts the wrong and the right."""

    positive = True

    def __init__(self, z: Floats) -> None:
        self._z, self.labelled = z, ~np.isnan(z)
        self.offsets = np.zeros(len(z) + 1, np.int64)
        np.cumsum(self.labelled, out=self.offsets[1:])
        self.cells, self.sides = z[self.labelled].astype(np.int32), np.arange(2, dtype=np.int32)

    def start(self, sums: Sums) -> Floats:
        return np.array([sums.counts[0, 1] + sums.counts[1, 0], sums.counts.trace()]) + FLOOR

    def evidence(self, state: Floats) -> Evidence:
        wrong, right = np.log(state / state.sum())
        return Evidence(np.array([[right, wrong], [wrong, right]]))

    def improve(self, state: Floats, sums: Sums) -> Floats:
        return self.start(sums)

    def backwards(self, state: Floats) -> bool:
        return bool(state[0] > state[1])

    def supervisor(self, state: Floats) -> Supervisor:
        return Flip(state[0] / state.sum())

    def take(self, order: Codes) -> Reports:
        return FlippedLabels(self._z[order])


class CrowdVotes(Reports):
    """Votes from independent workers, each with a confusion matrix. The state is their counts."""

    positive = True

    def __init__(self, votes: GroupedVotes, smoothing: float, rows: Rows | None = None) -> None:
        """`rows` are some of the votes' tasks; by default, all."""
        self.votes, self._smoothing = votes, smoothing
        self._rows = rows = rows or Rows.of(votes)
        empty = Statistics.empty(votes.workers, votes.domain)
        self._counted = empty.on(votes.cells, np.empty(0, np.int32))
        self.offsets, self.cells, self.sides = rows.offsets, rows.cells, votes.cells.label
        self.labelled = rows.offsets[1:] > rows.offsets[:-1]

    def start(self, sums: Sums) -> Floats:
        self._counted = replace(self._counted, pooled=self._counted.cells.by_label(sums.counts))
        self._workers = Confusions(self._counted, self._smoothing)
        return self._workers.start(sums.counts)

    def evidence(self, state: Floats) -> Evidence:
        table, log_prior = self._workers.m_step(state).normalised
        return Evidence(table, log_prior=log_prior)

    def improve(self, state: Floats, sums: Sums) -> Floats:
        return sums.counts[None]

    def backwards(self, state: Floats) -> bool:
        (no_in_0, no_in_1), (yes_in_0, yes_in_1) = self._counted.cells.by_label(state[0])
        return bool(no_in_0 * yes_in_1 < no_in_1 * yes_in_0)

    def counted(self, posterior: Floats) -> Floats:
        """Return the state in which the rows have these probabilities."""
        posterior = posterior if self.weights is None else posterior * self.weights[:, None]
        by_vote = np.repeat(posterior, np.diff(self.offsets), axis=0)
        counts = sum_by(self.cells, len(self.sides), by_vote) + FLOOR
        self._counted = replace(self._counted, pooled=self._counted.cells.by_label(counts))
        return counts[None]

    def statistics(self, state: Floats) -> Statistics:
        """Return what a state says of the crowd."""
        by_class = state.sum(axis=(0, 1)) + FLOOR
        totals = by_class / by_class.sum() * (self.total(self.labelled) or 1)
        return replace(self._counted, by_cause=state, totals=totals)

    def supervisor(self, state: Floats) -> Supervisor:
        return at_mean_rates(self.statistics(state))

    def take(self, order: Codes) -> Reports:
        return CrowdVotes(self.votes, self._smoothing, self._rows.take(order))

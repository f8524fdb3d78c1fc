"""The model that a set of counts implies, and the passes that it makes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from crowdfast._components.consensus import dependence
from crowdfast._components.consensus.dependence import Evidence, Products
from crowdfast._components.consensus.pooling import Pooled
from crowdfast._components.consensus.rules import Silence
from crowdfast._components.consensus.state import Tuned
from crowdfast._components.copying import FreeCopying
from crowdfast._data.cells import Cells, sum_by
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Run, Stopping, maximise
from crowdfast._engine.em import align
from crowdfast._engine.model import (
    FLOOR,
    SMOOTHING,
    AnnotatorModel,
    AnnotatorParameters,
    Parameters,
)
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats

OPTIMISM = 5.0  # what each unit of optimism adds to the temperature


class State(NamedTuple):
    by_cause: Floats
    totals: Floats


class Allowances:
    """Pooled confusions, under the copying model if anyone follows, and the rules' silence."""

    def __init__(self, statistics: Tuned) -> None:
        self.statistics = statistics
        self.annotators: AnnotatorModel[Any]
        if statistics.leaders.max() < 0:
            self.annotators = self.pooled = Pooled(statistics)
            self._own = None
        else:
            self.annotators = copying = FreeCopying(statistics, SMOOTHING, Pooled)
            self.pooled, self._own = cast(Pooled, copying.alone), statistics.cells.unheard[1]

    def note(self, **overall: float) -> None:
        """Change some of the values for the whole crowd, keeping the profiles."""
        self.statistics = replace(self.statistics, overall=self.statistics.overall | overall)
        self.pooled.strength = self.statistics.overall["strength"]

    def converge(
        self, batch: Batch, earlier: Tuned, anchor: float, stopping: Stopping
    ) -> Run[State]:
        """Run EM from these counts, with the profiles fixed.

        The share `anchor` of each task is labelled by its vote shares, in place of its posterior.
        """
        silence = Silence(self.statistics)
        fixed, fixed_totals = earlier.counts, earlier.totals
        if anchor:
            shares, share_totals = self.shares(batch)
            fixed, fixed_totals = fixed + anchor * shares, fixed_totals + anchor * share_totals
        fixing = fixed_totals.any()

        def step(state: State) -> tuple[float, State]:
            by_cause, totals = state
            found = self.annotators.m_step(by_cause)
            table, log_prior = (
                found.log_prob(self.annotators.cells).copy(),
                self.annotators.log_prior(found),
            )
            silent, rules_prior = silence.add_to(table, by_cause, totals)
            prevalence = log_shares(totals)
            prior = prevalence + silent
            padded = passes.padded(table), passes.padded_prior(prior)
            objective, counts, totals = count(batch, *padded)
            if fixing:
                objective = (1 - anchor) * objective + (fixed * table).sum() + fixed_totals @ prior
                counts, totals = (1 - anchor) * counts + fixed, (1 - anchor) * totals + fixed_totals
            objective += log_prior + rules_prior + prevalence.sum()
            return float(objective), State(self.annotators.split(found, counts), totals)

        start = State(self.statistics.by_cause, self.statistics.totals)
        return maximise(step, start, positive=State._fields, size=batch.n_votes, stopping=stopping)

    def shares(self, batch: Batch) -> tuple[Floats, Floats]:
        """Return `batch.shares`, with each vote counting only as far as it is no copy."""
        if self._own is None:
            return batch.shares
        table, prior = passes.one_hot(batch.cells.label, batch.cells.n_classes)
        return count(batch, table * self.own_votes()[:, None], prior, shares=True)[1:]

    def own_votes(self) -> Floats:
        """Return the probability that a vote in each cell, if it is right, is no copy."""
        return self.statistics.cells.right(self._not_copied())

    def survey(self, batch: Batch, earlier: Tuned) -> tuple[Products, float, float]:
        """Return the batch's `Products`, the strength that suits it, and the optimism."""
        cells, counts = batch.cells, np.maximum(self.statistics.counts - earlier.counts, 0)
        residuals = -self.pooled.accuracies().take(cells.worker, 0)
        residuals[np.arange(len(cells)), cells.label] += 1
        # Pooling can misjudge all workers alike, which would pass for correlation.
        weights, given = (
            self.pooled.profiles.weights.take(cells.worker),
            self.statistics.by_cause[0],
        )
        residuals -= np.einsum("c,ck,ck->k", weights, given, residuals) / (weights @ given + FLOOR)
        residuals *= weights[:, None]
        if self._own is not None:
            residuals *= (alone := self._not_copied())
        sums, squares = batch.compact.sum(
            dependence.survey, self._evidence(), dependence.paired(residuals)
        )
        moments = [counts, passes.unpadded(squares, cells.n_classes)]
        if self._own is not None:
            moments = [sum_by(self._own, len(self.pooled.cells), alone * x) for x in moments]
        return Products(*sums), *self.pooled.cross_validate(*moments)

    def score_gold(self, batch: Batch) -> tuple[float, Floats]:
        """Return `dependence.score_gold` for the batch."""
        return batch.compact.sum(dependence.score_gold, self._evidence(), self._least())

    def log_likelihood(self, batch: Batch) -> float:
        """Return the batch's log-likelihood, which is not tempered."""
        return count(batch, *self._evidence()[:2])[0]

    def posterior(self, batch: Batch) -> Any:
        """Return each task's tempered posterior."""
        overall, evidence = self.statistics.overall, self._evidence()
        root = max(0.0, math.sqrt(overall["correlation"]) + overall["gold_shift"])
        settings = evidence, self._least(), root**2
        return batch.tasks.fill(dependence.temper, batch.cells.n_classes, *settings)[0]

    def _least(self) -> float:
        """Return the temperature of a task with one vote."""
        return 1 + OPTIMISM * self.statistics.overall["optimism"]

    def _not_copied(self) -> Floats:
        """Return cells × classes of the probability that a vote was given alone."""
        by_cause = self.statistics.by_cause
        return self.annotators.split(self.annotators.m_step(by_cause), np.ones(by_cause.shape[1:]))[
            0
        ]

    def _evidence(self) -> Evidence:
        statistics, pad = self.statistics, passes.padded_prior
        table, prevalence = (
            self.annotators.log_prob(statistics.by_cause),
            log_shares(statistics.totals),
        )
        silent, _ = Silence(statistics).add_to(table, statistics.by_cause, statistics.totals)
        fallback = log_shares(statistics.pooled.sum(axis=0))
        says = self.pooled.profiles.weights.take(statistics.cells.worker)
        if self._own is not None:
            says *= self.own_votes()
        priors = pad(prevalence + silent), says, pad(fallback), pad(prevalence)
        return Evidence(passes.padded(table), *priors)


def count(
    batch: Batch, table: Floats, prior: Floats, shares: bool = False
) -> tuple[float, Floats, Floats]:
    """Return `passes.count` for a batch, without padding."""
    n_classes = batch.cells.n_classes
    log_likelihood, counts, totals = batch.compact.sum(passes.count, table, prior, shares)
    return log_likelihood, passes.unpadded(counts, n_classes), totals[:n_classes]


def log_shares(totals: Floats) -> Floats:
    """Return the log of each class's share, with one imagined task of each."""
    return np.log((totals + 1) / (totals.sum() + len(totals)))


@dataclass(frozen=True, eq=False)
class Profiled(AnnotatorParameters):
    """Workers whose profiles follow from their counts."""

    tuned: Tuned
    smoothing: float = SMOOTHING

    def among(self, n_workers: int) -> Tuned:
        """Return the counts, with further workers after the known ones."""
        numbered = replace(self.tuned, workers=pd.RangeIndex(len(self.tuned.workers)))
        return numbered.widened(pd.RangeIndex(n_workers), numbered.domain)

    def log_prob(self, cells: Cells) -> Floats:
        tuned = self.among(cells.n_workers)
        both, places, own_places = cells.union(tuned.cells)
        tuned = tuned.on(both, own_places)
        return Allowances(tuned).annotators.log_prob(tuned.by_cause)[places]

    def copy_rates(self, cells: Cells) -> Floats:
        return Allowances(self.tuned).annotators.m_step(self.tuned.by_cause).copy_rates(cells)

    def as_given(self, statistics: Statistics) -> Profiled:
        return Profiled(self.tuned.unheard())


@dataclass(frozen=True, eq=False)
class ConsensusParameters(Parameters):
    """The tempered model."""

    annotators: Profiled

    @classmethod
    def tuned(cls, tuned: Tuned) -> ConsensusParameters:
        return cls(**vars(Parameters.of(Profiled(tuned), tuned)))

    def infer(self, batch: Batch) -> Any:
        batch, tuned = align(batch, self.annotators.among(batch.cells.n_workers))
        return Allowances(tuned).posterior(batch)

"""EM for pooled confusions under an assignment, in rounds.

A round refits the workers' profiles and the assignment, and then runs EM with those fixed.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdfast._components.consensus.assignment import (
    Assigned,
    Assignment,
    Evidence,
    expect,
    find_queues,
)
from crowdfast._components.consensus.merging import Sources
from crowdfast._components.consensus.pooling import Pooled, PooledParameters, Profiles
from crowdfast._components.consensus.rules import Rules, count_unvoted
from crowdfast._components.consensus.voting import WeightedVote, weigh
from crowdfast._data.cells import Cells, sum_by
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence, Iterate, run_em
from crowdfast._engine.model import class_shares
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats

_ROUGHLY = Stopping(n_iter=8, tol=1e-4, rough=True)
_SETTLED = 3  # passes: a first round that needs more is followed by a second
_CARRIED = 20.0  # tasks of earlier batches' class mix that a new batch's prevalence starts from


@dataclass(frozen=True, eq=False)
class Crowd:
    """The two fits to the sources' votes."""

    annotators: PooledParameters
    assignment: Assignment
    prevalence: Floats
    #: Each worker's weight in the weighted vote.
    weights: Floats

    def evidence(self, cells: Cells) -> Evidence:
        """Return the tables for an E-step on the sources' cells."""
        table = self.annotators.log_prob(cells)
        return self.assignment.evidence(cells, table, np.log(self.prevalence))


class Fitting:
    """A fit to one batch under given sources. `earlier` is on the batch's cells."""

    def __init__(
        self,
        batch: Batch,
        earlier: Statistics,
        sources: Sources,
        rules: Rules,
        sample: Fitting | None = None,
    ) -> None:
        self.sources, self.merger = sources, sources.merger(batch.cells)
        self.batch, self.earlier = self.merger.batch(batch), self.merger.statistics(earlier)
        self.cells = self.batch.cells
        self.rules: Rules
        self.vote: WeightedVote
        if sample and not sample.rules.exist:  # a sample can miss the rules that seldom fire
            self.rules, self.vote = sample.rules, sample.vote
        else:
            self.rules = Rules.find(self.batch, self.earlier, rules)
            self.vote = WeightedVote.fit(self.batch, self.earlier, self.rules.labels)
        self._history = None if earlier.is_empty else self.earlier.counts
        self._carried = _CARRIED * earlier.totals / max(_CARRIED, earlier.totals.sum())
        self._n_unvoted = count_unvoted(batch) if self.rules.exist else 0
        self._queued = not self.rules.panel
        #: The batch's own counts, the fits that they give, and how the last round went.
        self.counts, self.totals = self.vote.counts, self.vote.totals
        self.crowd: Crowd
        self.convergence = Convergence(0.0)

    def settle(self, start: Floats | None = None) -> Fitting:
        """Fit roughly, as if sources were independent, from the weighted vote or some counts."""
        if self.rules.panel:
            self.crowd = self._estimate(self.counts, self.totals, None, adapt=False)
            return self
        if start is None:
            found = self.vote.sharpened(self.batch)
        else:
            known = self._estimate(self.merger.counts(start), self.totals, None)
            found = expect(self.batch, known.evidence(self.cells))
        self.counts, self.totals = found.counts, found.totals
        # Workers who were fitted closely to a poor start would keep it, so this pools hard.
        self._round(_ROUGHLY, self._estimate(self.counts, self.totals, None, adapt=False))
        if len(self.convergence.history) > _SETTLED or self._queued:
            self._round(_ROUGHLY)
        return self

    def resume(self, crowd: Crowd) -> Fitting:
        """Take the place of `settle`, given the fits to a sample of these votes."""
        if self.rules.panel:
            return self.settle()
        found = expect(self.batch, crowd.evidence(self.cells))
        self.counts, self.totals, self.crowd = found.counts, found.totals, crowd
        self._queued = crowd.assignment.queues is not None
        return self

    def finish(self, stopping: Stopping) -> None:
        """Make the last round."""
        if self.rules.panel:
            likelihood = expect(self.batch, self.crowd.evidence(self.cells)).log_likelihood
            self.convergence = Convergence(likelihood, (likelihood / self.batch.n_votes,))
        else:
            self._round(stopping)

    def posterior(self, rows: Rows) -> Floats:
        """Return the model's posterior for some merged rows."""
        return self.crowd.evidence(self.cells).posterior(rows, self.cells.n_classes)

    def without(self, rows: Rows) -> Crowd:
        """Return the fits as one M-step gives them without some merged rows, which have gold."""
        assert rows.gold is not None
        n_classes = self.cells.n_classes
        places = rows.votes * np.int64(n_classes) + rows.gold.repeat(np.diff(rows.offsets))
        own = np.bincount(places, minlength=self.counts.size).reshape(self.counts.shape)
        totals = np.maximum(self.totals - np.bincount(rows.gold, minlength=n_classes), 0)
        crowd = self._estimate(np.maximum(self.counts - own, 0), totals, self._queues)
        basis, n_tasks = np.maximum(self.vote.basis - own, 0), self.totals + self.earlier.totals
        return replace(crowd, weights=weigh(self.cells, basis, self.rules.labels, n_tasks.sum()))

    @property
    def _queues(self) -> Floats | None:
        return self.crowd.assignment.queues

    def _estimate(
        self, counts: Floats, totals: Floats, queues: Floats | None, adapt: bool = True
    ) -> Crowd:
        """Fit the profiles and the rules to the batch's counts and the earlier ones."""
        cells, rules = self.cells, self.rules
        counts = counts if self._history is None else counts + self._history
        firing, mix = np.empty((0, cells.n_classes)), totals + self._carried
        if rules.exist:
            n_tasks = self.totals.sum() or 1
            unvoted = self._n_unvoted * (1 + self.earlier.totals.sum() / n_tasks)
            firing = rules.firing(cells, counts, totals + self.earlier.totals, unvoted)
            mix = rules.with_unvoted(mix, self._n_unvoted)
        profiles = Profiles.estimate(cells, counts, rules.labels, adapt)
        assignment = Assignment(rules.labels, firing, queues)
        annotators = PooledParameters(cells, counts, profiles)
        return Crowd(annotators, assignment, class_shares(mix), self.vote.weights)

    def _round(self, stopping: Stopping, first: Crowd | None = None) -> None:
        """Refit the profiles, unless the `first` are given, and the queues. Then run EM."""
        batch, crowd = self.batch, first or self._estimate(self.counts, self.totals, None)
        if self._queued:
            now = first or self.crowd
            queues = find_queues(batch, self.counts, self.totals, partial(now.evidence, self.cells))
            crowd = replace(crowd, assignment=replace(crowd.assignment, queues=queues))
            self._queued = queues is not None
        model = Pooled(self.earlier, crowd.annotators.profiles)
        prior = Assigned(crowd.assignment, self._carried)
        start = Iterate(crowd.annotators.counts[None], self.totals + self._carried, np.empty(0))
        run = run_em(batch, model, prior, self._history, start, stopping)

        last = run.best.following
        annotators = replace(model.m_step(last.by_cause), known=None)
        self.crowd = replace(crowd, annotators=annotators, prevalence=class_shares(last.totals))
        self.counts, self.totals = annotators.counts, np.maximum(last.totals - self._carried, 0)
        if self._history is not None:
            self.counts = np.maximum(self.counts - self._history, 0)
        self.convergence = Convergence.of(run, prior.log_likelihood)


def count_votes(raw: Rows, posterior: Floats) -> Floats:
    """Return the sums by cell and class of a posterior for some rows."""
    weighted = posterior if raw.weights is None else posterior * raw.weights[:, None]
    return sum_by(raw.votes, raw.n_cells, weighted.repeat(np.diff(raw.offsets), axis=0))

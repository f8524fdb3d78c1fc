"""The stages of the default model's fit.

The workers and the sources are settled on a sample. EM then finishes on all the votes, the checks
and any gold set the calibrator, and one more pass writes the probabilities.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdfast._components.consensus import dependence
from crowdfast._components.consensus.assignment import Evidence, expect
from crowdfast._components.consensus.blend import Blend
from crowdfast._components.consensus.correction import Correction
from crowdfast._components.consensus.dependence import Checks, Products
from crowdfast._components.consensus.fairness import GoldCheck
from crowdfast._components.consensus.fitting import Crowd, Fitting, count_votes
from crowdfast._components.consensus.gold_tasks import GoldTasks
from crowdfast._components.consensus.merging import Merger, Sources
from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._components.consensus.rules import Rules
from crowdfast._components.consensus.source_search import Search, Story
from crowdfast._components.consensus.voting import share_counts
from crowdfast._components.copying import FreeCopying, with_leaders
from crowdfast._components.leaders.pairs import sample
from crowdfast._components.sampling import repeats, thinned
from crowdfast._components.trust import Trust, learn_trust
from crowdfast._data.matching import locate
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence, Fit, align
from crowdfast._engine.model import AnnotatorParameters, class_shares, crowd_confusion
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics, reindexed
from crowdfast._utils.arrays import Flags, Floats, Integers

#: The votes that settle the workers: so many for each cell, between a least and a most.
_SETTLING = 50, 200_000, 4_000_000
_PROBE = 60_000  # votes that check the fit
_SEARCH = 2, 5e6, 1e8  # the search's steps for each vote, between a least and a most


@dataclass(frozen=True, eq=False)
class Known:
    """What earlier batches showed beside their counts, on this batch's workers and classes."""

    say: Floats
    rules: Rules
    checks: Checks
    correction: Correction | None = None
    n_fair: int = 0
    rivals: tuple[tuple[int, ...], ...] = ()
    rivalry: float = 0.0
    trust: Trust | None = None

    @classmethod
    def nothing(cls, n_workers: int) -> Known:
        return cls(np.ones(n_workers), Rules(np.full(n_workers, -1, np.int32), False), Checks())

    @classmethod
    def of(cls, last: ConsensusParameters, old: Statistics, new: Statistics) -> Known:
        workers, classes = locate(old.workers, new.workers), locate(old.classes, new.classes)
        labels = np.full(len(new.workers), -1, np.int32)
        labels[workers] = np.where(last.assignment.rules < 0, -1, classes[last.assignment.rules])
        sizes = len(new.workers), len(new.classes)
        return cls(
            reindexed(last.say, old.workers, new.workers, 1.0),
            Rules(labels, last.panel),
            last.checks,
            last.correction and last.correction.widened(workers, classes, *sizes),
            last.gold.n_fair,
            tuple(tuple(workers[[*group]].tolist()) for group in last.rivals),
            last.rivalry,
            last.trust if old.classes.equals(new.classes) else None,
        )


@dataclass(frozen=True, eq=False)
class Job:
    """One batch, and all that its fit is given."""

    batch: Batch
    earlier: Statistics
    known: Known
    stopping: Stopping
    #: Groups of workers that the user says are one source each.
    declared: Sequence[Integers] = ()
    #: All tasks in one block, if their features are another model's class probabilities.
    with_prior: Rows | None = None
    #: The gold tasks that are known to be a random sample, among all that have gold.
    drawn: Flags | None = None
    #: Counts for a first fit to start from.
    warm: Statistics | None = None

    def fit(self) -> Fit:
        batch, earlier = self.batch, self.earlier
        if not earlier.is_empty:
            cells, places, own_places = batch.cells.union((given := earlier.unheard()).cells)
            batch, earlier = batch.recoded(cells, places), given.on(cells, own_places)
            earlier = _offered(earlier, batch)
        else:
            earlier = earlier.on(batch.cells, np.empty(0, np.int32))
        rough = _settling_sample(batch)
        probe = thinned(rough.compact, _PROBE / rough.n_votes, draw=1)
        gold = GoldTasks.of(batch, probe, self.drawn) if batch.has_gold else None

        story = self._story(rough, earlier, gold)
        fitting = story.fitting
        probe, known = fitting.merger.rows(probe), self.known
        if rough.n_votes < batch.n_votes:
            fitting = Fitting(batch, earlier, fitting.sources, known.rules).resume(fitting.crowd)
        fitting.finish(self.stopping)

        statistics, annotators, likelihood = self._counted(batch, fitting)
        checks = known.checks.plus(_checks(fitting, probe, likelihood))
        parameters = self._calibrated(fitting, statistics, annotators, checks, story, gold)
        parameters, posterior = _with_prevalence(parameters, batch)
        parameters, posterior = self._with_prior(parameters, posterior, gold)
        history = fitting.convergence.history or (likelihood / batch.n_votes,)
        convergence = Convergence(likelihood, history, fitting.convergence.converged)
        return Fit(statistics, parameters, posterior, convergence)

    def _with_prior(
        self, parameters: ConsensusParameters, posterior: Any, gold: GoldTasks | None
    ) -> tuple[ConsensusParameters, Any]:
        """Learn how far to trust another model's probabilities, and add them to the evidence."""
        if (rows := self.with_prior) is None:
            return replace(parameters, trust=self.known.trust), posterior
        prior, n_votes, held_out = rows.features, np.diff(rows.offsets), parameters.held_out
        if rows.gold is None or held_out is None or not gold:
            trust = learn_trust(posterior, prior, n_votes)
        else:
            taught, known = posterior.copy(), rows.gold >= 0
            if gold.fair:
                taught[known] = held_out
            trust = learn_trust(taught, prior, n_votes, rows.gold if gold.fair else None)
            held_out = trust.apply(held_out, prior[known], n_votes[known])
        posterior = trust.apply(posterior, prior, n_votes)
        return replace(parameters, trust=trust, held_out=held_out), posterior

    def _story(self, rough: Batch, earlier: Statistics, gold: GoldTasks | None) -> Story:
        """Settle the workers, and find the sources."""
        known, cells = self.known, rough.cells
        sources = Sources.of(self.earlier.leaders, known.say)
        if self.declared:
            sources = sources.joining(self.declared, cells.by_worker(rough.shares[0].sum(axis=1)))
        start = None
        if gold and gold.against_the_crowd(cells):  # EM would stay with the crowd
            start = share_counts(rough, np.zeros(len(cells)))[0]
        elif self.warm:
            given = self.warm.unheard()
            _, counts, places = given.cells.widen(cells, given.counts)
            start = counts[places]

        def refit(sources: Sources) -> Fitting:
            return Fitting(rough, earlier, sources, known.rules).settle(start)

        first = refit(sources)
        story = Story(first)
        if rough.overlap and sources.merges:
            steps = min(max(_SEARCH[0] * self.batch.n_votes, _SEARCH[1]), _SEARCH[2])
            rows = sample(rough.compact, cells.n_classes, steps, draw=2)
            story = Search(first, rows, refit, gold and gold.fair).run()
        if story.rivalry or (story.fitting.sources.leaders != self.earlier.leaders).any():
            return story
        return replace(story, rivals=known.rivals, rivalry=known.rivalry)

    def _counted(
        self, batch: Batch, fitting: Fitting
    ) -> tuple[Statistics, AnnotatorParameters, float]:
        """Return each worker's own counts, their parameters, and the batch's log-likelihood."""
        leaders, evidence = fitting.sources.leaders, fitting.crowd.evidence(fitting.cells)
        found = expect(fitting.batch, evidence)
        batch, earlier = align(self.batch, with_leaders(self.earlier, leaders))
        annotators: AnnotatorParameters = fitting.crowd.annotators
        if leaders.max() < 0:
            earlier = fitting.earlier
        if leaders.max() < 0 and found.counts.sum() > batch.n_votes - 0.5:
            counts = found.counts
        else:
            merger = fitting.sources.merger(batch.cells)
            evidence = fitting.crowd.evidence(merger.cells)
            counts = batch.compact.sum(_count_each, merger, evidence)
        by_cause = (counts + earlier.counts)[None]
        pooled = earlier.pooled + batch.cells.by_label(counts)
        totals = earlier.totals + found.totals
        statistics = replace(earlier, by_cause=by_cause, totals=totals, pooled=pooled)
        if leaders.max() >= 0:
            model = FreeCopying(statistics)
            statistics = replace(statistics, by_cause=model.start(by_cause[0]))
            annotators = model.m_step(statistics.by_cause)
        return statistics, annotators, found.log_likelihood

    def _calibrated(
        self,
        fitting: Fitting,
        statistics: Statistics,
        annotators: AnnotatorParameters,
        checks: Checks,
        story: Story,
        gold: GoldTasks | None,
    ) -> ConsensusParameters:
        parameters = uncorrected(
            statistics,
            annotators,
            fitting.sources,
            fitting.crowd,
            fitting.rules,
            checks,
            story.rivalry,
        )
        correction, check = self.known.correction, GoldCheck(self.known.n_fair)
        if gold:
            check = GoldCheck(check.n_fair + len(gold.fair or ()), gold.problem)
        # Gold that was a fair sample is the strong evidence that overruling a vote needs.
        blend = replace(
            parameters.blend, overrule=1 + (parameters.blend.overrule - 1) / (1 + check.n_fair / 10)
        )
        held_out = None
        if gold:
            plain = replace(blend, overrule=1.0)
            correction, held_out = gold.calibrate(fitting, plain, correction, parameters.unvoted)
        return replace(
            parameters,
            blend=blend,
            correction=correction,
            gold=check,
            rivals=story.rivals,
            held_out=held_out,
        )


def uncorrected(
    statistics: Statistics,
    annotators: AnnotatorParameters,
    sources: Sources,
    fits: Crowd,
    rules: Rules,
    checks: Checks,
    rivalry: float = 0.0,
) -> ConsensusParameters:
    """Return the parameters of some fits, before any gold corrects them."""
    pooled = fits.annotators
    shares = class_shares(pooled.cells.by_label(pooled.counts @ np.ones(len(fits.prevalence))))
    blend = Blend.of(checks, shares, rules.panel, rivalry, anonymous=not sources.merges)
    # Rules' silences repeat one another, so all of them together count for half.
    unvoted = fits.prevalence * np.exp((silence := fits.assignment.silence) / 2 - silence.max() / 2)
    return ConsensusParameters(
        annotators,
        fits.prevalence,
        sources.leaders,
        crowd_confusion(statistics.cells.by_label(statistics.counts)),
        say=sources.say,
        merges=sources.merges,
        voices=None if annotators is pooled else pooled,
        assignment=fits.assignment,
        model_prevalence=fits.prevalence,
        weights=fits.weights,
        panel=rules.panel,
        blend=blend,
        correction=None,
        unvoted=class_shares(unvoted, smoothed=False),
        checks=checks,
        gold=GoldCheck(),
        rivals=(),
        rivalry=rivalry,
        trust=None,
    )


def _with_prevalence(
    parameters: ConsensusParameters, batch: Batch
) -> tuple[ConsensusParameters, Any]:
    """Return the posterior, with its mean as the prevalence and as an unvoted task's."""
    posterior, (totals, n_blank) = parameters.fill(batch)
    if parameters.labels_unvoted:
        return replace(parameters, prevalence=class_shares(totals)), posterior
    prevalence = class_shares(np.maximum(totals - n_blank * parameters.unvoted, 0))
    parameters = replace(parameters, prevalence=prevalence, unvoted=prevalence)
    return parameters, parameters.infer(batch) if n_blank else posterior


def _offered(earlier: Statistics, batch: Batch) -> Statistics:
    """Give labels that are new in a batch their share of each worker's earlier errors.

    Nobody could give such a label before, which is no sign that they never confuse it.
    """
    cells, counts = earlier.cells, earlier.counts
    shares = class_shares(cells.by_label(batch.shares[0].sum(axis=1)))
    shares *= cells.by_label(counts.sum(axis=1)) == 0
    if not shares.any():
        return earlier
    errors = counts.copy()
    errors.put(cells.right_places, 0)
    taken = shares.take(cells.label)[:, None] / (1 - class_shares(batch.shares[1]))
    kept = 1 / np.maximum(1, cells.by_worker(taken)).take(cells.worker, 0)
    taken *= kept
    moved = taken * cells.by_worker(errors).take(cells.worker, 0)
    moved -= errors * cells.by_worker(taken).take(cells.worker, 0)
    return replace(earlier, by_cause=np.maximum(counts + moved, 0)[None])


def _settling_sample(batch: Batch) -> Batch:
    """Return enough of the votes to show what each worker is like, in this process."""
    each, least, most = _SETTLING
    share = min(max(each * len(batch.cells), least), most) / batch.n_votes
    share = 1 if share > 1 / 2 else share
    rows = thinned(batch.compact, share)
    n_votes = batch.n_votes if share == 1 else max(1, int(np.diff(rows.offsets) @ repeats(rows)))
    blocks = ThreadBackend.split(rows, batch.cells.n_classes)
    rough = Batch(batch.cells, batch.tasks, n_votes, batch.overlap, batch.has_gold)
    rough.compact = blocks
    return rough


def _checks(fitting: Fitting, probe: Rows, likelihood: float) -> Checks:
    cells, votes = fitting.cells, fitting.crowd.annotators.counts @ np.ones(fitting.cells.n_classes)
    weights, posterior = (1 + fitting.crowd.weights) / 2, fitting.posterior(probe)
    disputes = dependence.count_disputes(probe, posterior, cells, weights)
    errors = dependence.shared_errors(probe, posterior, fitting.crowd.annotators)
    # Rules with different labels never agree, however good they are.
    kappas = (Products(),) * 2 if fitting.rules.panel else dependence.agreement(probe, cells, votes)
    explained = dependence.explained(cells, fitting.counts, likelihood)
    return Checks(errors, kappas[0], kappas[1], float(repeats(probe).sum()), disputes, explained)


def _count_each(rows: Rows, merger: Merger, evidence: Evidence) -> Floats:
    return count_votes(rows, evidence.posterior(merger.rows(rows), merger.cells.n_classes))

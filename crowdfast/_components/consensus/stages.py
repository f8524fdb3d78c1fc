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
from crowdfast._components.consensus.correction import Correction
from crowdfast._components.consensus.counting import by_worker, with_new_labels
from crowdfast._components.consensus.dependence import Checks, Products
from crowdfast._components.consensus.fairness import GoldCheck
from crowdfast._components.consensus.fitting import Fitting
from crowdfast._components.consensus.gold_tasks import GoldTasks
from crowdfast._components.consensus.merging import Sources
from crowdfast._components.consensus.parameters import ConsensusParameters, uncorrected
from crowdfast._components.consensus.rules import Rules
from crowdfast._components.consensus.source_search import Search, Story
from crowdfast._components.consensus.voting import share_counts
from crowdfast._components.leaders.pairs import sample
from crowdfast._components.sampling import repeats, thinned
from crowdfast._components.trust import Trust, learn_trust
from crowdfast._data.matching import locate
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Fit
from crowdfast._engine.model import AnnotatorParameters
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
            earlier = with_new_labels(earlier, batch)
        else:
            earlier = earlier.on(batch.cells, np.empty(0, np.int32))
        rough = _settling_sample(batch)
        probe = thinned(rough.compact, _PROBE / rough.n_votes, draw=1)
        gold = GoldTasks.of(batch, probe, self.drawn) if batch.has_gold else None

        story = self._story(rough, earlier, gold)
        fitting = story.fitting
        probe, known = fitting.merger.rows(probe), self.known
        if rough.n_votes < batch.n_votes:
            whole = Fitting(batch, earlier, fitting.sources, known.rules, sample=fitting)
            fitting = whole.resume(fitting.crowd)
        fitting.finish(self.stopping)

        statistics, annotators = by_worker(self.batch, self.earlier, fitting)
        checks = known.checks.plus(_checks(fitting, probe))
        parameters = self._calibrated(fitting, statistics, annotators, checks, story, gold, probe)
        parameters, posterior = parameters.with_prevalence(batch)
        parameters, posterior = self._with_prior(parameters, posterior, gold)
        return Fit(statistics, parameters, posterior, fitting.convergence)

    def _with_prior(
        self, parameters: ConsensusParameters, posterior: Any, gold: GoldTasks | None
    ) -> tuple[ConsensusParameters, Any]:
        """Learn how far to trust another model's probabilities, and add them to the evidence."""
        if (rows := self.with_prior) is None:
            return replace(parameters, trust=self.known.trust), posterior
        prior, n_votes, held_out = rows.features, np.diff(rows.offsets), parameters.held_out
        independence = parameters.checks.independence
        if rows.gold is None or held_out is None or not gold:
            trust = learn_trust(posterior, prior, n_votes, None, independence)
        else:
            taught, known = posterior.copy(), rows.gold >= 0
            if gold.fair:
                taught[known] = held_out
            fair = rows.gold if gold.fair else None
            trust = learn_trust(taught, prior, n_votes, fair, independence)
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
            story = Search(first, rows, refit, gold.fair if gold else None).run()
        if story.rivalry or (story.fitting.sources.leaders != self.earlier.leaders).any():
            return story
        return replace(story, rivals=known.rivals, rivalry=known.rivalry)

    def _calibrated(
        self,
        fitting: Fitting,
        statistics: Statistics,
        annotators: AnnotatorParameters,
        checks: Checks,
        story: Story,
        gold: GoldTasks | None,
        probe: Rows,
    ) -> ConsensusParameters:
        correction, check = self.known.correction, GoldCheck(self.known.n_fair)
        if gold:
            check = GoldCheck(check.n_fair + len(gold.fair or ()), gold.problem)
        fits = fitting.sources, fitting.crowd, fitting.rules
        parameters = uncorrected(statistics, annotators, *fits, checks, story.rivalry, check)
        parameters = replace(parameters, blend=parameters.restrained(fitting.cells, probe))
        held_out = None
        if gold:
            plain = replace(parameters.blend, overrule=1.0)
            lost = checks.is_blind and not fitting.rules.panel
            correction, held_out = gold.calibrate(
                fitting, plain, correction, parameters.unvoted, lost
            )
        return replace(parameters, correction=correction, rivals=story.rivals, held_out=held_out)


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


def _checks(fitting: Fitting, probe: Rows) -> Checks:
    cells, annotators, posterior = fitting.cells, fitting.crowd.annotators, fitting.posterior(probe)
    explained = dependence.explained(cells, fitting.counts, fitting.convergence.log_likelihood)
    kappas = Products(), Products()
    if explained <= 0 and not fitting.rules.panel:  # rules with different labels never agree
        kappas = dependence.agreement(probe, cells, annotators.counts.sum(axis=1))
    return Checks(
        dependence.shared_errors(probe, posterior, annotators),
        *kappas,
        float(repeats(probe).sum()),
        dependence.count_disputes(probe, posterior, cells, (1 + fitting.crowd.weights) / 2),
        explained,
    )

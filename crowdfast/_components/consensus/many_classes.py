"""The default model where a table of every worker's confusions would far outgrow the votes.

What does not depend on the classes comes from the usual fit, made on labels that are folded into
a few groups: the sources, how far errors are shared, and whether gold is fair. Each source then has
one skill, and `entries.py` calibrates.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.class_priors import Prevalence
from crowdfast._components.coins import CoinParameters, Coins
from crowdfast._components.consensus.dependence import Checks
from crowdfast._components.consensus.entries import MOST_PLAUSIBLE, EntryBlend, measure_coincidence
from crowdfast._components.consensus.fairness import GoldCheck
from crowdfast._components.consensus.gold_tasks import GoldTasks
from crowdfast._components.consensus.merging import Merger, Sources
from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._components.consensus.stages import Job, Known
from crowdfast._components.copying import mean_rates
from crowdfast._components.sampling import gold_rows, joined, thinned
from crowdfast._data.cells import Cells
from crowdfast._data.domain import Domain
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Fit, align, train
from crowdfast._engine.model import Parameters, class_shares, crowd_table
from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_rows import SparseRows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Floats

_GROUPS = 4
_FOLDED_VOTES = 400_000  # the most that the folded fit looks at
_PROBE = 100_000  # votes that show how wrong ones coincide
_ROUGHLY = Stopping(n_iter=6, tol=1e-3, accelerate=False, rough=True)  # skills settle at once
_CLASS_PSEUDO_COUNT = 5.0  # a class is not favoured or shunned on the word of a few tasks


@dataclass(frozen=True, eq=False)
class CopyingCoins(CoinParameters):
    """Each worker's accuracy, and how often they copy their leader."""

    rates: Floats

    def copy_rates(self, cells: Cells) -> Floats:
        return np.append(self.rates, 0.0)[cells.hearer]


@dataclass(frozen=True, eq=False)
class ManyClassParameters(Parameters):
    """The other names are those of `ConsensusParameters`."""

    say: Floats
    merges: bool
    #: For each worker, and last for one who was never met: their source's log-odds of being right,
    #: and its weight in the vote.
    by_worker: Floats
    blend: EntryBlend
    checks: Checks
    gold: GoldCheck
    rivals: tuple[tuple[int, ...], ...]
    held_out = trust = None

    @property
    def sources(self) -> Sources:
        return Sources(self.leaders, self.say, self.merges)

    def infer(self, batch: Batch) -> Any:
        return batch.tasks.collect(_infer, *self.tables(batch.cells))[0]

    def tables(self, cells: Cells) -> tuple[Merger, EntryBlend, Floats]:
        """Return what a pass over these cells needs."""
        by_worker = self.by_worker.take(np.arange(cells.n_workers), axis=0, mode="clip")
        return self.sources.merger(cells), self.blend, by_worker


def fit_many_classes(job: Job, last: ManyClassParameters | ConsensusParameters | None) -> Fit:
    """Fit to a batch on collapsed cells. `last` is the fit that it continues, if any."""
    folded, gold = _folded_fit(job)
    found = folded.parameters
    assert isinstance(found, ConsensusParameters)
    batch, earlier = align(job.batch, replace(job.earlier, leaders=found.leaders))
    merger = found.sources.merger(batch.cells)
    merger = replace(merger, cells=merger.cells.in_form(collapsed=True))
    merged, history = merger.batch(batch), merger.statistics(earlier)
    merged.tasks = merged.compact  # the posterior of this fit is not used
    nobody = np.full_like(found.leaders, -1)
    prior = Prevalence(earlier.totals, smoothed=True)
    coins = train(merged, replace(history, leaders=nobody), Coins, prior, _ROUGHLY)

    by_worker, blend = _by_worker(coins, found), _blend(found, coins, merged)
    if isinstance(last, ManyClassParameters):
        blend = replace(blend, shifts=last.blend.shifts, information=last.blend.information)
    check = GoldCheck(job.known.n_fair, gold.problem if gold else "")
    if gold and (fair := gold.fair) is not None:
        rows = merger.rows(gold_rows(batch.tasks).take(gold.chosen))
        blend = blend.updated(rows, merger.cells, by_worker[:-1])
        check = replace(check, n_fair=check.n_fair + len(fair))

    tables = merger, blend, by_worker[:-1]
    posterior, (counts, totals) = batch.tasks.collect(_count, batch.cells.label, *tables)
    by_cause, totals = (earlier.counts + counts)[None], earlier.totals + totals
    statistics = replace(earlier, by_cause=by_cause, totals=totals, pooled=coins.statistics.pooled)
    own = Coins(statistics).m_step(by_cause)
    rates = np.nan_to_num(mean_rates(folded.statistics, found.annotators))
    parameters = ManyClassParameters(
        CopyingCoins(own.skill, own.smoothing, rates),
        blend.base,
        found.leaders,
        crowd_table(statistics.cells, statistics.counts),
        say=found.say,
        merges=found.merges,
        by_worker=by_worker,
        blend=blend,
        checks=found.checks,
        gold=check,
        rivals=found.rivals,
    )
    convergence = replace(coins.convergence, converged=folded.convergence.converged)
    return Fit(statistics, parameters, posterior, convergence)


def _folded_fit(job: Job) -> tuple[Fit, GoldTasks | None]:
    """Make the usual fit on a sample of the tasks, with the classes dealt into groups."""
    batch, cells, workers = job.batch, job.batch.cells, job.earlier.workers
    group = _dealt(batch.shares[1])
    rows = thinned(batch.tasks, _FOLDED_VOTES / batch.n_votes, draw=2)
    gold = None
    if batch.has_gold:  # all of it goes first, and the sample's own is left out
        known = gold_rows(batch.tasks)
        others = np.arange(len(rows)) if rows.gold is None else np.flatnonzero(rows.gold < 0)
        rows = joined([known, rows.take(others.astype(np.int32))])
        rows = replace(rows, gold=np.append(group, np.int32(-1))[rows.gold])
    triples = cells.worker[rows.votes], cells.heard[rows.votes], group[cells.label[rows.votes]]
    few, codes = Cells.distinct(cells.n_workers, _GROUPS, *triples)
    blocks = ThreadBackend.split(rows.with_votes(codes, len(few)), _GROUPS)
    small = Batch(few, blocks, len(codes), batch.overlap, batch.has_gold)
    if batch.has_gold:
        gold = GoldTasks.of(small, thinned(small.compact, 1), job.drawn)
    empty = Statistics.empty(workers, Domain(pd.RangeIndex(_GROUPS)))
    empty = replace(empty, leaders=job.earlier.leaders)
    known_before = replace(Known.nothing(len(workers)), say=job.known.say, checks=job.known.checks)
    return replace(job, batch=small, earlier=empty, known=known_before, warm=None).fit(), gold


def _dealt(totals: Floats) -> Codes:
    """Deal the classes into groups, commonest first, so that the groups are about even."""
    group = np.empty(len(totals), np.int32)
    group[np.argsort(-totals.round(6), kind="stable")] = np.arange(len(totals)) % _GROUPS
    return group


def _by_worker(coins: Fit, found: ConsensusParameters) -> Floats:
    assert isinstance(annotators := coins.parameters.annotators, CoinParameters)
    cells, counts = coins.statistics.cells, coins.statistics.counts
    skill = np.append(annotators.skill, coins.statistics.crowd_accuracy)
    usual = np.average(skill[:-1] ** 2, weights=cells.by_worker(counts).sum(axis=1) + 1e-9)
    weights = np.append(found.weights, 1) if found.panel else skill**2 / usual
    return np.column_stack([np.log(skill / (1 - skill)), (1 + weights) / 2])


def _blend(found: ConsensusParameters, coins: Fit, merged: Batch) -> EntryBlend:
    blend, statistics = found.blend, coins.statistics
    wrong = statistics.cells.by_label(statistics.counts[:, 1])
    tasks, strays = (
        class_shares(each + _CLASS_PSEUDO_COUNT * each.sum() / statistics.totals.sum())
        for each in (statistics.totals, wrong)
    )
    measured = measure_coincidence(thinned(merged.compact, _PROBE / merged.n_votes), merged.cells)
    # Real crowds are tempted by the same wrong labels, so start from that.
    assumed = strays @ strays + (1 - blend.sure_weight) / (MOST_PLAUSIBLE - 1)
    moved = blend.model_weight * found.panel  # rules that agree need not be right
    even = np.full(len(tasks), 1 / len(tasks))
    return EntryBlend(
        blend.correlation,
        blend.doubt,
        blend.model_weight - moved,
        blend.vote_weight + moved,
        blend.sure_weight,
        float(blend.floor.sum()),
        float(blend.pseudo_votes.sum()),
        min(1.0, max(measured, float(assumed))),
        np.log(tasks / strays),
        even if found.checks.at_chance else class_shares(statistics.totals),
        np.zeros(3),
        np.zeros((3, 3)),
    )


def _infer(
    rows: Rows, merger: Merger, blend: EntryBlend, by_worker: Floats
) -> tuple[SparseRows, float]:
    return blend.posterior(merger.rows(rows), merger.cells, by_worker), 0.0


def _count(rows: Rows, labels: Codes, *tables: Any) -> tuple[SparseRows, tuple[Floats, Floats]]:
    """Return the posterior, with each worker's own votes counted against it."""
    posterior, _ = _infer(rows, *tables)
    right = posterior.look_up(rows.offsets - rows.offsets[0], labels[rows.votes])
    sums = [np.bincount(rows.votes, each, rows.n_cells) for each in (right, 1 - right)]
    voted = np.diff(posterior.starts) > 0
    return posterior, (
        np.maximum(np.column_stack(sums), 0),
        posterior.totals(voted.astype(np.int32) - 1, 1)[0],
    )

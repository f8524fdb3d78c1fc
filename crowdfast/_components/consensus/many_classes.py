"""The default model where a table of every worker's confusions would far outgrow the votes.

What does not depend on the classes comes from the usual fit, made on labels that are folded into
a few groups: the sources, how far errors are shared, and whether gold is fair. Each source then has
one skill, and `entries.py` calibrates.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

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
from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.domain import Domain
from crowdfast._engine import sparse_passes
from crowdfast._engine.backend import Backend, ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Fit, train
from crowdfast._engine.model import Parameters, class_shares, crowd_table
from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_rows import SparseRows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Floats, Integers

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
        by_worker = self.by_worker.take(np.arange(batch.cells.n_workers), axis=0, mode="clip")
        merger = self.sources.merger(batch.cells)
        return batch.tasks.collect(_infer, merger, self.blend, by_worker)[0]


def fit_many_classes(job: Job, last: ManyClassParameters | ConsensusParameters | None) -> Fit:
    """Fit to a batch on collapsed cells. `last` is the fit that it continues, if any."""
    folded, gold = _folded_fit(job)
    found = folded.parameters
    assert isinstance(found, ConsensusParameters)
    batch, earlier = job.batch.following(found.leaders), replace(job.earlier, leaders=found.leaders)
    merger = found.sources.merger(batch.cells)
    tasks = batch.tasks.map(_with_ballots, merger)
    coins, pooled = _fit_coins(batch, tasks, earlier, found.sources)

    probe = _ballots(thinned(batch.tasks, _PROBE / batch.n_votes), merger)
    by_worker, blend = _by_worker(coins, found), _blend(found, coins, pooled, probe)
    if isinstance(last, ManyClassParameters):
        blend = replace(blend, shifts=last.blend.shifts, information=last.blend.information)
    check = GoldCheck(job.known.n_fair, gold.problem if gold else "")
    if gold and (fair := gold.fair) is not None:
        rows = _ballots(gold_rows(batch.tasks).take(gold.chosen), merger)
        blend = blend.updated(rows, by_worker[:-1])
        check = replace(check, n_fair=check.n_fair + len(fair))

    del merger  # it has a number a cell, and the next pass needs the most memory
    posterior, (counts, totals) = tasks.collect(_count, batch.cells.label, blend, by_worker[:-1])
    cells = batch.cells
    if len(earlier.cells):
        cells, counts, places = cells.widen(earlier.cells, counts)
        counts[places] += earlier.counts
    by_cause, totals = counts[None], earlier.totals + totals
    statistics = replace(
        earlier, cells=cells, by_cause=by_cause, totals=totals, pooled=pooled + earlier.pooled
    )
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
    rows = thinned(batch.tasks, _FOLDED_VOTES / batch.n_votes, draw=2)
    group = _dealt(np.bincount(cells.label.take(rows.votes), minlength=cells.n_classes))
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


def _dealt(totals: Integers) -> Codes:
    """Deal the classes into groups, commonest first, so that the groups are about even."""
    group = np.empty(len(totals), np.int32)
    group[np.argsort(-totals, kind="stable")] = np.arange(len(totals)) % _GROUPS
    return group


def _ballots(rows: Rows, merger: Merger) -> Rows:
    """Return one vote from each source, with its source as the cell and its label as the value.

    Tables by source stay in the cache, where tables by source and label would not.
    """
    rows, cells = merger.rows(rows), merger.cells
    ballots = rows.with_votes(cells.worker.take(rows.votes), cells.n_workers)
    return replace(ballots, values=cells.label.take(rows.votes).astype(np.float64), features=None)


def _with_ballots(rows: Rows, merger: Merger) -> Rows:
    return replace(rows, features=_ballots(rows, merger))


def _checkable(rows: Rows) -> Rows:
    """Return the ballots that say something of skill: those that gold or another vote can check."""
    ballots: Rows = rows.features
    lengths = np.diff(ballots.offsets)
    if ballots.gold is not None:
        lengths += ballots.gold >= 0
    if lengths.min(initial=2) > 1:
        return ballots
    return ballots.take(np.flatnonzero(lengths > 1).astype(np.int32))


def _fit_coins(
    batch: Batch, tasks: Backend[Rows], earlier: Statistics, sources: Sources
) -> tuple[Fit, Floats]:
    """Fit a skill to each source. Return labels × 2 of the right and wrong votes too."""
    n_workers, n_classes = batch.cells.n_workers, batch.cells.n_classes
    nobody, each = np.full(n_workers, -1, np.int32), np.arange(n_workers, dtype=np.int32)
    cells = Cells(n_workers, n_classes, each, nobody, np.zeros_like(each), True)
    history = sum_by(sources.roots, n_workers, earlier.cells.by_worker(earlier.counts))
    earlier = replace(earlier, cells=cells, by_cause=history[None], leaders=nobody)
    checked = Batch(cells, tasks.map(_checkable), batch.n_votes, batch.overlap, batch.has_gold)
    checked.compact = checked.tasks
    coins = train(checked, earlier, Coins, Prevalence(earlier.totals, smoothed=True), _ROUGHLY)
    table, prevalence = coins.parameters.annotators.log_prob(cells), coins.parameters.prevalence
    return replace(coins, posterior=None), checked.tasks.sum(_by_label, table, prevalence)


def _by_label(ballots: Rows, table: Floats, prevalence: Floats) -> Floats:
    assert ballots.values is not None
    posterior, _ = sparse_passes.infer(ballots, np.zeros(len(table), np.int32), table, prevalence)
    labels = ballots.values.astype(np.int32)
    return _right_and_wrong(posterior, ballots, labels, labels, len(prevalence))


def _right_and_wrong(
    posterior: SparseRows, rows: Rows, labels: Codes, groups: Codes, n_groups: int
) -> Floats:
    """Add up by group each vote's chance of being right, and of being wrong."""
    chances = np.empty((len(labels), 2))
    chances[:, 0] = posterior.look_up(rows.offsets - rows.offsets[0], labels)
    np.subtract(1, np.minimum(chances[:, 0], 1, out=chances[:, 0]), out=chances[:, 1])
    return sum_by(groups, n_groups, chances)


def _by_worker(coins: Fit, found: ConsensusParameters) -> Floats:
    annotators = cast(CoinParameters, coins.parameters.annotators)
    cells, counts = coins.statistics.cells, coins.statistics.counts
    skill = np.append(annotators.skill, coins.statistics.crowd_accuracy)
    usual = np.average(skill[:-1] ** 2, weights=cells.by_worker(counts).sum(axis=1) + 1e-9)
    weights = np.append(found.weights, 1) if found.panel else skill**2 / usual
    return np.column_stack([np.log(skill / (1 - skill)), (1 + weights) / 2])


def _blend(found: ConsensusParameters, coins: Fit, pooled: Floats, probe: Rows) -> EntryBlend:
    blend, statistics = found.blend, coins.statistics
    tasks, strays = (
        class_shares(each + _CLASS_PSEUDO_COUNT * (each.sum() + 1) / (statistics.totals.sum() + 1))
        for each in (statistics.totals, pooled[:, 1])
    )
    measured = measure_coincidence(probe, len(tasks))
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
    return blend.posterior(_ballots(rows, merger), by_worker), 0.0


def _count(
    rows: Rows, labels: Codes, blend: EntryBlend, by_worker: Floats
) -> tuple[SparseRows, tuple[Floats, Floats]]:
    """Return the posterior, with each worker's own votes counted against it."""
    posterior = blend.posterior(rows.features, by_worker)
    counts = _right_and_wrong(posterior, rows, labels.take(rows.votes), rows.votes, rows.n_cells)
    voted = np.diff(posterior.starts) > 0
    return posterior, (counts, posterior.totals(voted.astype(np.int32) - 1, 1)[0])

"""The annotator model for sets: a worker leaves an option blank with probability exp(−rate).

There is one rate for an option that is absent (false alarms) and one for an option that is present.
Each is the crowd's, times a factor for the worker and one for the option. Where the options are few
it has a third factor, for the pair. Factors have gamma priors, so the M-step is in closed form.

An option that nobody ticked on a task counts as absent there, which keeps a pass to the ticks.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.backend import Backend
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence
from crowdfast._engine.keeping import maximise_keeping, until_precise
from crowdfast._engine.rows import Rows, sampled
from crowdfast._kernels import _ticks
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats

ABSENT, PRESENT = 0, 1
FACTOR_TICKS, _PAIR_TICKS = 2.0, 5.0  # pseudo-counts that hold factors near 1
_CROWD_TICKS = 5.0  # and the crowd's rates near their start
_TASKS = 0.5  # pseudo-count of tasks with each option, and without
#: Pairs get factors up to this many options, and while they are few or have a vote each.
_PAIRED_OPTIONS, _FEW_PAIRS = 64, 1 << 14
_ROUGH_PASSES = 8
_SAMPLE_VOTES, _SAMPLE_VOTES_EACH = 200_000, 100  # in all, and for each worker and option


class Factors(NamedTuple):
    """The last axis of each but `prevalence` is ABSENT, PRESENT. `pair` may have no options."""

    crowd: Floats
    worker: Floats
    option: Floats
    pair: Floats
    #: The odds of each option.
    prevalence: Floats


@dataclass(frozen=True)
class TickRates:
    """Fitted factors, and how many ticks stand behind each beyond its pseudo-count."""

    factors: Factors
    evidence: Factors

    def taken(self, workers: Codes, options: Codes) -> TickRates:
        """Return these workers and options, where -1 is one not yet seen."""

        def take(old: Factors, unseen: float, odds: float) -> Factors:
            def pick(values: Floats, places: Codes, axis: int = 0, fill: float = unseen) -> Floats:
                widths = [(0, int(at == axis)) for at in range(values.ndim)]
                return np.pad(values, widths, constant_values=fill).take(places, axis)

            pair = pick(old.pair, workers)
            if pair.shape[1]:
                pair = pick(pair, options, 1)
            prevalence = pick(old.prevalence, options, fill=odds)
            return Factors(
                old.crowd, pick(old.worker, workers), pick(old.option, options), pair, prevalence
            )

        rarest = float(self.factors.prevalence.min())
        return TickRates(take(self.factors, 1, rarest), take(self.evidence, 0, 0))


@dataclass(frozen=True)
class TickTable:
    """What the kernel reads; see `Model` and `weigh_ticks` there."""

    cell_worker: Codes
    cell_option: Codes
    tick: Floats
    if_absent: Floats
    events: Floats
    prior: Floats
    workers: Floats
    options: Floats
    blank: Floats | None


def tick_table(factors: Factors, cells: Cells) -> TickTable:
    """Return the table for these cells, whose last label is the marker of an answer."""
    workers, blank = factors.crowd * factors.worker, None
    terms = np.empty(len(cells)), np.empty(len(cells)), np.empty((len(cells), 2))

    def weigh(at: slice) -> None:
        rates = workers, factors.option, factors.pair
        best(_ticks).weigh_ticks(cells.worker[at], cells.label[at], *rates, *(t[at] for t in terms))

    threads.over(weigh, len(cells), 6)
    if n_options := factors.pair.shape[1]:
        absent, present = (
            np.outer(workers[:, side], factors.option[:, side]) * factors.pair[..., side]
            for side in (ABSENT, PRESENT)
        )
        blank = passes.aligned(len(workers), n_options + -n_options % 8)
        blank[:, :n_options], blank[:, n_options:] = absent - present, 0
    prior = np.log(factors.prevalence)
    return TickTable(cells.worker, cells.label, *terms, prior, workers, factors.option, blank)


def fit_rates(
    tasks: Backend[Rows],
    cells: Cells,
    counts: Floats,
    n_tasks: int,
    stopping: Stopping | None,
    earlier: TickRates | None,
) -> tuple[TickRates, Convergence]:
    """Fit by EM, given what `earlier` batches showed. Without a stopping rule, only start."""
    n_workers, n_options = cells.n_workers, cells.n_classes - 1
    n_votes = int(counts.sum())
    paired = n_options <= _PAIRED_OPTIONS and n_workers * n_options <= max(_FEW_PAIRS, n_votes)
    before = earlier or _unknown(cells, counts, n_options * paired)
    state, step = before.factors, n_votes // _SAMPLE_VOTES
    step = min(step, n_votes // (_SAMPLE_VOTES_EACH * (n_workers + n_options)))
    if earlier is None:
        shares = np.bincount(cells.label, counts, cells.n_classes) + _TASKS
        state = state._replace(prevalence=shares[:-1] / (shares[-1] + _TASKS - shares[:-1]))
    if stopping is None:
        return earlier or TickRates(_believing(state), before.evidence), Convergence(0.0)
    if step > 3 and len(cells) < n_votes // step:  # or a pass over a sample would save little
        sample = tasks.map(sampled, step)
        rough = replace(stopping, n_iter=_ROUGH_PASSES, rough=True)
        state = _fit(sample, cells, *sample.sum(count_cells), state, before, rough)[0].factors
    return _fit(tasks, cells, counts, n_tasks, state, before, stopping)


def _believing(factors: Factors) -> Factors:
    """Return factors under which a lone tick is nine times as likely to be right as wrong."""
    false_alarms = factors.prevalence * -np.expm1(-factors.crowd[PRESENT]) / 9
    option = np.column_stack(
        [np.minimum(false_alarms, 0.1) / factors.crowd[ABSENT], factors.option[:, PRESENT]]
    )
    return factors._replace(option=option)


def _unknown(cells: Cells, counts: Floats, n_paired: int) -> TickRates:
    """Start from workers who find four options in five, and whose ticks are a quarter false."""
    n_options = cells.n_classes - 1
    answers = counts[cells.label == n_options].sum()
    share = (counts.sum() - answers + 1) / (answers * n_options + 2)
    shapes: list[Any] = [
        (2,),
        (cells.n_workers, 2),
        (n_options, 2),
        (cells.n_workers, n_paired, 2),
        n_options,
    ]
    factors = Factors(*map(np.ones, shapes))._replace(crowd=np.array([share / 4, 1.6]))
    return TickRates(factors, Factors(*map(np.zeros, shapes)))


def count_cells(rows: Rows) -> tuple[Floats, int]:
    """Return the votes in each cell, and how many tasks have any."""
    counts = np.bincount(rows.votes, minlength=rows.n_cells).astype(np.float64)
    return counts, int(np.count_nonzero(np.diff(rows.offsets)))


def _e_step(rows: Rows, table: TickTable) -> tuple[float, Floats, Floats, Floats, Floats, Floats]:
    seen = np.zeros((1, 1) if table.blank is None else table.blank.shape)
    hits, totals = np.zeros(len(table.tick)), np.zeros(len(table.prior))
    sums = hits, totals, seen, np.zeros_like(table.workers), np.zeros_like(table.options)
    return best(_ticks).count(rows, table, *sums), *sums


def _fit(
    tasks: Backend[Rows],
    cells: Cells,
    counts: Floats,
    n_tasks: int,
    start: Factors,
    before: TickRates,
    stopping: Stopping,
) -> tuple[TickRates, Convergence]:
    n_workers, n_options = cells.n_workers, cells.n_classes - 1
    paired = start.pair.shape[1] > 0
    answers = np.bincount(cells.worker, counts * (cells.label == n_options), n_workers)
    pseudo = (_CROWD_TICKS, FACTOR_TICKS, FACTOR_TICKS, _PAIR_TICKS)
    shapes = [n + known for n, known in zip(pseudo, before.evidence, strict=False)]
    scales = [shape / centre for shape, centre in zip(shapes, before.factors, strict=False)]

    def step(f: Factors) -> tuple[float, Factors, Factors]:
        table = tick_table(f, cells)
        gain, hits, totals, seen, by_worker, by_option = tasks.sum(_e_step, table)
        events = np.zeros_like(f.worker), np.zeros_like(f.option), np.zeros_like(f.pair)
        best(_ticks).add_events(cells.worker, cells.label, counts, hits, table.events, *events)
        # Each pair's chances to tick, times its rate: the events that the factors now predict.
        if paired:
            seen = seen[:, :n_options]
            chances = np.stack([np.maximum(answers[:, None] - seen, 0), seen], axis=2)
            predicted = chances * f.pair * (f.crowd * f.worker)[:, None] * f.option
            by_worker, by_option = np.einsum("wks->ws", predicted), predicted.sum(axis=0)
            if_absent = f.pair[..., ABSENT] @ f.option[:, ABSENT]
        else:
            if_absent = f.option[:, ABSENT].sum()
            by_worker[:, ABSENT] = answers * if_absent - by_worker[:, ABSENT]
            all_workers = f.crowd[ABSENT] * (answers @ f.worker[:, ABSENT])
            by_option[:, ABSENT] = all_workers - by_option[:, ABSENT]
            by_worker = np.maximum(by_worker * f.crowd * f.worker, 0)
            by_option = np.maximum(by_option * f.option, 0)

        objective = gain + np.einsum("c,c", counts, table.if_absent)
        objective -= f.crowd[ABSENT] * (answers @ (f.worker[:, ABSENT] * if_absent))
        objective += _TASKS * np.log(f.prevalence).sum()
        objective -= (n_tasks + 2 * _TASKS) * np.log1p(f.prevalence).sum()
        for shape, scale, factor in zip(shapes, scales, f, strict=False):
            objective += np.sum(shape * np.log(factor) - scale * factor)

        found = events[0].sum(axis=0), *events

        def change(at: int, predicted: Floats) -> Floats:
            return (found[at] + shapes[at]) / (predicted + scales[at] * f[at])

        # One factor after another. Without pairs, the workers' changes reach the options as a mean.
        crowd = change(0, by_worker.sum(axis=0))
        workers = change(1, by_worker * crowd)
        if paired:
            predicted *= (crowd * workers)[:, None]
            options = change(2, predicted.sum(axis=0))
            pairs = change(3, predicted * options)
        else:
            mean = ((by_worker * workers).sum(axis=0) + 1e-9) / (by_worker.sum(axis=0) + 1e-9)
            options, pairs = change(2, by_option * crowd * mean), f.pair
        odds = (totals + _TASKS) / (np.maximum(n_tasks - totals, 0) + _TASKS)
        following = Factors(
            f.crowd * crowd, f.worker * workers, f.option * options, f.pair * pairs, odds
        )
        return float(objective), following, Factors(*found, totals)

    size = counts.sum()
    stopping = until_precise(stopping, sum(each.size for each in start), size)
    run, found = maximise_keeping(step, start, Factors._fields, size, stopping)
    evidence = Factors(*(old + new for old, new in zip(before.evidence, found, strict=True)))
    return TickRates(run.best.state, evidence), Convergence.of(run, run.best.objective)

"""Fit both readings of a scale, and weigh them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_softmax, ndtr

from crowdfast._components.confusions import Confusions
from crowdfast._components.kept_gold import GoldSample, few_tasks
from crowdfast._components.ordinal.gold_blend import after_gold
from crowdfast._components.ordinal.levels import OrdinalParameters, Readings
from crowdfast._components.ordinal.near_misses import fit_near_misses
from crowdfast._components.ordinal.shared_error import PRIOR_CHANCE, chance_of_dependence
from crowdfast._components.ratings.rater_fit import Numbers
from crowdfast._components.ratings.raters import Raters, rating_rows
from crowdfast._components.ratings.scorer import fit_scorer
from crowdfast._data.cells import Cells
from crowdfast._data.matching import locate
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Fit, align
from crowdfast._engine.model import Parameters
from crowdfast._engine.result import Start
from crowdfast._engine.rows import Rows, compacted, end_to_end, sampled
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats

#: The error that all raters share, in variances of one rater's: if they err alone, and if together.
SHARED_ALONE, SHARED_TOGETHER = 0.07, 3.0
#: It is at most this many levels, or this share of the scale, so that no label strays to an end.
_WIDEST = 0.9, 0.12
#: Near misses are trusted from none to fully as their lead in log-likelihood a vote goes between
#: these, once this many over the root of the votes are taken off for luck.
_LEAD, _LUCK = (0.015, 0.03), 1.0
#: An error that every rater shares leaves no trace. The chance of one is this many raters over
#: their effective number, squared.
_PANEL = 3
#: Near misses are fitted up to this many levels, and this many workers × levels².
_MAX_LEVELS, _MAX_ENTRIES = 21, 5_000_000
_SAMPLE_VOTES, _SAMPLE_VOTES_EACH = 100_000, 50  # in all, and for each worker
_GRID = np.linspace(-3, 3, 24)  # scores, in standard deviations, for the first reading's likelihood


def fit_levels(batch: Batch, start: Start, stopping: Stopping) -> Fit:
    """Fit to a batch whose classes are in the scale's order."""
    batch, earlier = align(batch, start.earlier)
    cells, last = batch.cells, _last_readings(start)
    positions = last.positions if last else _positions(earlier.classes)
    numbers = Numbers(
        batch.tasks.map(_gold_free_numbers, cells, positions),
        batch.n_votes,
        batch.tasks.sum(len),
        cells.n_workers,
        batch.overlap,
    )
    gold = _gold(batch, positions) if batch.has_gold else None
    scorer, convergence = fit_scorer(numbers, gold, stopping, last.scorer if last else None)
    raters, dependence = scorer.raters, last.dependence if last else PRIOR_CHANCE
    if batch.overlap:
        dependence = chance_of_dependence(numbers.few, raters, dependence)
    noise = np.average(raters.noise, weights=raters.n_votes / raters.noise)
    panel = _PANEL**2 * np.sum((raters.n_votes / raters.n_votes.sum()) ** 2) ** 2
    together = max(dependence, min(panel, PRIOR_CHANCE))
    shared = float(noise * (SHARED_ALONE + together * SHARED_TOGETHER))
    compared = (last.lead, last.n_compared) if last else (0.0, 0.0)
    widest = max(_WIDEST[0], _WIDEST[1] * np.ptp(positions)) ** 2
    readings = Readings(
        positions, scorer, min(shared, widest), together, together, None, 0.0, dependence, *compared
    )
    n_levels = len(positions)
    small = n_levels <= _MAX_LEVELS and cells.n_workers * n_levels**2 <= _MAX_ENTRIES
    if raters.measured and n_levels > 1 and small:
        readings = _with_near_misses(readings, batch, earlier, replace(stopping, rough=True))

    posterior, found = readings.blend(batch, counting=True)
    statistics = replace(
        earlier,
        by_cause=earlier.by_cause + found.counts,
        totals=earlier.totals + found.totals,
        pooled=earlier.pooled + cells.by_label(found.counts),
    )
    described = Parameters.of(Confusions(statistics).m_step(statistics.by_cause), statistics)
    if not start.can_check(batch):
        posterior = batch.infer_shares(described.prevalence)
    return Fit(
        statistics, OrdinalParameters(**vars(described), readings=readings), posterior, convergence
    )


def _positions(levels: pd.Index) -> Floats:
    """Space levels evenly, but leave room for a few whole numbers that nobody gave."""
    ranks = np.arange(len(levels), dtype=np.float64)
    if levels.dtype.kind not in "iuf" or not levels.is_monotonic_increasing:
        return ranks
    steps = levels.to_numpy(np.float64) - float(levels[0])
    return steps if (steps % 1 == 0).all() and steps[-1] < 1.5 * len(levels) else ranks


def _last_readings(start: Start) -> Readings | None:
    """Return the earlier batches' readings, on this one's workers and levels."""
    if start.last is None or start.earlier.is_empty:
        return None
    assert isinstance(start.last.parameters, OrdinalParameters)
    last, levels = start.last.parameters.readings, start.earlier.classes
    old, places = last.positions, np.sort(locate(start.last.classes, levels))
    # New levels go between the old ones, or on from the ends.
    ranks = np.concatenate([[-1], places, [len(levels)]])
    known = np.concatenate([[old[0] - places[0] - 1], old, [old[-1] + len(levels) - places[-1]]])
    return replace(
        last,
        positions=np.interp(np.arange(len(levels)), ranks, known),
        scorer=last.scorer.widened(locate(start.earlier.workers, start.last.workers)),
    )


def _without_gold(rows: Rows) -> Rows:
    return replace(rows, gold=None)


def _gold_free_numbers(rows: Rows, cells: Cells, positions: Floats) -> Rows:
    return rating_rows(_without_gold(rows), cells.worker, positions[cells.label], cells.n_workers)


def _gold_rows(rows: Rows) -> list[Rows]:
    assert rows.gold is not None
    return [rows.take(np.flatnonzero(rows.gold >= 0).astype(np.int32))]


def _gold(batch: Batch, positions: Floats) -> GoldSample:
    parts = batch.tasks.sum(_gold_rows)
    truth = positions[np.concatenate([part.gold for part in parts])]
    return GoldSample.of(
        _gold_free_numbers(end_to_end(parts), batch.cells, positions), truth[:, None]
    )


def _with_near_misses(
    readings: Readings, batch: Batch, earlier: Statistics, stopping: Stopping
) -> Readings:
    """Fit the second reading to a sample, weigh it, and finish it on all tasks if it has a say."""
    cells, positions, tasks = batch.cells, readings.positions, batch.tasks.map(_without_gold)
    counts = np.zeros((cells.n_workers, len(positions), len(positions)))
    counts[cells.worker, cells.label] = earlier.counts
    step = batch.n_votes // max(_SAMPLE_VOTES, _SAMPLE_VOTES_EACH * cells.n_workers)
    sample = tasks.map(sampled, step) if step > 1 else tasks
    size = batch.n_votes // max(1, step)
    misses = fit_near_misses(sample.map(compacted), cells, positions, counts, size, stopping)

    few = few_tasks(sample, size)
    lead = misses.infer(few, misses.tables(cells, positions))[1]
    lead -= passes.count(few, *_continuum_tables(readings.scorer.raters, cells, positions))[0]
    lead, n = readings.lead + lead, readings.n_compared + len(few.votes)
    trust = float(np.interp(lead / n - _LUCK / np.sqrt(n), _LEAD, (0, 1)))
    trust *= float(np.interp(readings.dependence, (PRIOR_CHANCE, 2 * PRIOR_CHANCE), (1, 0)))
    readings = replace(readings, near_misses=misses, trust=trust, lead=lead, n_compared=n)
    readings = after_gold(readings, misses)
    if step > 1 and readings.trust:
        whole = tasks.map(compacted), cells, positions, counts, batch.n_votes
        readings = replace(readings, near_misses=fit_near_misses(*whole, stopping, misses))
    return readings


def _continuum_tables(raters: Raters, cells: Cells, positions: Floats) -> tuple[Floats, Floats]:
    """Return the padded table and prior of the first reading, with ratings rounded to levels."""
    scores = raters.score_mean + np.sqrt(raters.score_variance) * _GRID
    means = (raters.centre + raters.bias[:, None] + raters.slope[:, None] * scores)[cells.worker]
    unrounded = np.maximum(1.1 * raters.noise - 1 / 12, 0.02)
    deviation = np.sqrt(unrounded)[cells.worker, None]
    cuts = np.concatenate([[-np.inf], (positions[1:] + positions[:-1]) / 2, [np.inf]])
    low, high = (ndtr((cuts[cells.label + up, None] - means) / deviation) for up in (0, 1))
    table = np.log(0.99 * (high - low) + 0.01 / len(positions))
    return passes.padded(table), passes.padded_prior(log_softmax(-(_GRID**2) / 2))

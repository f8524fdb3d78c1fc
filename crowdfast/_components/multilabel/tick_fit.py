"""Fit a model of sets to one batch: the rates without gold, and then what gold corrects."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdfast._components.kept_gold import GoldSample, few_tasks, gold_tasks, looks_random
from crowdfast._components.multilabel.option_odds import Calibration, calibrate, candidates
from crowdfast._components.multilabel.task_options import WORK, Ticker, option_codes
from crowdfast._components.multilabel.tick_rates import Factors, count_cells, fit_rates
from crowdfast._data.cells import Cells
from crowdfast._data.domain import Domain
from crowdfast._data.matching import locate
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence
from crowdfast._engine.rows import Rows, recoded
from crowdfast._engine.store import VoteStore
from crowdfast._utils.arrays import Codes, Floats


def fit_ticker(
    store: VoteStore,
    workers: pd.Index,
    domain: Domain,
    gold: pd.DataFrame | None,
    stopping: Stopping,
    earlier: Ticker | None,
    drawn: bool,
) -> tuple[Ticker, Convergence]:
    """Fit on these workers and options. `earlier` and the columns of `gold` are on them too.

    Gold that is known to have been `drawn` at random need not look it.
    """
    own, n_options = store.outline, len(domain)
    places = locate(own.workers, workers), option_codes(own.domain, domain)
    cells, mapping = own.cells.renamed(len(workers), n_options + 1, *places)
    tasks = store.backend(None, WORK)
    if not np.array_equal(mapping, np.arange(len(cells))):
        tasks = tasks.map(recoded, mapping, len(cells))
    counts, n_tasks = tasks.sum(count_cells)
    rates, convergence = fit_rates(
        tasks,
        cells,
        counts,
        n_tasks,
        stopping if own.overlap else None,
        earlier.rates if earlier else None,
    )
    marker = cells.label == n_options
    n_answers, n_ticks = cells.by_worker(counts * marker), cells.by_worker(counts * ~marker)
    measured, fair = own.overlap, None
    if earlier:
        n_answers, n_ticks = n_answers + earlier.n_answers, n_ticks + earlier.n_ticks
        measured, fair = measured or earlier.measured, earlier.gold

    if gold is not None:
        rows, found = gold_tasks(store, gold.index)
        rows = recoded(rows, mapping, len(cells))
        labels = np.where(marker, -1.0, cells.label)[rows.cells]
        by_worker = Rows(rows.offsets, cells.worker[rows.cells], len(workers), values=labels)
        sample = GoldSample.of(by_worker, gold.to_numpy()[found])
        if len(sample.truth):
            both = _as_cells(sample, len(workers)), (few_tasks(tasks, own.n_votes), cells)
            if drawn or looks_random(*(_looks(*some, rates.factors) for some in both)):
                fair = sample.after(fair)
    rule = Calibration.without_gold(len(workers), n_options)
    if fair:
        truth = np.where(fair.truth < 0, np.nan, fair.truth)
        rule = calibrate(*_as_cells(fair, len(workers)), truth, rates.factors)
    return Ticker(domain, rates, rule, n_answers, n_ticks, measured, fair), convergence


def widened(ticker: Ticker, workers: Codes, domain: Domain) -> Ticker:
    """Return a model to add to: on its workers at these places (-1 is new), and more options."""
    options, gold = locate(domain.labels, ticker.domain.labels), ticker.gold
    if gold:
        moved = np.append(locate(ticker.domain.labels, domain.labels), -1)
        truth = np.pad(gold.truth, [(0, 0), (0, 1)], constant_values=-1)[:, options]
        answer = moved[gold.answer.astype(np.intp)].astype(np.float64)
        gold = replace(gold.among(workers), answer=answer, truth=truth)
    n_answers, n_ticks = (np.append(n, 0)[workers] for n in (ticker.n_answers, ticker.n_ticks))
    rule = Calibration.without_gold(len(workers), len(domain))
    rates = ticker.rates.taken(workers, options)
    return Ticker(domain, rates, rule, n_answers, n_ticks, ticker.measured, gold)


def _as_cells(gold: GoldSample, n_workers: int) -> tuple[Rows, Cells]:
    n_options = gold.truth.shape[1]
    label = np.where(gold.answer < 0, n_options, gold.answer).astype(np.int32)
    unheard = np.full_like(label, -1)
    cells, codes = Cells.distinct(n_workers, n_options + 1, gold.worker, unheard, label)
    return Rows(gold.offsets, codes, len(cells)), cells


def _looks(rows: Rows, cells: Cells, factors: Factors) -> Floats:
    """Return what gold might be chosen for: a task's number of options, and the doubt."""
    rule = Calibration.without_gold(cells.n_workers, cells.n_classes - 1)
    found = candidates(rows, cells, factors, rule)
    probas = expit(found.logit)
    columns = probas, probas * (1 - probas)
    return np.column_stack([np.bincount(found.task, column, len(rows)) for column in columns])

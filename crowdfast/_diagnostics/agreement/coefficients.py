"""How far workers agree. Tasks may have any number of votes; those with one say nothing here."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from crowdfast._data.gold import match_gold
from crowdfast._data.matching import as_index, example, locate
from crowdfast._engine.backend import ThreadBackend, add
from crowdfast._engine.posterior import TaskResults, count_votes
from crowdfast._engine.rows import Rows
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.default import aggregate
from crowdfast._kernels import _agreement
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice
from crowdfast._votes import Votes, as_votes

Level = Literal["nominal", "ordinal", "interval"]


def krippendorff_alpha(
    votes: Any, level: Level = "nominal", *, order: Any = None, n_threads: int | None = None
) -> float:
    """Return Krippendorff's alpha: 1 for full agreement, 0 for chance, NaN if undefined.

    At the ordinal and interval `level`, near misses count for more. Labels that are not numbers
    then need an `order`, lowest first, and are taken as evenly spaced.
    """
    check_choice("level", level, get_args(Level))
    votes = as_votes(votes, n_threads)
    values = None if level == "nominal" else _values(votes.classes, order, level)
    table = _coincidences(votes, False, n_threads)
    totals = table.sum(axis=0)
    if values is None:
        distance = 1 - np.eye(len(totals))
    else:
        if level == "ordinal":  # a label's middle rank among all the votes
            rising = np.argsort(values)
            values[rising] = totals[rising].cumsum() - totals[rising] / 2
        distance = np.subtract.outer(values, values) ** 2
    by_chance = totals @ distance @ totals
    return (
        1 - float(np.vdot(table, distance) * (totals.sum() - 1) / by_chance)
        if by_chance
        else math.nan
    )


def fleiss_kappa(votes: Any, *, n_threads: int | None = None) -> float:
    """Return Fleiss' kappa, or NaN if undefined. Each task counts once, however many its votes."""
    table = _coincidences(as_votes(votes, n_threads), True, n_threads)
    totals = table.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return math.nan
    by_chance = totals @ totals / totals.sum()
    return float((table.trace() - by_chance) / (totals.sum() - by_chance))


def effective_judges(votes: Any, true_labels: Any = None, *, n_threads: int | None = None) -> float:
    """Return how many independent votes a task's votes are worth: n / (1 + (n − 1) ρ).

    n is the mean number of votes a task, and ρ the correlation between two workers' errors on one
    task, taken as 0 if below. Errors are measured on the tasks in `true_labels`. Without those they
    are estimated by the default model, or by `votes` if that is a fitted aggregator.
    """
    model = votes if isinstance(votes, Aggregator) else None
    votes = model._tasks.votes if model else as_votes(votes, n_threads)
    true_labels = votes.gold if true_labels is None and not model else true_labels
    gold, classes = match_gold(true_labels, votes.tasks, votes.classes, loosely=votes.loose_labels)
    if gold is None:
        correlation = error_correlation(model or aggregate(votes, n_threads=n_threads))
    else:
        known = np.flatnonzero(gold >= 0).astype(np.int32)
        tasks = TaskResults(votes, classes, None, np.eye(len(classes))[gold[known]])
        correlation = _correlation(_rows(votes).take(known), tasks, n_threads)
    n = len(votes) / np.count_nonzero(votes.votes_per_task)
    return float(independent_votes(n, correlation)) if n > 1 else 1.0


def independent_votes(n: Any, correlation: Any) -> Any:
    """Return how many independent votes would have the same variance of their mean (Kish)."""
    return n / (1 + (n - 1) * correlation)


def error_correlation(model: Aggregator) -> float:
    """Estimate the correlation between two workers' errors on one task; NaN if undefined."""
    tasks = model._judge._tasks
    return _correlation(_rows(tasks.votes), tasks, model.n_threads)


def _rows(votes: Votes) -> Rows:
    return Rows(votes._offsets, votes._codes, len(votes._cells))


def _values(classes: pd.Index, order: Any, level: Level) -> Floats:
    """Return each class's place on the scale."""
    if order is not None:
        places = locate(classes, as_index(order), loosely=True)
        if places.min() < 0:
            raise InputError(f"order= lacks the label {example(classes, int(places.argmin()))}")
        return places.astype(np.float64)
    values = pd.to_numeric(classes.to_series(), errors="coerce").to_numpy(
        np.float64, copy=True, na_value=np.nan
    )
    if not np.isfinite(values).all():
        raise InputError(
            f"the {level} level needs labels that are numbers, not "
            f"{example(classes, int(np.isfinite(values).argmin()))}; or list them in order="
        )
    return values / (np.abs(values).max() or 1)


def _coincidences(votes: Votes, by_task: bool, n_threads: int | None) -> Floats:
    """Return labels × labels: the weighted pairs of votes on one task."""
    n_classes, n_tasks = len(votes.classes), len(votes.tasks)

    def count(at: slice) -> Floats:
        table, scratch = np.zeros((n_classes, n_classes)), np.zeros((2, n_classes + 1), np.int64)
        offsets = votes._offsets[at.start : at.stop + 1]
        _agreement.coincidences(offsets, votes._codes, votes._cells.label, by_task, scratch, table)
        return table

    with threads.limit(n_threads):
        return add(threads.over(count, n_tasks, 10 + 3 * len(votes) // n_tasks))


def _correlation(rows: Rows, tasks: TaskResults, n_threads: int | None) -> float:
    """Return the correlation of errors, from 0 to 1, on `rows`, which `tasks.posterior` is for."""
    cells, labels = tasks.votes._cells, tasks.cell_labels
    rows = replace(rows, features=tasks.posterior)
    with threads.limit(n_threads):
        blocks = ThreadBackend.split(rows, len(tasks.classes))
        counts, _ = blocks.sum(count_votes, labels, 2)
        right = cells.by_worker(counts[np.arange(len(cells)), labels])
        accuracy = np.minimum(right / np.maximum(cells.by_worker(counts).sum(axis=1), 1), 1)
        moments = np.column_stack([accuracy, np.sqrt(accuracy * (1 - accuracy))])[cells.worker]
        covariance, most = blocks.sum(_shared_errors, labels, moments)
    return min(max(covariance / most, 0), 1) if most else math.nan


def _shared_errors(rows: Rows, labels: Codes, moments: Floats) -> tuple[float, float]:
    times = np.zeros(rows.features.shape[1], np.int64)
    return _agreement.shared_errors(rows.offsets, rows.cells, labels, moments, rows.features, times)

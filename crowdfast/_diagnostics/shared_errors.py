"""How far two workers' errors on one task go together."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.posterior import DensePosterior
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _agreement
from crowdfast._utils.arrays import Codes, Floats

_MOST_ENTRIES = 2**23  # tasks × classes


def independent_votes(n: Any, correlation: Any) -> Any:
    """Return how many independent votes would have the same variance of their mean (Kish)."""
    return n / (1 + (n - 1) * correlation)


def error_correlation(result: FitResult) -> float:
    """Estimate the correlation between two workers' errors on one task; NaN if undefined."""
    return result.once(_of_result)


def gold_correlation(votes: GroupedVotes, labels: Codes, gold: Codes) -> float:
    """Measure that correlation on tasks that all have gold. `labels` is each cell's class."""
    right = labels[votes.codes] == np.repeat(gold, votes.votes_per_task)
    # A vote is right or wrong whatever the classes are, so two columns serve: wrong and right.
    codes = 2 * votes.cells.worker[votes.codes] + right.astype(np.int32)
    n_votes = np.bincount(codes, minlength=2 * len(votes.workers)).reshape(-1, 2)
    moments = _moments(n_votes[:, 1], n_votes.sum(axis=1)).repeat(2, axis=0)
    rows = Rows(votes.offsets, codes, n_votes.size, features=np.tile([0.0, 1.0], (len(gold), 1)))
    return _correlation(rows, np.tile(np.array([0, 1], np.int32), len(n_votes)), moments)


def _of_result(result: FitResult) -> float:
    """Take a posterior for the truth. Of a sparse one, evenly spaced tasks are enough."""
    tasks, votes = result.local, result.local.votes
    cells, labels = votes.cells, tasks.cell_labels
    if isinstance(tasks, DensePosterior):
        counts, values = tasks.count(2).counts, tasks.values
        right = counts[np.arange(len(cells)), labels]
    else:
        step = -(-len(votes.tasks) * len(tasks.classes) // _MOST_ENTRIES)
        at = np.arange(0, len(votes.tasks), step, dtype=np.int32)
        counts, values = tasks.count(2, collapsed=True).counts, tasks.rows(at)
        right, votes = counts[:, 0], votes.take(at, votes.tasks[at])
    moments = _moments(cells.by_worker(right), cells.by_worker(counts).sum(axis=1))
    return _correlation(Rows.of(votes, features=values), labels, moments[cells.worker])


def _moments(right: Any, n_votes: Any) -> Floats:
    """Return each worker's accuracy, and the standard deviation of being right."""
    accuracy = np.minimum(right / np.maximum(n_votes, 1), 1)
    return np.column_stack([accuracy, np.sqrt(accuracy * (1 - accuracy))])


def _correlation(rows: Rows, labels: Codes, moments: Floats) -> float:
    blocks = ThreadBackend.split(rows, rows.features.shape[1])
    covariance, most = blocks.sum(_shared_errors, labels, moments)
    return min(max(covariance / most, 0), 1) if most else math.nan


def _shared_errors(rows: Rows, labels: Codes, moments: Floats) -> tuple[float, float]:
    times = np.zeros(rows.features.shape[1], np.int64)
    return _agreement.shared_errors(rows.offsets, rows.cells, labels, moments, rows.features, times)

"""How far two workers' errors on one task go together."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.posterior import DensePosterior, count_votes
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _agreement
from crowdfast._utils.arrays import Codes, Floats


def independent_votes(n: Any, correlation: Any) -> Any:
    """Return how many independent votes would have the same variance of their mean (Kish)."""
    return n / (1 + (n - 1) * correlation)


def error_correlation(result: FitResult) -> float:
    """Estimate the correlation between two workers' errors on one task; NaN if undefined."""
    return correlation(result.judge.local)


def correlation(tasks: DensePosterior) -> float:
    """Return the correlation of errors, from 0 to 1, taking a posterior for the truth."""
    cells, labels = tasks.votes.cells, tasks.cell_labels
    blocks = ThreadBackend.split(Rows.of(tasks.votes, features=tasks.values), len(tasks.classes))
    counts = blocks.sum(count_votes, labels, 2).counts
    right = cells.by_worker(counts[np.arange(len(cells)), labels])
    accuracy = np.minimum(right / np.maximum(cells.by_worker(counts).sum(axis=1), 1), 1)
    moments = np.column_stack([accuracy, np.sqrt(accuracy * (1 - accuracy))])[cells.worker]
    covariance, most = blocks.sum(_shared_errors, labels, moments)
    return min(max(covariance / most, 0), 1) if most else math.nan


def _shared_errors(rows: Rows, labels: Codes, moments: Floats) -> tuple[float, float]:
    times = np.zeros(rows.features.shape[1], np.int64)
    return _agreement.shared_errors(rows.offsets, rows.cells, labels, moments, rows.features, times)

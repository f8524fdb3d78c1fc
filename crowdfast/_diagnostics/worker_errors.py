"""A model's own view of its workers: their confusions, skills and leaders."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.copying import mean_rates
from crowdfast._data.cells import Cells
from crowdfast._engine.result import FitResult
from crowdfast._utils.arrays import Floats
from crowdfast._utils.memory import check_memory

_ALL_LABELS_UP_TO = 20_000_000  # workers × classes²


def alone_errors(result: FitResult) -> pd.DataFrame:
    """Return P(label | class) for each worker who answers alone."""
    cells = _listed(result)
    return _labelled(result, cells, result.parameters.annotators.log_prob(cells))


def errors(result: FitResult) -> pd.DataFrame:
    """Return P(label | class) for each worker's answers, whether copied or not."""
    cells, annotators = _listed(result), result.parameters.annotators
    table, follows = annotators.log_prob(cells), result.parameters.leaders[cells.worker] >= 0
    if follows.any():
        given = annotators.as_given(result.statistics).log_prob(cells)
        table = np.where(follows[:, None], given, table)
    return _labelled(result, cells, table)


def skills(result: FitResult) -> pd.Series:
    """Return the share of each worker's votes that are right, with the model's pseudo-counts."""
    cells, counts = result.statistics.cells, result.statistics.counts
    right, votes = cells.by_worker(cells.right(counts)), cells.by_worker(counts.sum(axis=1))
    smoothing = result.parameters.annotators.smoothing
    shares = (right + smoothing * right.sum() / votes.sum()) / (votes + smoothing)
    return pd.Series(shares, result.workers, name="skill")


def copy_rates(result: FitResult) -> Floats:
    """Return how often each worker copies on hearing their leader; NaN for one who has none."""
    if result.parameters.leaders.max(initial=-1) < 0:
        return np.full(len(result.workers), np.nan)
    return mean_rates(result.statistics, result.parameters.annotators)


def follower_table(result: FitResult) -> pd.DataFrame:
    """Return each follower's leader, copy rate and shared tasks, and how often they agree."""
    cells, votes = result.statistics.cells, result.statistics.counts.sum(axis=1)
    leaders = result.parameters.leaders
    at = np.flatnonzero(leaders >= 0)
    shared = cells.by_worker(votes * (cells.heard >= 0))[at].round()
    agreed = cells.by_worker(votes * cells.agrees)[at].round()
    chosen = isinstance(result.settings.get("leaders", "learn"), str)
    columns = {
        "leader": result.workers[leaders[at]],
        "copy_rate": copy_rates(result)[at],
        "n_shared": shared.astype(np.int64),
        "agreement": agreed / np.where(shared, shared, np.nan),
        "direction": "uncertain" if chosen else "given",
    }
    return pd.DataFrame(columns, result.workers[at].rename("follower"))


def _listed(result: FitResult) -> Cells:
    cells = result.statistics.cells
    few = cells.n_workers * cells.n_classes**2 <= _ALL_LABELS_UP_TO
    if few and result.parameters.annotators.smoothing:
        return Cells.every(cells.n_workers, cells.n_classes)
    cells = cells.unheard[0].in_form(collapsed=False)
    what = f"a table of {len(cells):,} (worker, label) pairs × {cells.n_classes:,} classes"
    check_memory(4 * len(cells) * cells.n_classes, what, "use skills_ or worker_table()")
    return cells


def _labelled(result: FitResult, cells: Cells, logs: Floats) -> pd.DataFrame:
    levels: Any = [result.workers, result.classes]
    codes: Any = [cells.worker, cells.label]
    index = pd.MultiIndex(levels, codes, names=["worker", "label"])
    return pd.DataFrame(np.exp(logs), index, result.classes)

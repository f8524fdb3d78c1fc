"""The table of workers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._data.matching import locate
from crowdfast._data.vote_table import ANONYMOUS
from crowdfast._diagnostics.standings import FLAGS, standings
from crowdfast._engine.posterior import optional
from crowdfast._engine.record import WorkerRecord
from crowdfast._engine.result import FitResult
from crowdfast._kernels import _workers
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import InputError

SOME = 0.5  # expected tasks, below which a class or a mistake was not met at all


def worker_table(result: FitResult, level: float) -> pd.DataFrame:
    """Return the table that `WorkerAdvice.worker_table` describes."""
    if is_anonymous(result):
        raise InputError("the workers are anonymous, so there is no table of them")
    standing, record = standings(result), result.record
    low, high = standing.interval(level)
    columns = {
        "n_votes": standing.n_votes.round().astype(np.int64),
        "accuracy": standing.accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "flag": optional(FLAGS, standing.flags),
    }
    added = {
        "weak": standing.weak,
        "excess_errors": standing.harm,
        "n_gold": record.n_gold.round().astype(np.int64),
        "gold_accuracy": record.n_gold_right / np.where(record.n_gold, record.n_gold, np.nan),
    }
    local = result.posterior and result.posterior.in_memory
    if local and local.votes.seconds is not None:
        seconds = np.append(local.votes.seconds.to_numpy(np.float64), np.nan)
        added["median_seconds"] = seconds[locate(record.workers, local.votes.seconds.index)]
    copying = {
        "leader": optional(record.workers, result.statistics.leaders),
        "copy_rate": standing.copy_rates,
    }
    if (met := standing.met) is None:
        return pd.DataFrame(columns | copying | added, record.workers)
    per_task = np.divide(1, met, np.zeros_like(met), where=met >= SOME)
    if isinstance(own := result.parameters, ConsensusParameters):
        # A rule has one answer, and errs by firing: its votes show no habit by class.
        per_task[own.assignment.rules[own.sources.roots] >= 0] = 0
    columns |= _habits(record, per_task) | copying | _recalls(record, per_task)
    return pd.DataFrame(columns | added, record.workers)


def is_anonymous(result: FitResult) -> bool:
    """Return whether the votes do not say who gave them."""
    return len(result.workers) == 1 and result.workers[0] == ANONYMOUS


def _habits(record: WorkerRecord, per_task: Floats) -> dict[str, Any]:
    score, worst = _describe(record, per_task)
    classes, mistakes = record.classes, record.counts.take(worst)
    cell, true_class = np.divmod(worst, len(classes))
    erred = (worst >= 0) & (mistakes >= SOME) & per_task.any(axis=1)
    rate = mistakes * per_task[np.arange(len(worst)), true_class]
    return {
        "spammer_score": score,
        "confused_class": optional(classes, np.where(erred, true_class, -1)),
        "confused_with": optional(classes, np.where(erred, record.cells.label[cell], -1)),
        "confusion_rate": np.where(erred, rate, np.nan),
    }


def _describe(record: WorkerRecord, per_task: Floats) -> tuple[Floats, Offsets]:
    """Return the spammer scores and commonest mistakes that `_workers.describe` finds."""
    cells, counts = record.cells, record.counts
    score, worst = np.empty(cells.n_workers), np.empty(cells.n_workers, np.int64)

    def fill(at: slice) -> None:
        starts = cells.starts[at.start : at.stop + 1]
        _workers.describe(counts, cells.label, starts, per_task[at], score[at], worst[at])

    threads.over(fill, cells.n_workers, 1 + counts.size // cells.n_workers)
    return score, worst


def _recalls(record: WorkerRecord, per_task: Floats) -> dict[str, Floats]:
    cells, right = record.cells, np.zeros_like(per_task)
    right[cells.worker, cells.label] = cells.right(record.counts)
    recalls = np.where(per_task > 0, right * per_task, np.nan).T
    if len(recalls) == 2:
        return {"sensitivity": recalls[1], "specificity": recalls[0]}
    return {f"recall_{label}": row for label, row in zip(record.classes, recalls, strict=True)}

"""The table of workers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._diagnostics.standings import FLAGS, standings
from crowdfast._engine.posterior import optional
from crowdfast._engine.record import WorkerRecord
from crowdfast._engine.result import FitResult
from crowdfast._kernels import _workers
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.validation import check_number

SOME = 0.5  # expected tasks, below which a class or a mistake was not met at all


def worker_table(result: FitResult, level: float) -> pd.DataFrame:
    """Return the table that `WorkerAdvice.worker_table` describes."""
    standing = standings(result)
    low, high = standing.interval(check_number("level", level, 0.01, 0.9999))
    record, met = standing.record, standing.met
    cells, classes = record.cells, record.classes
    per_task = np.divide(1, met, np.zeros_like(met), where=met >= SOME)

    score, worst = _describe(record, per_task)
    mistakes, (cell, true_class) = record.counts.take(worst), np.divmod(worst, len(classes))
    erred = (worst >= 0) & (mistakes >= SOME)
    rate = mistakes * per_task[np.arange(len(worst)), true_class]
    columns = {
        "n_votes": standing.n_votes.round().astype(np.int64),
        "accuracy": standing.accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "flag": optional(FLAGS, standing.flags),
        "spammer_score": score,
        "confused_class": optional(classes, np.where(erred, true_class, -1)),
        "confused_with": optional(classes, np.where(erred, cells.label[cell], -1)),
        "confusion_rate": np.where(erred, rate, np.nan),
        "leader": optional(record.workers, result.statistics.leaders),
        "copy_rate": standing.copy_rates,
    }
    return pd.DataFrame(columns | _recalls(record, per_task), record.workers)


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

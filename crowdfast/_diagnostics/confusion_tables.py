"""How the crowd, or one worker, answers each class."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._data.cells import sum_by
from crowdfast._diagnostics.worker_table import SOME
from crowdfast._engine.record import WorkerRecord
from crowdfast._utils.errors import InputError

MOST_CLASSES = 12


def confusion_table(record: WorkerRecord, worker: int | None) -> pd.DataFrame:
    """Return true classes × answers of rates, for the most confused classes; NaN if not met."""
    cells = record.cells
    if cells.collapsed:
        raise InputError(f"confusions are not counted among {cells.n_classes:,} classes")
    own = slice(None) if worker is None else slice(cells.starts[worker], cells.starts[worker + 1])
    table = sum_by(cells.label[own], cells.n_classes, record.counts[own]).T
    met = table.sum(axis=1, keepdims=True)
    mistakes = met[:, 0] + table.sum(axis=0) - 2 * table.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    rates = table[np.ix_(shown, shown)] / np.where(met < SOME, np.nan, met)[shown]
    return pd.DataFrame(rates, record.classes[shown], record.classes[shown])

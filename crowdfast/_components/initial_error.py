"""Confusion matrices that the user gives to Dawid and Skene's model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.matching import example, locate
from crowdfast._engine.model import FLOOR
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

Strategy = Literal["assign", "addition"]

_ASSIGNED = 1e12  # votes that an assigned column stands for, so that no smoothing moves it


def as_history(empty: Statistics, table: Any) -> Statistics:
    """Return a table like `errors_` as the counts of an earlier batch."""
    cells, counts = _read(table, empty)
    totals = np.full(cells.n_classes, FLOOR * counts.any())  # it says nothing of prevalence
    pooled = cells.by_label(counts)
    return replace(empty, cells=cells, by_cause=counts[None], totals=totals, pooled=pooled)


def assigned(counted: Statistics, table: Any) -> Statistics:
    """Put a table like `errors_` in the place of some counts."""
    given, values = _read(table, counted)
    cells, own, theirs = counted.cells.union(given)
    added = sum_by(theirs, len(cells), values)
    if len(absent := np.setdiff1d(own, theirs)):
        worker = example(counted.workers, cells.worker[absent[0]])
        label = example(counted.classes, cells.label[absent[0]])
        raise InputError(f"initial_error has no row for the worker {worker} and the label {label}")
    sums = cells.by_worker(added)
    if not sums.all() or (values.max() <= 1 and not np.allclose(sums, 1, atol=0.01)):
        raise InputError(
            "in initial_error, each worker's column for a class must hold counts, or "
            "probabilities that add up to 1"
        )
    return replace(counted, cells=cells, by_cause=(added / sums[cells.worker] * _ASSIGNED)[None])


def _read(table: Any, counted: Statistics) -> tuple[Cells, Floats]:
    """Return the cells and the values of the table's rows that concern these votes."""
    if not isinstance(table, pd.DataFrame) or table.index.names != ["worker", "label"]:
        raise InputError("initial_error must be a frame indexed by worker and label, like errors_")
    if not (table.columns.is_unique and table.index.is_unique):
        raise InputError("initial_error has a row or a column twice")
    columns = locate(counted.classes, table.columns.to_flat_index(), loosely=counted.domain.loose)
    if columns.min() < 0:
        lost = example(counted.classes, int(columns.argmin()))
        raise InputError(f"initial_error has no column for the class {lost}")
    worker = locate(table.index.get_level_values(0), counted.workers)
    label = counted.domain.locate(table.index.get_level_values(1))
    rows = np.flatnonzero((worker >= 0) & (label >= 0))
    values = table.iloc[rows, columns].apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("initial_error must hold numbers from 0 up")
    sizes, alone = (len(counted.workers), len(counted.classes)), np.full(len(rows), -1, np.int32)
    cells, places = Cells.distinct(*sizes, worker[rows], alone, label[rows])
    return cells, sum_by(places, len(cells), values)

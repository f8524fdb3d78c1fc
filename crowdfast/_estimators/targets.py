"""Read a classifier's `y`: votes in any form, one column of labels, or soft labels."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import sort_order
from crowdfast._data.matching import as_ids, example
from crowdfast._data.vote_table import ROLES
from crowdfast._engine.store import LocalVotes
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError, counted, warn
from crowdfast._votes import Votes

_ONE_HOT_ROWS = 30  # so many rows with a single 1 each are no coincidence of votes


@dataclass(frozen=True)
class SoftLabels:
    """Rows × classes of probabilities; NaN where a row has none."""

    probabilities: Floats
    classes: pd.Index


def read_targets(X: Any, y: Any, n_rows: int, tasks: Any, **options: Any) -> Votes | SoftLabels:
    """Return soft labels, or votes with a task for each row of X, in order.

    `tasks` has the rows' ids; by default, X's index or else their positions. The options are those
    of `Votes`.
    """
    if y is None:
        raise InputError("this classifier requires y to be passed, but the target y is None")
    ids = row_ids(X, n_rows, tasks)
    if isinstance(y, Votes):
        return _on_tasks(y, ids)
    if isinstance(y, str | os.PathLike) or {*ROLES} <= {*_column_names(y)}:
        return _on_tasks(Votes(y, **options), ids)

    if hasattr(y, "columns") and not isinstance(y, pd.DataFrame):
        y = pa.table(y).to_pandas()
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asanyarray(y)
    if values.ndim not in (1, 2) or len(values) != n_rows:
        raise InputError(
            f"y needs a row for each of X's {n_rows:,} rows, but has the shape {values.shape}; "
            "long votes need the columns task, worker and label"
        )
    values = values.reshape(n_rows, -1)
    if options.get("classes") is None and (soft := _as_soft(values, y)):
        return soft
    if isinstance(y, pd.DataFrame):
        votes = Votes.from_wide(y.reset_index(drop=True), **options)
    else:
        votes = Votes(values, **options)
    if votes.classes.dtype.kind == "f" and not np.isfinite(votes.classes).all():
        raise InputError("y contains infinity")
    return Votes.from_store(LocalVotes(replace(votes.store.in_memory(), tasks=ids)))


def _on_tasks(votes: Votes, tasks: pd.Index) -> Votes:
    """Return the votes on these distinct tasks, in their order, and warn of any others."""
    given = votes.store.in_memory()
    same = tasks.equals(given.tasks)
    chosen = replace(given, tasks=tasks) if same else given.take(given.find(tasks), tasks)
    if not len(chosen):
        raise InputError("none of the tasks with features has a vote")
    if len(chosen) < len(given):
        warn(f"left out {counted(len(given) - len(chosen), 'vote')} on tasks with no features")
    return Votes.from_store(LocalVotes(chosen), votes.gold)


def by_task(true_labels: Any, tasks: pd.Index) -> Any:
    """Give gold that has one label a row the rows' ids."""
    if isinstance(true_labels, np.ndarray):
        by_row = true_labels.shape == (len(tasks),)
    else:
        by_row = isinstance(true_labels, list | tuple) and len(true_labels) == len(tasks)
    return pd.Series(true_labels, tasks) if by_row else true_labels


def is_one_column(y: Any) -> bool:
    """Return whether y is a plain sequence, as scikit-learn's labels are."""
    return not (isinstance(y, Votes) or hasattr(y, "columns")) and np.asarray(y).ndim == 1


def _column_names(y: Any) -> Any:
    return getattr(y, "column_names", None) or getattr(y, "columns", ())


def row_ids(X: Any, n_rows: int, tasks: Any) -> pd.Index:
    if tasks is None:
        named = isinstance(X, pd.DataFrame) and X.index.is_unique
        return (X.index.to_flat_index() if named else pd.RangeIndex(n_rows)).rename("task")
    ids = as_ids(tasks).rename("task")
    if len(ids) != n_rows:
        raise InputError(f"tasks has {len(ids):,} ids, but X has {n_rows:,} rows")
    if not ids.is_unique:
        raise InputError(f"the task {example(ids[ids.duplicated()])} has several rows of X")
    return ids


def _as_soft(values: Any, y: Any) -> SoftLabels | None:
    """Return the values as probabilities if that is what they are."""
    if values.dtype == object:
        values = pd.DataFrame(values).infer_objects().to_numpy()
    if values.dtype.kind not in "biuf" or np.ma.is_masked(values):
        return None
    if values.shape[1] == 1:
        given = values[np.isfinite(values)]
        if values.dtype.kind != "f" or (given == np.floor(given)).all():
            return None
        if np.nanmin(values) < 0 or np.nanmax(values) > 1:
            raise InputError(
                "Unknown label type: y is continuous, but soft labels run from 0 to 1; "
                "if these numbers are classes, list them in classes="
            )
        return SoftLabels(np.hstack([1 - values, values]).astype(float), pd.Index([0, 1]))

    def add_to_one(rows: Any) -> bool:
        sums = rows.sum(axis=1)
        near = (np.abs(sums - 1) <= 0.03) & (rows >= 0).all(axis=1)  # shares may have been rounded
        return bool((near | np.isnan(rows).all(axis=1)).all())

    if not (add_to_one(values[:100]) and add_to_one(values)):
        return None
    fractions = ((values > 0) & (values < 1)).any()
    if not fractions and np.count_nonzero(values == 1) < _ONE_HOT_ROWS:
        return None
    classes = y.columns if isinstance(y, pd.DataFrame) else pd.RangeIndex(values.shape[1])
    order = sort_order(classes)
    shares = values[:, order] / values.sum(axis=1, keepdims=True)
    return SoftLabels(np.ascontiguousarray(shares, np.float64), classes[order])

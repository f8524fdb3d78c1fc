"""Read a classifier's `y` and gold, and join them to the rows of X."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import sort_order
from crowdfast._data.domain import Domain
from crowdfast._data.gold import ids_and_answers, match_gold
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import as_ids, example, locate
from crowdfast._data.vote_table import ROLES
from crowdfast._estimators import callers
from crowdfast._estimators.row_ids import RowIds, confirm_positions
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError, counted, warn
from crowdfast._votes import Votes, as_votes, load_gold

_ONE_HOT_ROWS = 30  # so many rows with a single 1 each are no coincidence of votes


@dataclass(frozen=True)
class SoftLabels:
    """Rows × classes of probabilities; NaN where a row has none."""

    probabilities: Floats
    classes: pd.Index


@dataclass(frozen=True, eq=False)
class Targets:
    """Votes or soft labels, and gold, for each row of X. Indexing selects rows."""

    labels: GroupedVotes | SoftLabels
    tasks: pd.Index
    #: The classes, sorted as scikit-learn expects, with any that only gold has.
    domain: Domain
    #: Each row's known class, or -1.
    gold: Codes | None = None
    #: Whether y was a plain sequence of labels.
    plain: bool = False

    @property
    def shape(self) -> tuple[int]:
        return (len(self.tasks),)

    def __len__(self) -> int:
        return len(self.tasks)

    def __getitem__(self, at: Any) -> Targets:
        rows, labels = np.arange(len(self), dtype=np.int32)[at], self.labels
        tasks, gold = self.tasks[rows], None if self.gold is None else self.gold[rows]
        if isinstance(labels, SoftLabels):
            labels = replace(labels, probabilities=labels.probabilities[rows])
        else:
            labels = labels.take(rows, tasks)
        known = gold is not None and gold.max(initial=-1) >= 0
        return replace(self, labels=labels, tasks=tasks, gold=gold if known else None)

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        raise InputError(
            "votes are not one label a row: pass a splitter such as cv=KFold(5, shuffle=True), "
            "and for probabilities use crowdfast.cross_val_proba"
        )

    def __repr__(self) -> str:
        return f"the labels of {counted(len(self), 'row')}, {counted(len(self.domain), 'class')}"


def read_targets(
    X: Any, y: Any, true_labels: Any = None, tasks: Any = None, **options: Any
) -> Targets:
    """Return what is known of each row of X. The options are those of `Votes`."""
    if y is None:
        raise InputError("this classifier requires y to be passed, but the target y is None")
    n_rows = callers.n_rows(X)
    if isinstance(y, Targets):
        if len(y) != n_rows or true_labels is not None or tasks is not None:
            raise InputError("aligned votes go with the rows, gold and ids that they were made for")
        return y
    ids, options = RowIds.of(X, tasks), options | {"kind": "nominal"}
    labels: GroupedVotes | SoftLabels
    if long := isinstance(y, Votes | str | os.PathLike) or {*ROLES} <= {*_column_names(y)}:
        votes = as_votes(y) if isinstance(y, Votes) else Votes(y, **options)
        given = votes.store.in_memory()
        true_labels = votes.gold_with(_by_id(true_labels, X, ids, given.classes))
        labels = _on_tasks(given, ids.for_join(X, given.tasks, "the votes"))
        if ids.positional:
            confirm_positions(X, labels)
    else:
        labels, ids = _by_row(y, ids, options)
        true_labels = _by_id(true_labels, X, ids, labels.classes)

    if isinstance(labels, SoftLabels):
        domain = Domain(labels.classes)
    else:
        labels = _sorted(labels)
        domain = labels.domain
    gold, domain = match_gold(true_labels, ids.tasks, domain)
    plain = not (long or hasattr(y, "columns")) and np.asarray(y).ndim == 1
    return Targets(labels, ids.tasks, domain, gold, plain)


def gold_by_row(true_labels: Any, X: Any, tasks: Any) -> Any:
    """Return each row's known class, or NaN."""
    ids, no_classes = RowIds.of(X, tasks), pd.Index([])
    gold = _by_id(true_labels, X, ids, no_classes)
    named, answers = ids_and_answers(gold, ids.tasks, no_classes)
    places = locate(ids.tasks, as_ids(named))
    return pd.Series(np.asarray(answers)).reindex(places).to_numpy()


def _by_row(
    y: Any, ids: RowIds, options: dict[str, Any]
) -> tuple[GroupedVotes | SoftLabels, RowIds]:
    """Read a y with a row a task. Where X has no ids, y's index supplies them."""
    if hasattr(y, "columns") and not isinstance(y, pd.DataFrame):
        y = pa.table(y).to_pandas()
    if isinstance(y, pd.DataFrame) and "task" in y.columns:
        y = y.set_index("task")
    order = None
    if isinstance(y, pd.DataFrame | pd.Series):
        index = y.index.to_flat_index()
        if ids.by_row(index):
            ids = RowIds(index) if ids.positional else ids
        elif not ids.positional:
            order = _places(ids.distinct(), index)
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asanyarray(y)
    callers.refuse_recoded(values)
    if values.ndim not in (1, 2) or (order is None and len(values) != len(ids.given)):
        raise InputError(
            f"y needs a row for each of X's {len(ids.given):,} rows, but has the shape "
            f"{values.shape}; long votes need the columns task, worker and label"
        )
    values = values.reshape(len(values), -1)
    if options.get("classes") is None and (soft := _as_soft(values, y)):
        if order is not None:
            joined = np.where(order[:, None] < 0, np.nan, soft.probabilities[order])
            soft = replace(soft, probabilities=joined)
        return soft, ids
    if isinstance(y, pd.DataFrame):
        votes = Votes.from_wide(y.reset_index(drop=True), **options).store.in_memory()
    else:
        votes = Votes(values, **options).store.in_memory()
    if votes.classes.dtype.kind == "f" and not np.isfinite(votes.classes).all():
        raise InputError("y contains infinity")
    return replace(votes, tasks=ids.tasks) if order is None else votes.take(order, ids.tasks), ids


def _places(tasks: pd.Index, index: pd.Index) -> Codes:
    """Return each task's row in y, or -1, and warn of y's other rows."""
    if not index.is_unique:
        raise InputError(f"the task {example(index[index.duplicated()])} has several rows of y")
    places = locate(tasks, index)
    if not (n_found := int(np.count_nonzero(places >= 0))):
        raise InputError(
            f"X has ids like {example(tasks)}, and y has {example(index)}; "
            "index both by task, or pass y.to_numpy() to pair them row by row"
        )
    if n_found < len(index):
        warn(f"left out {counted(len(index) - n_found, 'row')} of y for tasks with no features")
    return places


def _on_tasks(given: GroupedVotes, tasks: pd.Index) -> GroupedVotes:
    """Return the votes on these distinct tasks, in their order, and warn of any others."""
    same = tasks.equals(given.tasks)
    chosen = replace(given, tasks=tasks) if same else given.take(given.find(tasks), tasks)
    if not len(chosen):
        raise InputError("none of the tasks with features has a vote")
    if len(chosen) < len(given):
        warn(f"left out {counted(len(given) - len(chosen), 'vote')} on tasks with no features")
    return chosen


def sorted_domain(domain: Domain) -> Domain:
    """Return the classes sorted, whatever order the user listed them in."""
    return Domain(domain.labels[sort_order(domain.labels)], loose=domain.loose)


def _sorted(votes: GroupedVotes) -> GroupedVotes:
    if not votes.domain.ordered:
        return votes
    domain, n_workers = sorted_domain(votes.domain), len(votes.workers)
    labels = domain.labels
    cells, places = votes.cells.renamed(
        n_workers, len(labels), np.arange(n_workers, dtype=np.int32), locate(votes.classes, labels)
    )
    return replace(votes, domain=domain, cells=cells, codes=places.take(votes.codes))


def _by_id(gold: Any, X: Any, ids: RowIds, classes: pd.Index) -> Any:
    """Return gold by the rows' ids, once it is known that those are the ids that it means."""
    if isinstance(gold, pd.Series):
        by_row = gold.index.equals(ids.given)
    elif isinstance(gold, np.ndarray):
        by_row = gold.shape == ids.given.shape
    else:
        by_row = isinstance(gold, list | tuple) and len(gold) == len(ids.given)
    if by_row:
        return pd.Series(gold).set_axis(ids.tasks)
    if gold is not None:
        gold = load_gold(gold, ids.tasks, Domain(classes))
        named = as_ids(ids_and_answers(gold, ids.tasks, classes)[0]).unique()
        ids.for_join(X, named, "the gold labels")
    return gold


def _column_names(y: Any) -> Any:
    names = getattr(y, "column_names", None) or getattr(y, "columns", ())
    return [*names, *y.index.names] if isinstance(y, pd.DataFrame) else names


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

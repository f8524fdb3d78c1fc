"""Tables of estimates by group of tasks, and of the differences between groups."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdfast._data.matching import as_ids, example, locate
from crowdfast._diagnostics.audits.intervals import Audited, Estimates
from crowdfast._utils.arrays import Codes, Flags
from crowdfast._utils.errors import InputError

MOST_COMPARED = 100  # groups, which make 4,950 differences

_SAFETY = 1.1  # an audit's width is itself an estimate, so a plan adds a tenth


@dataclass(frozen=True, eq=False)
class Groups:
    """Each task's place among `names`, or -1 for a task that is left out."""

    codes: Codes
    names: pd.Index

    @classmethod
    def of(
        cls, by: Any, tasks: pd.Index, kept: pd.DataFrame | None, among: Flags, option: str = "by"
    ) -> Groups:
        """Group some tasks by kept columns' names, a Series, frame or dict by id, or a function."""
        columns = _columns(by, tasks, kept, option)
        several = columns.shape[1] > 1
        among = among & columns.notna().all(axis=1).to_numpy()
        codes = np.full(len(tasks), -1, np.int32)
        try:
            values = pd.MultiIndex.from_frame(columns) if several else pd.Index(columns.iloc[:, 0])
            codes[among], names = (values if among.all() else values[among]).factorize(
                option == "by"
            )
        except TypeError as error:
            raise InputError(f"the values of {option} cannot name groups: {error}") from None
        if not len(names):
            raise InputError(f"{option} has no value for any task with votes")
        return cls(codes, cast("pd.Index", names).set_names([*columns.columns]))


def _columns(by: Any, tasks: pd.Index, kept: pd.DataFrame | None, option: str) -> pd.DataFrame:
    """Return the values to group by, with a row for each task."""
    known = [] if kept is None else [*kept.columns]
    if isinstance(by, str) or (isinstance(by, list | tuple) and len(by) != len(tasks)):
        names = [by] if isinstance(by, str) else [*by]
        if kept is not None and names and all(name in known for name in names):
            return kept[names]
        raise InputError(
            f"{option} names {names[:3]}, but the votes were read with the columns {known} kept; "
            "add it to keep= where they are read, or give a Series by task"
        )
    if callable(by):
        return pd.DataFrame({"group": [by(task) for task in tasks]})
    if isinstance(by, Mapping):
        by = pd.Series([*by.values()], as_ids([*by]))
    if not isinstance(by, pd.Series | pd.DataFrame):
        raise InputError(
            f"{option} must be a kept column's name, a Series or dict by task id, or a function "
            f"of the id, not a {type(by).__name__}: tasks are matched by id, never by position"
        )
    table = by.to_frame(by.name or "group") if isinstance(by, pd.Series) else by
    if table.index.equals(tasks):
        return table
    ids = table.index.to_flat_index()
    if not ids.is_unique:  # a row a vote, say
        first = ~ids.duplicated()
        codes = table.reset_index(drop=True).apply(lambda column: column.factorize()[0]).to_numpy()
        if (clash := (codes != codes[first][ids[first].get_indexer(ids)]).any(axis=1)).any():
            raise InputError(f"{option} gives the task {example(ids, clash.argmax())} two values")
        table, ids = table[first], ids[first]
    rows = locate(tasks, ids)
    if rows.max() < 0:
        raise InputError(
            f"no id of {option} matches a task: it has ids like {example(ids)}, and the votes "
            f"have {example(tasks)}"
        )
    return table.reset_index(drop=True).convert_dtypes().reindex(rows)


def columns_of(found: Estimates, level: float, name: str, n_tasks: Any) -> dict[str, Any]:
    """Return the columns that every table of estimates has. The first is called `name`."""
    low, high = found.interval(level)
    return {
        name: found.value,
        "low": low,
        "high": high,
        "n_tasks": np.asarray(n_tasks, np.int64),
        "n_audited": found.n_audited.astype(np.int64),
        "basis": np.where(np.isnan(low), "unaudited", "audited"),
    }


def differences(
    audited: Audited, groups: Groups, pairs: Groups | None, level: float
) -> pd.DataFrame:
    """Return the mean of each group less that of each later one. `audited` has a row a task.

    With `pairs`, two groups are compared on the prompts that both have.
    """
    names = groups.names.to_flat_index()
    if not 2 <= len(names) <= MOST_COMPARED:
        raise InputError(f"by must make 2 to {MOST_COMPARED} groups, not {len(names):,}")
    codes = groups.codes if pairs is None else np.where(pairs.codes < 0, -1, groups.codes)
    order = np.argsort(codes.astype(np.int8), kind="stable")
    members = np.split(order, np.cumsum(np.bincount(codes + 1, minlength=len(names) + 1)))[1:-1]

    rows, index = [], []
    for first, second in combinations(range(len(names)), 2):
        sides = [members[first], members[second]]
        if pairs is not None:
            met = np.zeros((2, len(pairs.names)), bool)
            met[0, pairs.codes[sides[0]]] = met[1, pairs.codes[sides[1]]] = True
            sides = [side[(met[0] & met[1])[pairs.codes[side]]] for side in sides]
        if len(at := np.concatenate(sides)):
            arrays = audited.outcome[at], audited.sampled[at], audited.predictors.take(at, 0)
            side = np.repeat([0, 1], [len(side) for side in sides])
            two = replace(Audited(*arrays), bounds=audited.bounds, groups=side)
            found = two.difference(None if pairs is None else pairs.codes[at])
            rows.append(columns_of(found, level, "difference", [len(at)]))
            index.append((first, second))
    if not rows:
        raise InputError("no two groups share a value of paired_by, so nothing can be paired")
    table = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    sides = [names[side].to_numpy() for side in np.transpose(index)]
    return pd.DataFrame(table, pd.MultiIndex.from_arrays(sides, names=["first", "second"]))


def more_audits(needed: float, n_audited: int, n_open: int) -> int | None:
    """Return the tasks to add to an audit that needs this many; None if there are too few."""
    if needed <= n_audited:
        return 0
    if not needed - n_audited <= n_open:
        return None
    return min(math.ceil(needed * _SAFETY) - n_audited, n_open)

"""Each class's rate, overall or by group, and the differences between groups' rates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.matching import as_index
from crowdfast._diagnostics.audits.by_group import Groups, columns_of, differences, more_audits
from crowdfast._diagnostics.audits.intervals import Audited, Estimates, standard_errors
from crowdfast._diagnostics.labels.evidence import Evidence
from crowdfast._kernels import _tasks
from crowdfast._utils.arrays import Codes, Floats, Offsets
from crowdfast._utils.errors import InputError

MOST_RATES = 5_000_000  # groups × classes

_MOST_LABELS = 100  # classes that are all compared, if none is named


def rates(found: Evidence, level: float, by: Any) -> pd.DataFrame:
    """Return the table that `AuditAdvice.rates` describes."""
    groups, classes = _groups(found, by), found.domain.labels
    n_tasks = np.bincount(groups.codes + 1)[1:]
    by_class = [columns_of(each, level, "rate", n_tasks) for each in _by_class(found, groups)]
    columns = {name: np.column_stack([each[name] for each in by_class]) for name in by_class[0]}
    rate = columns["rate"]
    rate /= rate.sum(axis=1, keepdims=True)  # each class had slopes of its own
    columns |= {"low": np.minimum(columns["low"], rate), "high": np.maximum(columns["high"], rate)}

    index: pd.Index = classes
    if by is not None:
        keys = groups.names.to_frame(index=False)
        levels = [keys[name].repeat(len(classes)) for name in keys]
        index = pd.MultiIndex.from_arrays(
            [*levels, classes[np.tile(range(len(classes)), len(keys))]]
        )
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index)


def compare(found: Evidence, by: Any, label: Any, paired_by: Any, level: float) -> pd.DataFrame:
    """Return the table that `AuditAdvice.compare` describes."""
    votes, classes = found.tasks.votes, found.domain.labels
    groups, pairs = Groups.of(by, votes.tasks, votes.kept, found.voted), None
    if paired_by is not None:
        pairs = Groups.of(paired_by, votes.tasks, votes.kept, found.voted, "paired_by")
    if label is None and len(classes) <= _MOST_LABELS:
        tables = [
            differences(_of_class(found, k), groups, pairs, level) for k in range(len(classes))
        ]
        return pd.concat(tables, keys=classes).reorder_levels([1, 2, 0])
    (k,) = [-1] if label is None else found.domain.locate(as_index([label]))
    if k < 0:
        raise InputError(f"label must be one of the classes {classes[:12].tolist()}, not {label!r}")
    return differences(_of_class(found, k), groups, pairs, level)


def _of_class(found: Evidence, k: int) -> Audited:
    """Return whether each task is of one class."""
    tasks, at, n_tasks = found.tasks, found.places, len(found.gold)
    outcome, predictors = np.full(n_tasks, np.nan), np.zeros((n_tasks, 2))
    outcome[at] = found.gold[at] == k
    for own in np.flatnonzero(found.among == k):  # none, if only gold has the class
        chosen, share = np.full(n_tasks, own, np.int32), np.empty(n_tasks)
        _tasks.support(tasks.votes.offsets, tasks.votes.codes, tasks.cell_labels, chosen, share)
        predictors[:, 0], predictors[:, 1] = found.chance(chosen), share
    return Audited(outcome, found.sampled, predictors)


def audits_for_rates(found: Evidence, width: float, level: float, by: Any) -> int | None:
    """Return the further audited tasks at which no rate's interval is wider than `width`."""
    groups, n_audited = _groups(found, by), len(found.sample)
    n_tasks, n_open = np.bincount(groups.codes + 1)[1:], int(np.count_nonzero(found.open))
    needed = []
    for each in _by_class(found, groups):
        # With no audit, plan for predictions that are of no use, and off by ten points.
        rate = np.clip(0.5, each.value - 0.1, each.value + 0.1)
        alone = (2 * standard_errors(level) / width) ** 2 * rate * (1 - rate)
        alone = np.where(alone > n_tasks, np.inf, alone * np.count_nonzero(found.voted) / n_tasks)
        growth = np.where(each.n_audited > 0, each.growth(width, level) * n_audited, alone)
        needed.append(growth.max())
    return more_audits(max(needed), n_audited, n_open)


def _groups(found: Evidence, by: Any) -> Groups:
    votes = found.tasks.votes
    if by is None:
        return Groups(found.voted.astype(np.int32) - 1, pd.Index([None]))
    return Groups.of(by, votes.tasks, votes.kept, found.voted)


def _by_class(found: Evidence, groups: Groups) -> Iterator[Estimates]:
    """Estimate each class's rates. A group's tasks without gold are one row, of their means."""
    n_groups, n_classes = len(groups.names), len(found.domain)
    if n_groups * n_classes > MOST_RATES:
        raise InputError(
            f"{n_groups:,} groups × {n_classes:,} classes is past the limit of {MOST_RATES:,} rates"
        )
    at = found.places[groups.codes[found.places] >= 0]
    unknown = groups.codes.copy()
    unknown[at] = -1
    sizes = np.bincount(unknown + 1, minlength=n_groups + 1)[1:]
    weights = np.append(np.ones(len(at)), sizes).astype(np.float64)

    predictors = np.zeros((n_classes, len(weights), 2))
    chances = np.vstack([found.rows(at), found.tasks.totals(unknown, n_groups)])
    for column, sums in enumerate([chances, _shares(found, at, unknown, n_groups)]):
        predictors[found.among, :, column] = sums.T / np.maximum(weights, 1)
    sampled = np.append(found.sampled[at], np.zeros(n_groups, bool))
    codes = np.append(groups.codes[at], np.arange(n_groups)).astype(np.int64)
    for k in range(n_classes):
        outcome = np.append(found.gold[at] == k, np.full(n_groups, np.nan))
        yield Audited(outcome, sampled, predictors[k], groups=codes, weights=weights).means()


def _shares(found: Evidence, own: Offsets, groups: Codes, n_groups: int) -> Floats:
    """Return the shares of votes on each of the `own` tasks, then their sums over each group."""
    rows = np.where(groups < 0, groups, groups + np.int32(len(own)))
    rows[own] = np.arange(len(own))
    tasks, totals = found.tasks, np.zeros((len(own) + n_groups, len(found.among)))
    _tasks.add_shares(tasks.votes.offsets, tasks.votes.codes, tasks.cell_labels, rows, totals)
    return totals

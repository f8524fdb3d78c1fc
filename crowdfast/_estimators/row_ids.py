"""Which task each row of X is. A row's position stands for its id only where that is safe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import as_ids, example, locate
from crowdfast._estimators import callers
from crowdfast._utils.errors import InputError

_SAMPLE, _COLUMNS = 1000, 2000  # the most rows and features that a join by position is tested on
_SHUFFLES = 199  # a wrong join beats them all once in 200 times
_NAME_THEM = (
    "give X as a frame indexed by task, or pass tasks= with each row's id "
    "(tasks=range(len(X)) if row i is task i)"
)


@dataclass(frozen=True, eq=False)
class RowIds:
    """The ids that came with X. They may repeat, which matters only if something is joined."""

    given: pd.Index
    #: Whether they are only the positions of an array's rows.
    positional: bool = False

    @classmethod
    def of(cls, X: Any, tasks: Any) -> RowIds:
        """Take the ids from `tasks`, or else from X's index, even if a pipeline has dropped it."""
        n_rows = callers.n_rows(X)
        if tasks is not None:
            ids = cls(as_ids(tasks).rename("task"))
            if len(ids.given) != n_rows:
                raise InputError(f"tasks has {len(ids.given):,} ids, but X has {n_rows:,} rows")
            ids.distinct()
            return ids
        for source in (callers.before_pipeline(X), X):
            if isinstance(source, pd.DataFrame | pd.Series):
                return cls(source.index.to_flat_index())
        return cls(pd.RangeIndex(n_rows), positional=True)

    @property
    def tasks(self) -> pd.Index:
        """A distinct name for each row."""
        return (self.given if self.given.is_unique else pd.RangeIndex(len(self.given))).rename(
            "task"
        )

    def distinct(self) -> pd.Index:
        """Return the ids, for a join."""
        if not self.given.is_unique:
            twice = example(self.given[self.given.duplicated()])
            raise InputError(f"the task {twice} has several rows of X; {_NAME_THEM}")
        return self.tasks

    def for_join(self, X: Any, other: pd.Index, what: str) -> pd.Index:
        """Return the ids to which `what`, which names the `other` tasks, can be joined."""
        if self.positional and (callers.is_fold(X) or locate(other, self.given).min(initial=0) < 0):
            raise InputError(f"{what} are by task id, but X's rows have no ids; {_NAME_THEM}")
        return self.distinct()

    def by_row(self, index: pd.Index) -> bool:
        """Return whether a frame with this index goes with X row by row, and not by id."""
        if len(index) != len(self.given):
            return False
        if self.positional or index.equals(self.given):
            return True
        if not (_is_default(index) or _is_default(self.given)):
            return False
        shared = locate(index, self.given.unique()) >= 0
        if shared.any() and not (shared.all() and _is_default(self.given)):
            raise InputError(
                "X and y have different indexes, and one only counts its rows, so they could be "
                "joined by id or row by row; index both by task, or pass y.to_numpy()"
            )
        return not shared.any()


def confirm_positions(X: Any, votes: GroupedVotes) -> None:
    """Refuse to take row i for task i, unless the features then say something of the votes.

    This is a permutation test of the features' correlations with the share of each label.
    """
    rng = np.random.default_rng(0)
    voted = np.flatnonzero(votes.votes_per_task)
    rows = np.sort(rng.choice(voted, min(_SAMPLE, len(voted)), replace=False)).astype(np.int32)
    chosen = votes.take(rows, votes.tasks[rows])
    shares = np.zeros((len(rows), len(votes.classes)))
    tasks = np.repeat(np.arange(len(rows)), chosen.votes_per_task)
    np.add.at(shares, (tasks, votes.cells.label[chosen.codes]), 1 / chosen.votes_per_task[tasks])
    shares -= shares.mean(axis=0)
    shares = shares @ np.linalg.svd(shares, full_matrices=False)[2][:3].T  # the main contrasts
    shuffled = np.hstack([shares, *(rng.permutation(shares) for _ in range(_SHUFFLES))])
    if (x := _standardised(X, rows)) is not None:
        # Fourth powers notice a few telling features among many, and many weak ones too.
        strength = np.square(np.square(x.T @ shuffled)).sum(axis=0)
        strength = strength.reshape(_SHUFFLES + 1, -1).sum(axis=1)
        if not strength[0] <= strength[1:].max():  # a fit will name any NaN
            return
    raise InputError(
        "the votes are by task id, but X's rows have no ids, and nothing in the features shows "
        f"that row i is task i; {_NAME_THEM}"
    )


def _standardised(X: Any, rows: Any) -> Any:
    """Return some rows with features of variance 1, or None if X is not a matrix of numbers."""
    if sparse.issparse(X):
        x = sparse.csr_array(X)[rows]
        x = x[:, np.argsort(-np.bincount(x.indices, minlength=x.shape[1]))[:_COLUMNS]].toarray()
    elif (x := np.asarray(X)).ndim == 2 and x.dtype.kind in "biuf":
        x = x[rows, :_COLUMNS]
    else:
        return None
    with np.errstate(all="ignore"):
        x = x - x.mean(axis=0, dtype=np.float64)
        return x / np.where(x.any(axis=0), x.std(axis=0), 1)


def _is_default(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))

"""Each task's class probabilities, wherever they are held."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from crowdfast._data.cells import sum_by
from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._engine import passes
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _tasks, _workers
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers, Offsets
from crowdfast._utils.memory import check_memory

_DIGITS = 9  # probabilities that agree this far tie


class VoteCounts(NamedTuple):
    """Votes counted against a posterior, on the cells of the votes."""

    #: Cells × classes or, if collapsed, cells × (right, wrong).
    counts: Floats
    #: Cells × 4: how much those counts are worth, as `_workers.count` describes.
    checks: Floats
    #: The tasks in each class.
    totals: Floats

    @classmethod
    def zeros(cls, n_cells: int, width: int, n_classes: int) -> VoteCounts:
        return cls(np.zeros((n_cells, width)), np.zeros((n_cells, 4)), np.zeros(n_classes))

    def add(
        self,
        offsets: Offsets,
        codes: Codes,
        labels: Codes,
        posterior: Floats,
        gold: Codes | None,
        least: int,
    ) -> None:
        """Count the votes on some more tasks."""
        _workers.count(offsets, codes, labels, posterior, gold, least, self.counts, self.checks)
        self.totals[:] += np.einsum("ik->k", posterior)


class Posterior(Protocol):
    """Results by task. On a cluster, the series and frames are Dask's."""

    @property
    def in_memory(self) -> LocalPosterior | None:
        """The same as arrays, unless it is on a cluster."""

    @property
    def labels(self) -> Any:
        """Each task's likeliest class, or nothing if there is no evidence for any."""

    @property
    def frame(self) -> Any:
        """Tasks × classes."""

    def table(self) -> Any:
        """Return each task's label and runner-up, their probabilities, its votes, and any tie."""

    def top_table(self, n: int) -> Any:
        """Return a row for each of a task's `n` likeliest classes."""

    def class_table(self) -> Any:
        """Return each class's probability, and its number of votes."""

    def count(self, least: int, collapsed: bool = False) -> VoteCounts:
        """Count the votes. One is checked if its task has gold or at least `least` votes."""


@dataclass(frozen=True, eq=False)
class LocalPosterior(ABC):
    """A posterior in this process's memory, made into frames on first use.

    Only `values`, `frame` and `class_table` need room for tasks × classes.
    """

    votes: GroupedVotes
    domain: Domain
    gold: Codes | None

    if TYPE_CHECKING:

        @property
        def values(self) -> Floats:
            """Tasks × classes."""

        @property
        def labels_unvoted(self) -> bool:
            """Whether a task with no votes has a label, from features or silent rules."""

    @abstractmethod
    def top(self, n: int) -> tuple[Codes, Floats]:
        """Return tasks × n of the likeliest classes, or -1 if no more can be, and their chances."""

    @abstractmethod
    def chance(self, chosen: Codes) -> Floats:
        """Return the probability of one class for each task."""

    @abstractmethod
    def chance_by_vote(self) -> Floats:
        """Return the probability that each of the votes is right."""

    @abstractmethod
    def rows(self, places: Integers) -> Floats:
        """Return some tasks' probabilities of every class."""

    @abstractmethod
    def totals(self, groups: Codes, n_groups: int) -> Floats:
        """Return groups × classes: the sum over each group's tasks. The group -1 is left out."""

    @abstractmethod
    def count(self, least: int, collapsed: bool = False) -> VoteCounts: ...

    @property
    @abstractmethod
    def _choice(self) -> tuple[Codes, Flags]:
        """Each task's likeliest class, and whether another ties with it."""

    @abstractmethod
    def _runners_up(self) -> tuple[Floats, Codes, Floats]:
        """Return new arrays of the likeliest class's chance, the next class, and its chance."""

    @abstractmethod
    def _dense(self) -> Floats:
        """Return a new tasks × classes array."""

    @property
    def in_memory(self) -> Self:
        return self

    @property
    def classes(self) -> pd.Index:
        return self.domain.labels

    @property
    def argmax(self) -> Codes:
        """Each task's likeliest class, even if it is `blank`."""
        return self._choice[0]

    @cached_property
    def blank(self) -> Flags | None:
        """Which tasks have no evidence, and so no label; None if all have some."""
        offsets = self.votes.offsets
        if self.labels_unvoted or not (blank := offsets[1:] == offsets[:-1]).any():
            return None
        return blank if self.gold is None else blank & (self.gold < 0)

    @cached_property
    def cell_labels(self) -> Codes:
        """The label of each of the votes' cells, as a column of the posterior."""
        votes = self.votes
        if votes.classes is self.classes:
            return votes.cells.label
        return locate(votes.classes, self.classes, loosely=True)[votes.cells.label]

    def column(self, label: int) -> Floats:
        """Return each task's probability of one class."""
        return self.chance(np.full(len(self.votes.tasks), label, np.int32))

    @cached_property
    def labels(self) -> pd.Series:
        return pd.Series(self._named(), self.votes.tasks, name="agg_label", copy=False)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._dense(), self.votes.tasks, self.classes, copy=False)

    def table(self) -> pd.DataFrame:
        tied, (confidence, second, second_confidence) = self._choice[1].copy(), self._runners_up()
        if (blank := self.blank) is not None:
            confidence[blank] = second_confidence[blank] = np.nan
            second[blank], tied[blank] = -1, False
        columns = {
            "label": self._named(),
            "confidence": confidence,
            "n_votes": self.votes.votes_per_task,
            "tie": tied,
            "runner_up": optional(self.classes, second),
            "runner_up_confidence": second_confidence,
        }
        return pd.DataFrame(columns, self.votes.tasks, copy=False)

    def top_table(self, n: int) -> pd.DataFrame:
        n, n_tasks = min(n, len(self.domain)), len(self.votes.tasks)
        check_memory(7 * n * n_tasks, f"a table of {n:,} classes a task", "ask for fewer")
        top, chances = self.top(n)
        if self.blank is not None:
            top[self.blank] = -1
        task, rank = np.nonzero(top >= 0)
        columns = {
            "rank": rank + 1,
            "label": self.classes.array.take(top[task, rank]),
            "probability": chances[task, rank],
        }
        return pd.DataFrame(columns, self.votes.tasks[task], copy=False)

    def class_table(self) -> pd.DataFrame:
        votes, shape = self.votes, (len(self.votes.tasks), len(self.domain))
        check_memory(3 * shape[0] * shape[1], *self._too_large(shape[0]))
        places = np.repeat(np.arange(shape[0]) * shape[1], votes.votes_per_task)
        counts = np.bincount(places + self.cell_labels[votes.codes], None, shape[0] * shape[1])
        chances = self._dense()
        if self.blank is not None:
            chances[self.blank] = np.nan
        parts = {"probability": chances, "votes": counts.reshape(shape)}
        frames = [
            pd.DataFrame(values, votes.tasks, [f"{name}_{label}" for label in self.classes])
            for name, values in parts.items()
        ]
        return pd.concat(frames, axis=1)

    def _collapsed_counts(self, least: int) -> VoteCounts:
        """Count right and wrong votes, with the checks of `_workers.count`."""
        votes, right, lengths = self.votes, self.chance_by_vote(), self.votes.votes_per_task
        known = np.zeros(len(lengths), bool) if self.gold is None else self.gold >= 0
        on_gold, checked = np.repeat(known, lengths), np.repeat(known | (lengths >= least), lengths)
        by_vote = right, 1 - right, right * (1 - right), checked, on_gold, on_gold * right
        sums = np.column_stack([np.bincount(votes.codes, x, len(votes.cells)) for x in by_vote])
        totals = self.totals(np.zeros(len(lengths), np.int32), 1)[0]
        return VoteCounts(np.maximum(sums[:, :2], 0), sums[:, 2:].astype(float), totals)

    def _too_large(self, n_tasks: int) -> tuple[str, str]:
        what = f"a table of {n_tasks:,} tasks × {len(self.domain):,} classes"
        return what, "top_labels(n), or --top, gives each task's likeliest few"

    def _named(self) -> Any:
        if self.blank is None or not self.blank.any():
            return self.classes.array.take(self.argmax)
        return nullable(self.classes).take(np.where(self.blank, -1, self.argmax), allow_fill=True)


@dataclass(frozen=True, eq=False)
class DensePosterior(LocalPosterior):
    """The probability of every class for each task of `votes`."""

    values: Floats
    labels_unvoted: bool = False

    def top(self, n: int) -> tuple[Codes, Floats]:
        top = np.argsort(-self.values.round(_DIGITS), axis=1, kind="stable")[:, :n]
        chances = np.take_along_axis(self.values, top, axis=1)
        return np.where(chances > 0, top, -1).astype(np.int32), chances

    def chance(self, chosen: Codes) -> Floats:
        return self.values[np.arange(len(chosen)), chosen]

    def chance_by_vote(self) -> Floats:
        tasks = np.repeat(np.arange(len(self.values)), self.votes.votes_per_task)
        return self.values[tasks, self.cell_labels[self.votes.codes]]

    def rows(self, places: Integers) -> Floats:
        return self.values[places]

    def totals(self, groups: Codes, n_groups: int) -> Floats:
        return sum_by(np.ascontiguousarray(groups, np.int32), n_groups, self.values)

    def count(self, least: int, collapsed: bool = False) -> VoteCounts:
        if collapsed:
            return self._collapsed_counts(least)
        blocks = ThreadBackend.split(Rows.of(self.votes, self.gold, self.values), len(self.domain))
        return blocks.sum(count_votes, self.cell_labels, least)

    @cached_property
    def _choice(self) -> tuple[Codes, Flags]:
        return passes.choose(self.values)

    def _runners_up(self) -> tuple[Floats, Codes, Floats]:
        chosen = self.argmax
        second, confidence, second_confidence = np.empty_like(chosen), *np.empty((2, len(chosen)))
        _tasks.runners_up(self.values, chosen, passes.TIE, confidence, second, second_confidence)
        return confidence, second, second_confidence

    def _dense(self) -> Floats:
        check_memory(self.values.size, *self._too_large(len(self.values)))
        return self.values.copy()


def nullable(values: pd.Index) -> Any:
    """Return the values in an array that can have gaps, in which whole numbers stay whole."""
    return pd.array(values.to_numpy()) if values.dtype.kind in "biu" else values.array


def optional(values: pd.Index, codes: Integers) -> pd.Categorical[Any]:
    """Return values[codes] as categories, missing where a code is -1."""
    return pd.Categorical.from_codes(codes, values.rename(None), validate=False)


def count_votes(rows: Rows, labels: Codes, least: int) -> VoteCounts:
    """Return what `Posterior.count` does, for rows whose features are a posterior."""
    n_classes = rows.features.shape[1]
    found = VoteCounts.zeros(rows.n_cells, n_classes, n_classes)
    found.add(rows.offsets, rows.cells, labels, rows.features, rows.gold, least)
    return found

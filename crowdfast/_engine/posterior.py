"""Each task's class probabilities, wherever they are held."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._engine import passes
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _tasks, _workers
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers


class VoteCounts(NamedTuple):
    """Votes counted against a posterior, on the cells of the votes."""

    #: Cells × classes.
    counts: Floats
    #: Cells × 3: how much those counts are worth, as `_workers.count` describes.
    checks: Floats
    #: The tasks in each class.
    totals: Floats


class Posterior(Protocol):
    """Results by task. On a cluster, the series and frames are Dask's."""

    @property
    def in_memory(self) -> DensePosterior | None:
        """The same as arrays, unless it is on a cluster."""

    @property
    def labels(self) -> Any:
        """Each task's likeliest class, or nothing if there is no evidence for any."""

    @property
    def frame(self) -> Any:
        """Tasks × classes."""

    def table(self) -> Any:
        """Return each task's label and runner-up, their probabilities, its votes, and any tie."""

    def count(self, least: int) -> VoteCounts:
        """Count the votes. One is checked if its task has gold or at least `least` votes."""


@dataclass(frozen=True, eq=False)
class DensePosterior:
    """The probability of every class for each task of `votes`, made into frames on first use."""

    votes: GroupedVotes
    domain: Domain
    gold: Codes | None
    values: Floats
    #: Whether a task with no votes has a label all the same, from features or silent rules.
    labels_unvoted: bool = False

    @property
    def in_memory(self) -> DensePosterior:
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

    @cached_property
    def labels(self) -> pd.Series:
        return pd.Series(self._named(), self.votes.tasks, name="agg_label", copy=False)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, self.votes.tasks, self.classes, copy=True)

    def table(self) -> pd.DataFrame:
        chosen, tied = self.argmax, self._choice[1].copy()
        second, confidence, second_confidence = np.empty_like(chosen), *np.empty((2, len(chosen)))
        _tasks.runners_up(self.values, chosen, passes.TIE, confidence, second, second_confidence)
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

    def count(self, least: int) -> VoteCounts:
        rows = Rows.of(self.votes, self.gold, self.values)
        blocks = ThreadBackend.split(rows, len(self.domain))
        return blocks.sum(count_votes, self.cell_labels, least)

    @cached_property
    def _choice(self) -> tuple[Codes, Flags]:
        return passes.choose(self.values)

    def _named(self) -> Any:
        if self.blank is None or not self.blank.any():
            return self.classes.array.take(self.argmax)
        return nullable(self.classes).take(np.where(self.blank, -1, self.argmax), allow_fill=True)


def nullable(values: pd.Index) -> Any:
    """Return the values in an array that can have gaps, in which whole numbers stay whole."""
    return pd.array(values.to_numpy()) if values.dtype.kind in "biu" else values.array


def optional(values: pd.Index, codes: Integers) -> pd.Categorical[Any]:
    """Return values[codes] as categories, missing where a code is -1."""
    return pd.Categorical.from_codes(codes, values.rename(None), validate=False)


def count_votes(rows: Rows, labels: Codes, least: int) -> VoteCounts:
    """Return what `Posterior.count` does, for rows whose features are a posterior."""
    posterior = rows.features
    counts, checks = np.zeros((rows.n_cells, posterior.shape[1])), np.zeros((rows.n_cells, 3))
    _workers.count(rows.offsets, rows.cells, labels, posterior, rows.gold, least, counts, checks)
    return VoteCounts(counts, checks, np.einsum("ik->k", posterior))

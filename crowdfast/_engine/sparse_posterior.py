"""The posterior of tasks with many classes. No tasks × classes table is made until asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine import passes
from crowdfast._engine.posterior import DensePosterior, LocalPosterior, VoteCounts
from crowdfast._engine.sparse_rows import SparseRows
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers
from crowdfast._utils.memory import check_memory

_PIECE = 2**20  # entries of a dense table that are made at a time


@dataclass(frozen=True, eq=False)
class SparsePosterior(LocalPosterior):
    """Each task's voted classes, and one remainder that the others share by their prevalence."""

    sparse: SparseRows
    labels_unvoted: bool = False

    @cached_property
    def values(self) -> Floats:
        return self._dense()

    def top(self, n: int) -> tuple[Codes, Floats]:
        return self.sparse.top(n, passes.TIE)

    def chance(self, chosen: Codes) -> Floats:
        each = np.arange(len(chosen) + 1, dtype=np.int64)
        return self.sparse.look_up(each, np.ascontiguousarray(chosen, np.int32))

    def rows(self, places: Integers) -> Floats:
        check_memory(len(places) * len(self.domain), *self._too_large(len(places)))
        return self.sparse.dense(places)

    def totals(self, groups: Codes, n_groups: int) -> Floats:
        return self.sparse.totals(groups, n_groups)

    def chance_by_vote(self) -> Floats:
        return self.sparse.look_up(self.votes.offsets, self.cell_labels[self.votes.codes])

    def count(self, least: int, collapsed: bool = False) -> VoteCounts:
        if not collapsed:
            return self._count_in_pieces(least)
        return self._collapsed_counts(least)

    @cached_property
    def _choice(self) -> tuple[Codes, Flags]:
        top, chances = self._top_two
        return np.ascontiguousarray(top[:, 0]), chances[:, 1] >= chances[:, 0] - passes.TIE

    @cached_property
    def _top_two(self) -> tuple[Codes, Floats]:
        return self.top(2)

    def _runners_up(self) -> tuple[Floats, Codes, Floats]:
        top, chances = self._top_two
        return chances[:, 0].copy(), top[:, 1].copy(), chances[:, 1].copy()

    def _dense(self) -> Floats:
        return self.rows(np.arange(len(self.sparse)))

    def _count_in_pieces(self, least: int) -> VoteCounts:
        """Count by class, through a dense posterior of a few tasks at a time."""
        votes, n_classes = self.votes, len(self.domain)
        found = VoteCounts.zeros(len(votes.cells), n_classes, n_classes)
        step = 1 + _PIECE // n_classes
        for first in range(0, len(self.sparse), step):
            at = slice(first, min(first + step, len(self.sparse)))
            gold = None if self.gold is None else self.gold[at]
            values = self.sparse.dense(np.arange(at.start, at.stop))
            offsets = votes.offsets[at.start : at.stop + 1]
            found.add(offsets, votes.codes, self.cell_labels, values, gold, least)
        return found


def local_posterior(
    votes: GroupedVotes, domain: Domain, gold: Codes | None, values: Any, labels_unvoted: bool
) -> LocalPosterior:
    """Label what a pass wrote, whether it was dense or sparse."""
    kind = SparsePosterior if isinstance(values, SparseRows) else DensePosterior
    return kind(votes, domain, gold, values, labels_unvoted)

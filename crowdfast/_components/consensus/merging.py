"""Sources: workers whose votes on one task count as one vote, cast in their leader's name."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdfast._components.consensus.pooling import extended
from crowdfast._data.cells import Cells, sum_by
from crowdfast._engine.batch import Batch
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._kernels import _dependence
from crowdfast._utils.arrays import Codes, Floats, Integers


@dataclass(frozen=True, eq=False)
class Sources:
    """Who belongs together. A worker's own repeated votes do too."""

    #: The worker whom each worker follows, or -1.
    leaders: Codes
    #: Each worker's say in the label of their source: about 1, with the better breaking ties.
    say: Floats
    #: Whether votes are merged. They are not if that would leave nothing to compare them with.
    merges: bool

    @classmethod
    def of(cls, leaders: Codes, say: Floats) -> Sources:
        return cls(leaders, say, int(np.count_nonzero(leaders < 0)) > 1)

    @cached_property
    def roots(self) -> Codes:
        """The worker in whose name each worker's source votes."""
        roots = np.where(self.leaders < 0, np.arange(len(self.leaders)), self.leaders)
        for _ in range(len(roots).bit_length() if self.leaders.max(initial=-1) >= 0 else 0):
            roots = roots[roots]
        return roots.astype(np.int32)

    def joining(self, groups: Iterable[Integers], merit: Floats) -> Sources:
        """Return these sources with each group of workers in one, led by the one of most merit."""
        leaders, roots = self.leaders.copy(), self.roots.copy()
        for group in groups:
            tops = np.unique(roots[group])
            leader = tops[merit[tops].round(6).argmax()]
            leaders[tops[tops != leader]] = leader
            roots[np.isin(roots, tops)] = leader
        return Sources.of(leaders, self.say)

    def merger(self, cells: Cells) -> Merger:
        """Return what merges votes on these cells, which may have further workers."""
        roots = np.append(self.roots, np.arange(len(self.roots), cells.n_workers, dtype=np.int32))
        say = extended(self.say, cells, 1).take(cells.worker)
        if not self.merges or self.leaders.max(initial=-1) < 0:
            if cells.heard.max(initial=-1) < 0:
                return Merger(cells, None, say, self.merges)
            return Merger(*cells.unheard, say, self.merges)
        alone, sizes = np.full_like(cells.heard, -1), (cells.n_workers, cells.n_classes)
        return Merger(*Cells.distinct(*sizes, roots[cells.worker], alone, cells.label), say, True)


@dataclass(frozen=True, eq=False)
class Merger:
    """Turns rows of workers' votes into rows of sources' votes."""

    #: The sources' cells, and which of them each cell of the workers is; None if they are the same.
    cells: Cells
    places: Codes | None
    say: Floats
    merges: bool

    def rows(self, rows: Rows) -> Rows:
        """Return the same tasks with one vote from each source."""
        cells, places = self.cells, self.places
        if places is None:
            if not (self.merges and _dependence.has_repeats(rows, cells.worker, cells.n_workers)):
                return rows
            places = np.arange(len(cells), dtype=np.int32)
        if not self.merges:
            return rows.with_votes(places.take(rows.votes), len(cells))
        offsets, votes = np.empty(len(rows) + 1, np.int64), np.empty(len(rows.votes), np.int32)
        _dependence.merge(rows, places, self.say, cells.worker, cells.n_workers, offsets, votes)
        return replace(rows, offsets=offsets, cells=votes[: offsets[-1]], n_cells=len(cells))

    def batch(self, batch: Batch) -> Batch:
        """Return a batch for sums over the merged votes, whose `tasks` must not be read."""
        merged = Batch(self.cells, batch.tasks, batch.n_votes, batch.overlap, batch.has_gold)
        merged.compact = batch.compact.map(self.rows)
        return merged

    def counts(self, counts: Floats) -> Floats:
        """Return workers' counts as their sources'."""
        return counts if self.places is None else sum_by(self.places, len(self.cells), counts)

    def statistics(self, statistics: Statistics) -> Statistics:
        """Return workers' statistics as their sources'."""
        return replace(statistics, cells=self.cells, by_cause=self.counts(statistics.counts)[None])

"""A block of tasks as the kernels read it, and its rearrangements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdfast._data.answer_groups import take_values
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.grouping import take_tasks
from crowdfast._data.numbering import number_integers
from crowdfast._kernels import _rows
from crowdfast._utils.arrays import Codes, Floats, Offsets

#: Its multiples spread evenly over 0 to 1, and cannot fall in with a period of the input.
GOLDEN = 0.6180339887498949
_SAMPLE = 1 << 14  # rows looked at to judge whether patterns of votes recur


@dataclass(frozen=True)
class Rows:
    """Row i has the votes cells[offsets[i]:offsets[i + 1]], each a code below `n_cells`.

    The kernels trust this, and check only that a table has `n_cells` rows.
    """

    offsets: Offsets
    cells: Codes
    n_cells: int
    #: Each row's known class, or -1.
    gold: Codes | None = None
    #: How many tasks each row stands for.
    weights: Floats | None = None
    #: Whatever a class prior keeps for each row. Slicing it selects rows.
    features: Any = None
    #: Each vote's number, where answers are numbers. A cell is then a worker.
    values: Floats | None = None

    @classmethod
    def without_votes(cls, features: Any) -> Rows:
        """Return rows that have only features."""
        return cls(
            np.zeros(len(features) + 1, np.int64), np.empty(0, np.int32), 0, features=features
        )

    @classmethod
    def of(cls, votes: GroupedVotes, gold: Codes | None = None, features: Any = None) -> Rows:
        """Return a row for each task of `votes`."""
        return cls(votes.offsets, votes.codes, len(votes.cells), gold, None, features, votes.values)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, at: slice) -> Rows:
        start, stop, _ = at.indices(len(self))
        gold, weights, features = (_select(x, at) for x in (self.gold, self.weights, self.features))
        offsets = self.offsets[start : stop + 1]
        return Rows(offsets, self.cells, self.n_cells, gold, weights, features, self.values)

    @property
    def votes(self) -> Codes:
        """These rows' part of `cells`."""
        return self.cells[self.offsets[0] : self.offsets[-1]]

    def with_votes(self, votes: Codes, n_cells: int) -> Rows:
        """Return the same rows with other codes in place of `votes`."""
        offsets = self.offsets - self.offsets[0] if self.offsets[0] else self.offsets
        values = _select(self.values, slice(self.offsets[0], self.offsets[-1]))
        return replace(self, offsets=offsets, cells=votes, n_cells=n_cells, values=values)

    def take(self, order: Codes) -> Rows:
        """Return a copy of the rows in `order`, without features."""
        offsets, cells = take_tasks(self.offsets, self.cells, order)
        gold, weights = _select(self.gold, order), _select(self.weights, order)
        values = take_values(self.offsets, self.values, order)
        return Rows(offsets, cells, self.n_cells, gold, weights, None, values)


def _select(values: Any, rows: slice | Codes) -> Any:
    return None if values is None else values[rows]


def end_to_end(parts: Sequence[Rows]) -> Rows:
    """Return the blocks' votes as one block, without gold, weights or features."""
    offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
    values = [p.values[p.offsets[0] : p.offsets[-1]] for p in parts if p.values is not None]
    votes = np.concatenate([part.votes for part in parts])
    return Rows(offsets, votes, parts[0].n_cells, values=np.concatenate(values) if values else None)


def recoded(rows: Rows, mapping: Codes, n_cells: int) -> Rows:
    """Return the rows with the cell mapping[c] in place of each cell c."""
    return rows.with_votes(mapping.take(rows.votes), n_cells)


def sampled(rows: Rows, step: int) -> Rows:
    """Return one row in every `step`, and up to as many again with gold."""
    size, chosen = -(-len(rows) // step), np.zeros(len(rows), bool)
    chosen[(np.arange(size) * GOLDEN % 1 * len(rows)).astype(np.intp)] = True
    if rows.gold is not None and size:
        known = np.flatnonzero(rows.gold >= 0)
        chosen[known[:: 1 + len(known) // size]] = True
    order = np.flatnonzero(chosen).astype(np.int32)
    return replace(rows.take(order), features=rows.features and rows.features.take(order))


def compacted(rows: Rows) -> Rows:
    """Return rows that give the same sums faster.

    Tasks with the same votes become one weighted row, where that is common. Rows are ordered by
    length, so that the processor can predict where each ends. Empty rows without gold are dropped.
    """
    if len(rows) <= _SAMPLE or np.mean(np.diff(np.sort(hashes(rows[:_SAMPLE]))) == 0) > 0.02:
        rows = _collapsed(rows)
    lengths = np.diff(rows.offsets)
    if not len(rows) or lengths.min() == lengths.max() > 0:
        return rows
    order = np.empty(len(rows), np.int32)
    _rows.order_by_length(rows.offsets, order)
    if lengths.min() == 0:
        telling = lengths > 0 if rows.gold is None else (lengths > 0) | (rows.gold >= 0)
        order = order[telling[order]]
    return rows.take(order)


def hashes(rows: Rows) -> Offsets:
    """Return a 64-bit hash of each row's votes and gold."""
    keys = np.zeros(len(rows), np.int64) if rows.gold is None else rows.gold + np.int64(1)
    _rows.hash_patterns(rows.offsets, rows.cells, keys)
    return keys


def _collapsed(rows: Rows) -> Rows:
    """Keep one row of each pattern, in an order that the input's order does not affect."""
    pattern, distinct = number_integers(hashes(rows))
    chosen = np.empty(len(distinct), np.int32)
    chosen[pattern] = np.arange(len(rows), dtype=np.int32)
    kept = rows.take(chosen)
    _rows.sort_cells(kept.offsets, kept.cells)
    return replace(kept, weights=np.bincount(pattern, rows.weights).astype(np.float64))

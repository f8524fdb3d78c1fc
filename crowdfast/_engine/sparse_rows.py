"""Probabilities of many classes, held only for the few that each task's votes name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdfast._kernels import _sparse
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats, Integers, Offsets


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row i gives classes[starts[i]:starts[i + 1]] their `values`.

    Any other class k has the probability scales[i] × base[k].
    """

    starts: Offsets
    classes: Codes
    values: Floats
    scales: Floats
    base: Floats

    @staticmethod
    def joined(parts: Sequence[SparseRows]) -> SparseRows:
        """Put blocks' rows end to end."""
        if len(parts) == 1:
            return parts[0]
        before = np.cumsum([0, *(len(part.classes) for part in parts)])
        starts = [part.starts[:-1] + n for part, n in zip(parts, before, strict=False)]
        return SparseRows(
            np.concatenate([*starts, before[-1:]]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.scales for part in parts]),
            parts[0].base,
        )

    def __len__(self) -> int:
        return len(self.scales)

    @cached_property
    def row_of_entry(self) -> Codes:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def with_gold(self, gold: Codes) -> SparseRows:
        """Return the same, but sure of the class of each row whose `gold` is not -1."""
        known, lengths = gold >= 0, np.diff(self.starts)
        starts = np.append(0, np.where(known, 1, lengths).cumsum())
        classes, values = np.empty(starts[-1], np.int32), np.ones(starts[-1])
        told = np.repeat(known, np.diff(starts))
        kept = ~np.repeat(known, lengths)
        classes[told], classes[~told], values[~told] = (
            gold[known],
            self.classes[kept],
            self.values[kept],
        )
        return SparseRows(starts, classes, values, np.where(known, 0, self.scales), self.base)

    def top(self, n: int, slack: float) -> tuple[Codes, Floats]:
        """Return rows × n of the likeliest classes, or -1 if none is left, and their chances."""
        order = np.argsort(-self.base, kind="stable").astype(np.int32)
        top, probabilities = np.empty((len(self), n), np.int32), np.empty((len(self), n))

        def rank(at: slice) -> None:
            _sparse.rank(*self._arrays(at), order, slack, top[at], probabilities[at])

        threads.over(rank, len(self), 30 * n)
        return top, probabilities

    def look_up(self, offsets: Offsets, wanted: Codes) -> Floats:
        """Return the probability of each of the `wanted` classes, which `offsets` groups by row."""
        out = np.empty(len(wanted))

        def fill(at: slice) -> None:
            _sparse.look_up(*self._arrays(at), offsets[at.start : at.stop + 1], wanted, out)

        threads.over_groups(fill, offsets, 5)
        return out

    def dense(self, rows: Integers) -> Floats:
        """Return some rows with a column a class."""
        table = np.outer(self.scales[rows], self.base)
        lengths = self.starts[rows + 1] - self.starts[rows]
        entries = np.repeat(self.starts[rows] - lengths.cumsum() + lengths, lengths)
        entries += np.arange(len(entries))
        table[np.repeat(np.arange(len(rows)), lengths), self.classes[entries]] = self.values[
            entries
        ]
        return table

    def totals(self, groups: Integers, n_groups: int) -> Floats:
        """Return groups × classes: the sum of each group's rows. The group -1 is left out."""
        n_classes, rows, groups = len(self.base), self.row_of_entry, groups.astype(np.int64) + 1
        beyond_base = self.values - self.scales[rows] * self.base[self.classes]
        places = groups[rows] * n_classes + self.classes
        sums = np.bincount(places, beyond_base, (n_groups + 1) * n_classes).reshape(-1, n_classes)
        sums = sums + np.outer(np.bincount(groups, self.scales, n_groups + 1), self.base)
        return np.maximum(sums[1:], 0)

    def _arrays(self, at: slice) -> tuple[Offsets, Codes, Floats, Floats, Floats]:
        starts = self.starts[at.start : at.stop + 1]
        return starts, self.classes, self.values, self.scales[at], self.base

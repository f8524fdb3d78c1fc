"""Tasks as tallies of their labels, which is all that agreement depends on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from crowdfast._kernels import _tallies
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats, Offsets

_REMEMBERED = 1 << 16  # tallies that a thread looks among for a task's own; they stay in cache


@dataclass(frozen=True)
class Tallies:
    """The tasks with two votes or more. A row stands for `n_tasks` tasks with the same labels.

    The same tally may have several rows, until `distinct` joins them.
    """

    counts: csr_array  #: Rows × labels.
    keys: NDArray[np.uint64]  #: A hash of each row's counts.
    n_tasks: Floats
    n_votes: Floats  #: On each of a row's tasks.
    differing: Floats  #: The ordered pairs of those votes that differ.

    @classmethod
    def count(cls, offsets: Offsets, codes: Codes, label: Codes, n_labels: int) -> Tallies:
        """Tally the tasks, of which task i has the labels label[codes[offsets[i]:offsets[i+1]]]."""

        def tally(at: slice) -> tuple[Any, ...]:
            ends = offsets[at.start : at.stop + 1]
            n_tasks, room = len(ends) - 1, ends[-1] - ends[0] + 1
            times = np.zeros(n_labels, np.int32)
            recent = np.zeros(min(_REMEMBERED, 8 << n_tasks.bit_length()), np.int32)
            keys, lengths = np.empty(n_tasks, np.uint64), np.empty(n_tasks, np.int64)
            totals, labels, counts = (
                np.empty((3, n_tasks)),
                np.empty(room, np.int32),
                np.empty(room),
            )
            n_rows, used = _tallies.tally(
                ends, codes, label, times, recent, keys, totals, lengths, labels, counts
            )
            return keys[:n_rows], totals[:, :n_rows], lengths[:n_rows], labels[:used], counts[:used]

        parts = zip(*threads.over_groups(tally, offsets, 2), strict=True)
        keys, totals, lengths, labels, counts = (np.concatenate(part, -1) for part in parts)
        starts = np.zeros(len(keys) + 1, np.int32 if len(labels) < 2**31 else np.int64)
        lengths.cumsum(out=starts[1:])
        return cls(csr_array((counts, labels, starts), (len(keys), n_labels)), keys, *totals)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def by_label(self) -> Any:
        """`counts`, transposed."""
        return self.counts.T

    def take(self, rows: NDArray[np.intp]) -> Tallies:
        """Return these rows."""
        columns: Any = self.keys, self.n_tasks, self.n_votes, self.differing
        return Tallies(self.counts[rows], *(column[rows] for column in columns))

    def distinct(self) -> Tallies:
        """Return each tally once, in an order that depends on neither the tasks' nor threads."""
        keys, first, row = np.unique(self.keys, return_index=True, return_inverse=True)
        n_tasks: Any = np.bincount(row, self.n_tasks, len(keys))
        return Tallies(
            self.counts[first], keys, n_tasks, self.n_votes[first], self.differing[first]
        )

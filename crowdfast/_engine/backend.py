"""Where passes run. Models reach votes only through `Backend`, so they need not know."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from crowdfast._engine.rows import Rows
from crowdfast._utils import threads

#: A number, an array, a list (adding joins them), or a tuple of those.
Sums = TypeVar("Sums")

_WORK_PER_BLOCK = 50_000_000  # Ctrl-C is noticed between blocks
_WORK_PER_ROW = 4  # in votes


class Backend(Protocol):
    """Tasks in blocks of `Rows`. A function given here must be importable, and is passed `args`."""

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        """Add up function(rows, *args) over the blocks."""

    def map(self, function: Callable[..., Rows], *args: Any) -> Backend:
        """Return the blocks function(rows, *args)."""

    def fill(self, function: Callable[..., Sums], n_columns: int, *args: Any) -> tuple[Any, Sums]:
        """Have function(rows, out, *args) write a row for each task. Return those, and the sums."""


def add(parts: Sequence[Any]) -> Any:
    """Add up blocks' results in order, into the first."""
    total, *others = parts
    if isinstance(total, tuple):
        return tuple(add(column) for column in zip(*parts, strict=True))
    for other in others:
        total += other
    return total


class ThreadBackend:
    """Blocks in this process's memory, shared among its threads."""

    def __init__(self, parts: list[Rows], n_classes: int) -> None:
        self.parts, self._n_classes = parts, n_classes
        self._work = sum(_work(rows, n_classes) for rows in parts)

    @classmethod
    def split(cls, rows: Rows, n_classes: int) -> ThreadBackend:
        """Cut rows into blocks of equal work, the same number for each thread."""
        work = _work(rows, n_classes)
        n_threads = threads.count(work)
        # Every block has its own table of counts, which must stay small beside its votes.
        most = max(2, work // max(1, 2 * rows.n_cells * n_classes))
        n_blocks = min(n_threads * (1 + work // (n_threads * _WORK_PER_BLOCK)), most, len(rows))
        if n_blocks <= 1:
            return cls([rows], n_classes)
        marks = np.arange(0, len(rows), 1 + len(rows) // 4096)
        work_before = _work_of(rows.offsets[marks] - rows.offsets[0], marks, rows, n_classes)
        shares = np.arange(1, n_blocks) * (work / n_blocks)
        ends = np.unique([0, *marks[np.searchsorted(work_before, shares, "right") - 1], len(rows)])
        return cls([rows[a:b] for a, b in pairwise(ends)], n_classes)

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        total: Sums = add(self._each(lambda rows: function(rows, *args), self.parts))
        return total

    def map(self, function: Callable[..., Rows], *args: Any) -> ThreadBackend:
        parts = self._each(lambda rows: function(rows, *args), self.parts)
        return ThreadBackend(parts, self._n_classes)

    def fill(self, function: Callable[..., Sums], n_columns: int, *args: Any) -> tuple[Any, Sums]:
        ends = [0, *accumulate(map(len, self.parts))]
        out = np.empty((ends[-1], n_columns))
        jobs = [(rows, out[a:b]) for rows, (a, b) in zip(self.parts, pairwise(ends), strict=True)]
        return out, add(self._each(lambda job: function(*job, *args), jobs))

    def _each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return threads.map(function, items, self._work)


def _work(rows: Rows, n_classes: int) -> int:
    return int(_work_of(len(rows.votes), len(rows), rows, n_classes))


def _work_of(n_votes: Any, n_rows: Any, rows: Rows, n_classes: int) -> Any:
    """Estimate a pass's time over some of `rows`, in steps of about a nanosecond."""
    per_row = _WORK_PER_ROW + getattr(rows.features, "work_per_row", 0)
    return (n_votes + per_row * n_rows) * (1 + n_classes // 4)

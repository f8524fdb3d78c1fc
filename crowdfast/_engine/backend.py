"""Where passes run. Models reach votes only through a `Backend`, so they need not know."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from crowdfast._engine.rows import Rows
from crowdfast._utils import threads
from crowdfast._utils.memory import check_memory

#: Some tasks, or comparisons, in the form that a kernel reads.
Block = TypeVar("Block", bound=Sized)
#: A number, an array, a list (adding joins them), or a tuple of those, which may be named.
Sums = TypeVar("Sums")

_WORK_PER_BLOCK = 50_000_000  # Ctrl-C is noticed between blocks
_WORK_PER_ROW = 4  # in votes


class Backend(Protocol[Block]):
    """Blocks of any type. A function given here must be importable, and is passed `args`."""

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        """Add up function(block, *args) over the blocks."""

    def map(self, function: Callable[..., Block], *args: Any) -> Backend[Block]:
        """Return the blocks function(block, *args)."""

    def fill(self, function: Callable[..., Sums], n_columns: int, *args: Any) -> tuple[Any, Sums]:
        """Have function(block, out, *args) write a row an item. Return those, and the sums."""

    def collect(self, function: Callable[..., tuple[Any, Sums]], *args: Any) -> tuple[Any, Sums]:
        """Like `fill`, where function(block, *args) returns rows that have `joined`, and sums."""


def add(parts: Sequence[Any]) -> Any:
    """Add up blocks' results in order, into the first."""
    total, *others = parts
    if isinstance(total, tuple) and others:
        return like(total, map(add, zip(*parts, strict=True)))
    for other in others:
        total += other
    return total


def like(example: Any, items: Any) -> Any:
    """Return the items as a list, tuple or named tuple of the example's type."""
    return type(example)(*items) if hasattr(example, "_fields") else type(example)(items)


class ThreadBackend(Generic[Block]):
    """Blocks in this process's memory, shared among its threads.

    `work` estimates a pass over one block, in steps of about a nanosecond.
    """

    def __init__(self, blocks: list[Block], work: Callable[[Block], int]) -> None:
        self.blocks, self._work_of = blocks, work
        self._work = sum(map(work, blocks))

    @staticmethod
    def split(rows: Rows, n_classes: int) -> ThreadBackend[Rows]:
        """Cut rows into blocks of equal work, the same number for each thread."""
        work = _work(rows, n_classes)
        n_threads = threads.count(work)
        # Every block has its own table of counts, which must stay small beside its votes.
        most = max(2, work // max(1, 2 * rows.n_cells * n_classes))
        n_blocks = min(n_threads * (1 + work // (n_threads * _WORK_PER_BLOCK)), most, len(rows))
        if n_blocks <= 1:
            return ThreadBackend([rows], partial(_work, n_classes=n_classes))
        marks = np.arange(0, len(rows), 1 + len(rows) // 4096)
        work_before = _work_of(rows.offsets[marks] - rows.offsets[0], marks, rows, n_classes)
        shares = np.arange(1, n_blocks) * (work / n_blocks)
        ends = np.unique([0, *marks[np.searchsorted(work_before, shares, "right") - 1], len(rows)])
        blocks = [rows[a:b] for a, b in pairwise(ends)]
        return ThreadBackend(blocks, partial(_work, n_classes=n_classes))

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return add(threads.map(lambda block: function(block, *args), self.blocks, self._work))

    def map(self, function: Callable[..., Block], *args: Any) -> ThreadBackend[Block]:
        blocks = threads.map(lambda block: function(block, *args), self.blocks, self._work)
        return ThreadBackend(blocks, self._work_of)

    def fill(self, function: Callable[..., Sums], n_columns: int, *args: Any) -> tuple[Any, Sums]:
        ends = [0, *accumulate(map(len, self.blocks))]
        what = f"a table of {ends[-1]:,} rows × {n_columns:,} columns"
        check_memory(ends[-1] * n_columns, what, "work in batches, or on Dask")
        out = np.empty((ends[-1], n_columns))
        jobs = [(each, out[a:b]) for each, (a, b) in zip(self.blocks, pairwise(ends), strict=True)]
        return out, add(threads.map(lambda job: function(*job, *args), jobs, self._work))

    def collect(self, function: Callable[..., tuple[Any, Sums]], *args: Any) -> tuple[Any, Sums]:
        both = threads.map(lambda block: function(block, *args), self.blocks, self._work)
        rows, sums = zip(*both, strict=True)
        return rows[0].joined(rows), add(sums)


def _work(rows: Rows, n_classes: int) -> int:
    return int(_work_of(len(rows.votes), len(rows), rows, n_classes))


def _work_of(n_votes: Any, n_rows: Any, rows: Rows, n_classes: int) -> Any:
    """Estimate a pass's time over some of `rows`, in steps of about a nanosecond."""
    per_row = _WORK_PER_ROW + getattr(rows.features, "work_per_row", 0)
    return (n_votes + per_row * n_rows) * (1 + n_classes // 4)

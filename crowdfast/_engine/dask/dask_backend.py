"""Blocks that stay on a cluster's workers. A pass sends parameters out, and adds sums up a tree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from operator import itemgetter
from typing import Any, Generic

import numpy as np
from dask.sizeof import sizeof

from crowdfast._engine.backend import Block, Sums, add
from crowdfast._engine.dask.graph import each, grouped, keep, total
from crowdfast._engine.rows import Rows
from crowdfast._utils.threads import blas_on_one_thread


class DaskBackend(Generic[Block]):
    """One block a partition. Each task uses one thread, since Dask runs one task a core."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts
        self._last_sums: list[Any] = []

    @cached_property
    def _groups(self) -> list[list[Any]]:
        """Blocks are made when first summed over, and then stay for the next pass."""
        self._parts = keep(self._parts)
        return grouped(self._parts)

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return total(each(_sum, self._groups, function, args), self._last_sums)

    def map(self, function: Callable[..., Block], *args: Any) -> DaskBackend[Block]:
        return DaskBackend(each(function, self._parts, *args))

    def fill(self, function: Callable[..., Sums], n_columns: int, *args: Any) -> tuple[Any, Sums]:
        return self.collect(_fill, function, n_columns, args)

    def collect(self, function: Callable[..., tuple[Any, Sums]], *args: Any) -> tuple[Any, Sums]:
        both = each(function, self._parts, *args)
        kept = keep([*each(itemgetter(0), both), *each(itemgetter(1), both)])
        return kept[: len(both)], total(kept[len(both) :])


def _sum(group: list[Any], function: Callable[..., Any], args: Any) -> Any:
    with _one_thread(group[0]):
        return add([function(rows, *args) for rows in group])


def _fill(rows: Any, function: Callable[..., Any], n_columns: int, args: Any) -> tuple[Any, Any]:
    out = np.empty((len(rows), n_columns))
    with _one_thread(rows):
        return out, function(rows, out, *args)


def _one_thread(block: object) -> AbstractContextManager[None]:
    return nullcontext() if getattr(block, "features", None) is None else blas_on_one_thread()


@sizeof.register(Rows)  # type: ignore[untyped-decorator]
def _size_of_rows(rows: Rows) -> int:
    """Dask moves the smaller of a task's inputs to the larger, and spills by size."""
    features = () if rows.features is None else tuple(vars(rows.features).values())
    return int(sizeof((rows.offsets, rows.cells, rows.gold, rows.weights, *features)))

"""Results that stay on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import methodcaller
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd

from crowdfast._engine.dask.graph import each, total
from crowdfast._engine.posterior import LocalPosterior, VoteCounts, nullable


class PartitionedPosterior:
    """A lazy `LocalPosterior` for each partition of the votes, shown as Dask collections."""

    in_memory = None

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts

    @cached_property
    def labels(self) -> Any:
        return self._collection(_labels, self._has_blanks)

    @cached_property
    def frame(self) -> Any:
        return self._collection(_frame)

    def table(self) -> Any:
        return self._collection(_table, self._has_blanks)

    def top_table(self, n: int) -> Any:
        return self._collection(LocalPosterior.top_table, n)

    def class_table(self) -> Any:
        return self._collection(LocalPosterior.class_table)

    def count(self, least: int, collapsed: bool = False) -> VoteCounts:
        return total(each(methodcaller("count", least, collapsed), self._parts))

    @cached_property
    def _has_blanks(self) -> bool:
        """Whether any task has no label. All partitions then need a type that allows for it."""
        return bool(total(each(_n_blank, self._parts)))

    def _collection(self, view: Callable[..., Any], *args: Any) -> Any:
        parts = each(view, self._parts, *args)
        with dask.config.set({"dataframe.convert-string": False}):  # labels may be of any type
            return dd.from_delayed(parts, parts[0].iloc[:0].copy().compute(), verify_meta=False)


def _n_blank(part: LocalPosterior) -> int:
    return 0 if part.blank is None else int(part.blank.sum())


def _labels(part: LocalPosterior, gaps: bool) -> pd.Series:
    widen = gaps and part.classes.dtype.kind in "biu"
    return part.labels.astype(nullable(part.classes).dtype) if widen else part.labels


def _frame(part: LocalPosterior) -> pd.DataFrame:
    return part.frame


def _table(part: LocalPosterior, gaps: bool) -> pd.DataFrame:
    return part.table().assign(label=_labels(part, gaps).array)

"""Results of any type that stay on a cluster, one for each partition of the votes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask
import dask.dataframe as dd

from crowdfast._engine.dask import partitions
from crowdfast._engine.dask.graph import each, keep


class ClusterParts:
    """What `by_part` returns for `PartitionedVotes`."""

    in_memory = None

    def __init__(self, store: Any, make: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._parts = keep(each(partitions.of_votes, store.parts, make, args))

    def view(self, function: Callable[..., Any], *args: Any) -> Any:
        parts = each(function, self._parts, *args)
        with dask.config.set({"dataframe.convert-string": False}):  # labels may be lists
            return dd.from_delayed(parts, parts[0].iloc[:0].copy().compute(), verify_meta=False)

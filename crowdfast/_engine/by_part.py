"""Results by task of any type, worked out where the votes are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from crowdfast._engine.store import LocalVotes, VoteStore

Part = TypeVar("Part", covariant=True)
Value = TypeVar("Value")


class Parts(Protocol[Part]):
    """One result for each part of some votes."""

    @property
    def in_memory(self) -> Part | None:
        """The only part, unless they are on a cluster."""

    def view(self, function: Callable[..., Any], *args: Any) -> Any:
        """Return the series or frame function(part, *args); on a cluster, Dask's."""


@dataclass(frozen=True, eq=False)
class _Whole(Generic[Value]):
    in_memory: Value

    def view(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self.in_memory, *args)


def by_part(store: VoteStore, make: Callable[..., Value], *args: Any) -> Parts[Value]:
    """Return make(votes, *args) for each `GroupedVotes` in a store."""
    if isinstance(store, LocalVotes):
        return _Whole(make(store.votes, *args))
    from crowdfast._engine.dask.cluster_parts import ClusterParts

    return ClusterParts(store, make, args)

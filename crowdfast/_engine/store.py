"""Where encoded votes are held: in this process, or on a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from crowdfast._data.cells import Cells
from crowdfast._data.domain import Domain
from crowdfast._data.gold import match_gold
from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.backend import Backend, Sums, ThreadBackend
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_posterior import local_posterior


@dataclass(frozen=True, eq=False)
class Outline:
    """What is known of some votes without looking at their tasks."""

    workers: pd.Index
    domain: Domain
    cells: Cells
    n_votes: int
    n_tasks: int
    #: Whether any task has votes from two workers.
    overlap: bool

    @classmethod
    def of(cls, votes: GroupedVotes) -> Outline:
        sizes = len(votes), len(votes.tasks)
        return cls(votes.workers, votes.domain, votes.cells, *sizes, votes.overlap)


class VoteStore(Protocol):
    """Votes grouped by task. `gold` is whatever this store's `match_gold` returned, or None."""

    @property
    def outline(self) -> Outline: ...

    def in_memory(self) -> GroupedVotes:
        """Return the votes as arrays, or raise an InputError if they are on a cluster."""

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        """Add up function(votes, *args) over parts that are each a `GroupedVotes`."""

    def match_gold(self, true_labels: Any, domain: Domain) -> tuple[Any, Domain]:
        """Return the tasks' known classes, and `domain` with any class that only gold has."""

    def backend(self, gold: Any, n_classes: int) -> Backend[Rows]:
        """Return the tasks in blocks, with their gold and any features."""

    def posterior(self, values: Any, domain: Domain, gold: Any, labels_unvoted: bool) -> Posterior:
        """Label the probabilities that a backend's `fill` returned."""


@dataclass(frozen=True, eq=False)
class LocalVotes:
    """Votes in this process's memory."""

    votes: GroupedVotes
    #: What a class prior that differs by task needs, with a row a task. Slicing it selects rows.
    features: Any = None

    @property
    def outline(self) -> Outline:
        return Outline.of(self.votes)

    def in_memory(self) -> GroupedVotes:
        return self.votes

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return function(self.votes, *args)

    def match_gold(self, true_labels: Any, domain: Domain) -> tuple[Any, Domain]:
        return match_gold(true_labels, self.votes.tasks, domain)

    def backend(self, gold: Any, n_classes: int) -> Backend[Rows]:
        return ThreadBackend.split(Rows.of(self.votes, gold, self.features), n_classes)

    def posterior(self, values: Any, domain: Domain, gold: Any, labels_unvoted: bool) -> Posterior:
        return local_posterior(self.votes, domain, gold, values, labels_unvoted)

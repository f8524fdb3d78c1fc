"""The gold tasks that correct a model, and whether they are a fair sample of all tasks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._engine.backend import Backend
from crowdfast._engine.rows import Rows, end_to_end, sampled
from crowdfast._engine.store import VoteStore
from crowdfast._utils.arrays import Codes, Floats, Offsets

MAX_TASKS = 5000  # more would add little to a correction, and is kept in a saved model
_FEW_VOTES = 40_000  # enough to describe a crowd
_SURPRISE = 3.5  # standard errors; about one random sample in 500 is refused


@dataclass(frozen=True, eq=False)
class GoldSample:
    """Gold tasks without their ids. Task i has the votes offsets[i] to offsets[i + 1]."""

    offsets: Offsets
    worker: Codes
    #: Each vote's number; or a tick's option, and -1 for the marker of an answer.
    answer: Floats
    #: A row a task: its number; or for each option 1, 0, or -1 where it was not judged.
    truth: Floats

    def rows(self, n_workers: int) -> Rows:
        """Return the votes with a cell a worker."""
        return Rows(self.offsets, self.worker, n_workers, values=self.answer)

    @classmethod
    def of(cls, rows: Rows, truth: Floats) -> GoldSample:
        """Keep the tasks with votes, or an even spread of them. `rows` has a cell a worker."""
        kept = np.flatnonzero(np.diff(rows.offsets)).astype(np.int32)
        kept = kept[:: 1 + len(kept) // (MAX_TASKS + 1)]
        rows = rows.take(kept)
        assert rows.values is not None
        return cls(rows.offsets, rows.cells, rows.values, truth[kept])

    def among(self, places: Codes) -> GoldSample:
        """Return the same votes among more workers, each at these places or else -1."""
        moved = np.flatnonzero(places >= 0)[np.argsort(places[places >= 0])]
        return replace(self, worker=moved.astype(np.int32)[self.worker])

    def after(self, earlier: GoldSample | None) -> GoldSample:
        """Return the tasks of both."""
        if earlier is None:
            return self
        rows = end_to_end([earlier.rows(0), self.rows(0)])
        return GoldSample.of(rows, np.concatenate([earlier.truth, self.truth]))


def gold_tasks(store: VoteStore, ids: pd.Index) -> tuple[Rows, Offsets]:
    """Return the votes on the tasks with these ids, in memory, and which id each task has."""
    parts, found = zip(*store.sum(_named, ids), strict=True)
    order = np.argsort(np.concatenate(found)).astype(np.int32)
    return end_to_end(parts).take(order), np.concatenate(found)[order]


def _named(votes: GroupedVotes, ids: pd.Index) -> list[tuple[Rows, Offsets]]:
    places = locate(ids, votes.tasks)
    return [(Rows.of(votes).take(places[places >= 0]), np.flatnonzero(places >= 0))]


def few_tasks(tasks: Backend[Rows], n_votes: int) -> Rows:
    """Return an even spread of the tasks with votes, in memory."""
    return end_to_end(tasks.sum(_few, 1 + n_votes // _FEW_VOTES))


def _few(rows: Rows, step: int) -> list[Rows]:
    rows = replace(rows, gold=None)
    source = chosen if step > 1 and len((chosen := sampled(rows, step)).votes) else rows
    return [source.take(np.flatnonzero(np.diff(source.offsets)).astype(np.int32))]


def looks_random(gold: Floats, everything: Floats) -> bool:
    """Return whether gold tasks rank like any others, in level and in spread, in every column."""
    for own, column in zip(gold.T, everything.T, strict=True):
        ordered = np.sort(column)
        ranks = [
            np.searchsorted(ordered, part) + np.searchsorted(ordered, part, "right")
            for part in (own, ordered)
        ]
        for chosen, others in (ranks, [np.abs(rank - len(ordered)) for rank in ranks]):
            error = max(others.std(), chosen.std()) * np.sqrt(1 / len(chosen) + 1 / len(others))
            if abs(chosen.mean() - others.mean()) > _SURPRISE * error + 1e-9:
                return False
    return True

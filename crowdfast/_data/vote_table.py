"""Votes as columns of codes: what every source is turned into."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.columns import Column
from crowdfast._data.joining import join_columns
from crowdfast._utils.arrays import Flags, Floats, Offsets

ROLES = ("task", "worker", "label")
#: The one worker who stands for everybody, where votes do not say who gave them.
ANONYMOUS = "anonymous"


def in_memory(row: int) -> str:
    """Say where a row of a table in memory is."""
    return f"row {row} (counting from 0)"


@dataclass(frozen=True)
class Ticks:
    """Sets of options. Row i, if it is answered, ticks the labels starts[i] to starts[i + 1]."""

    starts: Offsets
    answered: Flags


@dataclass
class VoteTable:
    """The answers to one question, a row a vote, not yet checked or grouped."""

    task: Column
    worker: Column
    label: Column
    #: If so, `task` has a code a row, `worker` a code a column, and `label` all rows end to end.
    wide: bool = False
    #: Says where a row is in the user's source, for messages.
    place: Callable[[int], str] = in_memory
    #: What was merged or dropped on the way, for the summary.
    notes: list[str] = field(default_factory=list)
    #: Known answers that came with the votes, by task.
    gold: pd.Series | None = None
    #: Whether labels that differ only in case, spacing or Unicode form were made one.
    loose_labels: bool = False
    #: Whether these are only some of the votes, and so may be none, or look unlike labels.
    partial: bool = False
    #: Whether the kind of answer has been decided, and the labels made numbers or ticks if so.
    is_settled: bool = False
    #: Numeric answers, with NaN for no vote. `label` is then empty.
    values: Floats | None = None
    #: Multi-label answers. `label` then has a row a tick.
    ticks: Ticks | None = None
    #: The levels of an ordered Categorical.
    order: pd.Index | None = None
    #: Whether the one worker stands for a different person at each vote.
    anonymous: bool = False
    #: Columns that go with the tasks into outputs, by task.
    kept: pd.DataFrame | None = None
    #: How long each vote took, and when it was given; NaN where that is not known.
    seconds: Floats | None = None
    times: Floats | None = None

    @property
    def answered(self) -> Flags:
        """Which rows, or cells of a wide table, hold a vote."""
        if self.values is not None:
            return ~np.isnan(self.values)
        return self.label.codes >= 0 if self.ticks is None else self.ticks.answered

    def as_long(self) -> VoteTable:
        """Return the table with a row a vote."""
        if not self.wide:
            return self
        cells = np.flatnonzero(self.answered)
        rows, columns = np.divmod(cells, len(self.worker.codes))
        return replace(
            self,
            task=self.task.take(rows),
            worker=self.worker.take(columns),
            label=self.label if self.values is not None else self.label.take(cells),
            values=None if self.values is None else self.values[cells],
            wide=False,
            place=lambda row: self.place(int(rows[row])),
        )

    def take(self, rows: Any) -> VoteTable:
        """Return some rows of a long table. Every task stays, with votes or without."""
        label, ticks = self.label, self.ticks
        if ticks is not None:
            starts, items = gather(ticks.starts, rows)
            label, ticks = label.take(items), Ticks(starts, ticks.answered[rows])
        elif self.values is None:
            label = label.take(rows)
        numbers: dict[str, Any] = {
            name: getattr(self, name)[rows]
            for name in ("values", "seconds", "times")
            if getattr(self, name) is not None
        }
        return replace(
            self,
            task=self.task.take(rows),
            worker=self.worker.take(rows),
            label=label.compact(),
            ticks=ticks,
            place=lambda row: self.place(int(rows[row])),
            **numbers,
        )


def gather(starts: Offsets, lists: Any) -> tuple[Offsets, Offsets]:
    """Return where some lists start once they are end to end, and their items. -1 is empty."""
    sizes = np.append(np.diff(starts), 0)[lists]
    taken = np.append(0, np.cumsum(sizes))
    return taken, np.repeat(starts[lists] - taken[:-1], sizes) + np.arange(taken[-1])


def stack(parts: Sequence[VoteTable]) -> VoteTable:
    """Put tables end to end, before their answers are made numbers or ticks."""
    if len(parts) == 1:
        return parts[0]
    parts = [part.as_long() for part in parts]
    starts = np.cumsum([0, *(len(part.task.codes) for part in parts)]).tolist()

    def place(row: int) -> str:
        i = bisect_right(starts, row) - 1
        return parts[i].place(row - starts[i])

    def numbers(name: str) -> Floats | None:
        own = [getattr(part, name) for part in parts]
        if all(column is None for column in own):
            return None
        sizes = np.diff(starts)
        return np.concatenate(
            [np.full(n, np.nan) if c is None else c for c, n in zip(own, sizes, strict=True)]
        )

    task, worker, label = (join_columns([getattr(p, role) for p in parts]) for role in ROLES)
    gold = [part.gold for part in parts if part.gold is not None]
    kept = [part.kept for part in parts if part.kept is not None]
    return VoteTable(
        task,
        worker,
        label,
        place=place,
        notes=[note for part in parts for note in part.notes],
        gold=pd.concat(gold) if gold else None,
        anonymous=any(part.anonymous for part in parts),
        kept=pd.concat(kept).groupby(level=0, sort=False).first() if kept else None,
        seconds=numbers("seconds"),
        times=numbers("times"),
    )

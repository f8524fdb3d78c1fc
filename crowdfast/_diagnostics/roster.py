"""The workers who can be asked for a vote, best first."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.matching import as_index, locate
from crowdfast._diagnostics.standings import CROWD_VOTES, standings
from crowdfast._engine.result import FitResult
from crowdfast._kernels import _tasks
from crowdfast._utils.arrays import Codes, Offsets
from crowdfast._utils.errors import InputError


class Roster:
    """The workers without a flag, among those `offered`.

    That is None for all whom the model knows, some workers, or a table of allowed (task, worker).
    A worker whom the model does not know counts as a typical one.
    """

    def __init__(self, result: FitResult, offered: Any) -> None:
        standing, self._votes = standings(result), result.local.votes
        known = standing.record.workers
        names = known if offered is None else _names(offered)
        found = np.arange(len(known)) if offered is None else locate(names, known)
        trusted, worth, (skill, _) = standing.flags < 0, standing.worth, standing.skill
        typical = np.clip(np.average(skill, weights=worth * trusted + 1e-9), 0.01, 0.99)
        lead = np.append((skill - typical) * worth / (worth + CROWD_VOTES), 0)[found]
        order = np.argsort(-lead, kind="stable")
        order = order[np.append(trusted, True)[found[order]]]
        #: The workers, by rank. The rank after the last stands for nobody, or somebody new.
        self.names = names[order]
        edge = lead[order] / np.where(lead[order] > 0, 1 - typical, typical)
        #: By rank: from -1 for a worker who guesses, through 0 if typical, to 1 if always right.
        self.edges = np.append(np.maximum(edge, -1), 0)

        rank = np.full(len(known) + 1, len(order), np.int32)
        rank[found[order]] = np.arange(len(order))
        self._cell_rank = rank[locate(self._votes.workers, known)][self._votes.cells.worker]
        self._allowed: tuple[Offsets | None, Codes | None] = None, None
        if isinstance(offered, pd.DataFrame):
            self._allowed = self._by_task(offered)

    def assign(self, tasks: Offsets, per_worker: int) -> Codes:
        """Give each task in turn the best worker who is new to it and has room. Return ranks."""
        n_ranks, assigned = len(self.edges), np.empty(len(tasks), np.int32)
        _tasks.assign(
            self._votes.offsets,
            self._votes.codes,
            self._cell_rank,
            tasks,
            *self._allowed,
            np.full(n_ranks, min(per_worker, len(tasks))),
            np.full(n_ranks, -1),
            np.roll(np.arange(n_ranks, dtype=np.int32), -1),
            assigned,
        )
        return assigned

    def _by_task(self, pairs: pd.DataFrame) -> tuple[Offsets, Codes]:
        """Return where each task's allowed ranks start, and those ranks."""
        task = self._votes.find(pairs["task"])
        rank = locate(pd.Index(pairs["worker"]), self.names)
        order = np.flatnonzero(rank >= 0)
        order = order[np.argsort(task[order])]
        return np.searchsorted(task[order], np.arange(len(self._votes.tasks) + 1)), rank[order]


def _names(offered: Any) -> pd.Index:
    if isinstance(offered, pd.DataFrame):
        if not {"task", "worker"} <= set(offered.columns):
            raise InputError("a table of workers needs the columns task and worker")
        offered = offered["worker"].unique()
    return as_index(offered).dropna()

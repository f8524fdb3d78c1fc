"""Audits of numbers and sets: what to check, and means, rates and differences with intervals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.other_answers import answer_frame, answers_of
from crowdfast._diagnostics.audits.by_group import Groups, differences, more_audits
from crowdfast._diagnostics.audits.draws import Sample, draw, find_sample, sheet, smallest
from crowdfast._diagnostics.audits.intervals import Audited, Estimates
from crowdfast._utils.arrays import Flags, Floats, Offsets
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_count

_SHOWN_VOTES = 20  # of one task, in a review


class Auditor(ABC):
    """Some tasks, their gold, and what the votes alone say of them."""

    def __init__(self, votes: GroupedVotes, known: Offsets, chosen: bool = False) -> None:
        #: Whether the fit took the gold for no random sample. An audit then does not either.
        self._chosen = chosen
        self.votes, self.n_votes = votes, answers_of(votes).votes_per_task
        self.voted: Flags = self.n_votes > 0
        self.known = np.zeros(len(votes.tasks), np.bool_)
        self.known[known] = True

    @property
    @abstractmethod
    def confidence(self) -> Floats:
        """How sure the votes make each task, on any scale."""

    @abstractmethod
    def traits(self, places: Offsets) -> dict[str, Floats]:
        """Return what gold might have been chosen for, beside its confidence and votes."""

    @abstractmethod
    def found(self, places: Offsets) -> pd.DataFrame:
        """Return what the model says of some tasks, for a review."""

    @abstractmethod
    def audited(self, label: Any) -> Audited:
        """Return the quantity to compare, with a row a task."""

    @abstractmethod
    def estimates(self, groups: Groups) -> list[Estimates]:
        """Estimate every quantity in each group."""

    @cached_property
    def sample(self) -> Sample:
        """The gold that can speak for the other tasks."""

        def traits(places: Offsets) -> dict[str, Any]:
            return self.traits(places) | {
                "their numbers of votes": self.n_votes[places].astype(np.float64),
                "how well their votes agree": self.confidence[places],
            }

        if self._chosen:
            return Sample(np.empty(0, np.int64), "differ from the other tasks")
        tasks = self.votes.tasks
        return find_sample(tasks, self.voted, self.known, traits, lambda at: self.confidence[at])

    def groups(self, by: Any, option: str = "by") -> Groups:
        """Group the tasks with votes; without `by`, all as one."""
        if by is None:
            return Groups(self.voted.astype(np.int32) - 1, pd.Index(["all"], name="group"))
        return Groups.of(by, self.votes.tasks, self.votes.kept, self.voted, option)

    def audit(self, n: int, seed: int) -> pd.DataFrame:
        places = draw(self.votes.tasks, self.voted & ~self.known, n, seed)
        return sheet(self.votes.tasks, places, self._kept(places))

    def review(self, n: int) -> pd.DataFrame:
        open_ = np.flatnonzero(self.voted & ~self.known)
        places = open_[smallest(self.confidence[open_], check_count("n", n))]
        some = self.votes.take(places.astype(np.int32), pd.RangeIndex(len(places)))
        rows = some.to_frame() if some.domain.kind in ("nominal", "ordinal") else answer_frame(some)
        said: list[list[str]] = [[] for _ in places]
        for task, worker, label in rows.groupby("task").head(_SHOWN_VOTES).to_numpy(object):
            said[task].append(f"{worker}: {_spelled(label)}")
        votes = pd.DataFrame({"n_votes": self.n_votes[places], "votes": [*map("; ".join, said)]})
        return sheet(self.votes.tasks, places, self._kept(places), self.found(places), votes)

    def compare(self, by: Any, label: Any, paired_by: Any, level: float) -> pd.DataFrame:
        pairs = None if paired_by is None else self.groups(paired_by, "paired_by")
        return differences(self.audited(label), self.groups(by), pairs, level)

    def audits_needed(self, width: float, by: Any, level: float) -> int | None:
        if not len(self.sample):
            raise InputError("planning needs a first audit; fill in audit(50), and give it as gold")
        growth = np.concatenate(
            [each.growth(width, level) for each in self.estimates(self.groups(by))]
        )
        most = np.nan_to_num(growth, nan=2.0, posinf=np.inf).max()  # 2 for a group not yet met
        n_open = int(np.count_nonzero(self.voted & ~self.known))
        return more_audits(most * len(self.sample), len(self.sample), n_open)

    def _kept(self, places: Offsets) -> pd.DataFrame | None:
        return None if self.votes.kept is None else self.votes.kept.iloc[places]


def _spelled(label: Any) -> str:
    if isinstance(label, list):
        return ", ".join(map(str, label)) or "none"
    return f"{label:g}" if isinstance(label, float) else str(label)


def in_groups(audited: Audited, groups: Groups) -> Audited:
    """Return the rows that are in some group."""
    at = np.flatnonzero(groups.codes >= 0)
    arrays = audited.outcome[at], audited.sampled[at], audited.predictors.take(at, 0)
    return replace(Audited(*arrays), bounds=audited.bounds, groups=groups.codes[at])


def drawn_audit(votes: GroupedVotes, known: Offsets) -> Offsets | None:
    """Return the known tasks that `audit` drew, if it drew any."""
    flags = np.zeros(len(votes.tasks), np.bool_)
    flags[known] = True
    sample = find_sample(votes.tasks, votes.votes_per_task > 0, flags, lambda _: {})
    return sample.places if sample.drawn else None

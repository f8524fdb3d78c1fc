"""The result of a fit to numeric answers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from crowdfast._components.ratings.gold_curve import MEASURING_GOLD
from crowdfast._components.ratings.rater_fit import Numbers
from crowdfast._components.ratings.raters import rating_rows
from crowdfast._components.ratings.scorer import Scorer, score
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._data.other_answers import cell_numbers
from crowdfast._engine.answer_result import AnswerResult
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.rows import Rows
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats, Offsets

#: A pass over ratings costs about as much as one over votes on this many classes.
WORK = 16
_PILE, _PILE_SHARE = 3, 0.001  # votes at an end that show it to be one


@dataclass(frozen=True, eq=False)
class TaskScores:
    """The scores of some tasks, made into frames on first use."""

    votes: GroupedVotes
    #: Each task's score and its variance, whether or not it has gold.
    values: Floats
    #: The tasks with gold, and their true numbers.
    known: Offsets
    truth: Floats
    scorer: Scorer

    @classmethod
    def of(
        cls,
        votes: GroupedVotes,
        workers: pd.Index,
        scorer: Scorer,
        gold: pd.Series | None,
    ) -> TaskScores:
        """Score the votes under a model of these workers."""
        own = scorer.taken(locate(votes.workers, workers))
        rows = rating_rows(
            Rows.of(votes),
            votes.cells.worker,
            cell_numbers(votes.domain, votes.cells),
            len(votes.workers),
        )
        values = ThreadBackend.split(rows, WORK).fill(score, 2, own)[0]
        if np.isfinite([own.low, own.high]).any():  # new votes may show that it had no such ends
            low, high = (sign * _largest(rows, sign)[0] for sign in (-1, 1))
            own = replace(own, low=min(own.low, low), high=max(own.high, high))
        if gold is None:
            return cls(votes, values, np.empty(0, np.int64), np.empty(0), own)
        places = locate(gold.index, votes.tasks).astype(np.int64)
        return cls(votes, values, places[places >= 0], gold.to_numpy()[places >= 0], own)

    @cached_property
    def _scores(self) -> pd.Series:
        scores, starts, ends = (
            np.empty(len(self.values)),
            self.votes.offsets,
            self.votes.offsets[1:],
        )

        def fill(at: slice) -> None:
            np.clip(self.values[at, 0], self.scorer.low, self.scorer.high, out=scores[at])
            scores[at][starts[at] == ends[at]] = np.nan

        threads.over(fill, len(scores), 2)
        scores[self.known] = self.truth
        return pd.Series(scores, self.votes.tasks, name="score", copy=False)

    def scores(self) -> pd.Series:
        """Return each task's score, or NaN if it has neither votes nor gold."""
        return self._scores

    def intervals(self, level: float) -> pd.DataFrame:
        """Return the ends of each score's interval, named for what it covers."""
        n_gold, tail = self.scorer.n_gold, (1 + level) / 2
        reach = stdtrit(n_gold + 1, tail) if n_gold else ndtri(tail)
        half = reach * np.sqrt(self.values[:, 1])
        if not (n_gold or self.scorer.raters.measured):
            half[:] = np.nan
        half[self.known] = 0
        scores, name = self._scores.to_numpy(), covered(self.scorer)
        ends = {f"{name}_low": scores - half, f"{name}_high": scores + half}
        return pd.DataFrame(ends, self.votes.tasks).clip(self.scorer.low, self.scorer.high)

    def table(self, level: float) -> pd.DataFrame:
        table = self.intervals(level)
        table.insert(0, "score", self._scores.to_numpy())
        return table.assign(n_votes=self.votes.votes_per_task)


RatingsResult = AnswerResult[Scorer, TaskScores]


def scale_ends(
    numbers: Numbers, gold: pd.Series | None, earlier: Scorer | None
) -> tuple[float, float]:
    """Find the ends of an undeclared scale: votes pile up there, and nothing passes them."""
    assert numbers.few.values is not None
    ends, before = [], (earlier.low, earlier.high) if earlier else (np.inf, -np.inf)
    for sign, old in zip((-1, 1), before, strict=True):
        values, last = sign * numbers.few.values, max(numbers.tasks.sum(_largest, sign))
        piled = np.count_nonzero(values == last) >= max(_PILE, _PILE_SHARE * len(values))
        end = max(sign * old, last) if piled or sign * old >= last else np.inf
        ends.append(sign * (np.inf if gold is not None and (sign * gold).max() > end else end))
    return ends[0], ends[1]


def _largest(rows: Rows, sign: int) -> list[float]:
    assert rows.values is not None
    values = rows.values[rows.offsets[0] : rows.offsets[-1]]
    return [float(values.max(initial=-np.inf) if sign > 0 else -values.min(initial=np.inf))]


def covered(scorer: Scorer) -> str:
    """Say what intervals are for: the truth, or only the mean that many such raters would give."""
    return "truth" if scorer.n_gold >= MEASURING_GOLD else "crowd"

"""Audited means of numbers or levels, by group."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.ordinal.levels import OrdinalParameters, level_values
from crowdfast._components.ratings.raters import rating_rows
from crowdfast._components.ratings.scorer import Scorer, disagreement, score
from crowdfast._components.ratings.task_scores import WORK, RatingsResult
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._data.other_answers import cell_numbers
from crowdfast._diagnostics.answer_audits import Auditor, in_groups
from crowdfast._diagnostics.audits.by_group import Groups, columns_of
from crowdfast._diagnostics.audits.intervals import Audited, Estimates
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import InputError

_UNSHRUNK = 30  # widens the prior of scores, whose pull would narrow the gaps between groups


class MeanAuditor(Auditor):
    """`scorer` is on the votes' own workers. `levels` is where each level lies, and its number."""

    def __init__(
        self,
        votes: GroupedVotes,
        by_cell: Floats | None,
        scorer: Scorer,
        known: Offsets,
        truth: Floats,
        levels: tuple[Floats, Floats] | None = None,
        chosen: bool = False,
    ) -> None:
        super().__init__(votes, known, chosen)
        self._rows = rating_rows(Rows.of(votes), votes.cells.worker, by_cell, len(votes.workers))
        # A predictor must not have seen its own task's gold.
        self._scorer = replace(scorer, curve=None) if len(known) else scorer
        self._levels, self._outcome = levels, np.full(len(votes.tasks), np.nan)
        self._outcome[known] = truth

    @classmethod
    def of_ratings(cls, result: RatingsResult) -> MeanAuditor:
        local = result.local
        by_cell = cell_numbers(local.votes.domain, local.votes.cells)
        chosen = result.gold is not None and not result.model.n_gold
        return cls(local.votes, by_cell, local.scorer, local.known, local.truth, None, chosen)

    @classmethod
    def of_levels(cls, result: FitResult) -> MeanAuditor:
        assert isinstance(result.parameters, OrdinalParameters)
        local, readings = result.local, result.parameters.readings
        votes, values = local.votes, level_values(result.classes)
        gold = np.empty(0, np.int32) if local.gold is None else local.gold
        scorer = readings.scorer.taken(locate(votes.workers, result.workers))
        by_cell = readings.positions[
            result.statistics.domain.locate(votes.classes)[votes.cells.label]
        ]
        known, levels = np.flatnonzero(gold >= 0), (readings.positions, values)
        scorer = replace(scorer, low=values.min(), high=values.max())
        return cls(votes, by_cell, scorer, known, values[gold[known]], levels)

    @cached_property
    def confidence(self) -> Floats:
        blocks = ThreadBackend.split(self._rows, WORK)
        variance, squares = blocks.fill(disagreement, 3, self._scorer.raters)[0].T[1:]
        return np.asarray(-variance * (1 + squares))

    @cached_property
    def _predictors(self) -> Floats:
        raters, columns = self._scorer.raters, []
        wide = replace(raters, score_variance=_UNSHRUNK * raters.score_variance)
        for scorer in (
            replace(self._scorer, raters=raters if self._scorer.curve else wide),
            self._scorer,
        ):
            scores = ThreadBackend.split(self._rows, WORK).fill(score, 2, scorer)[0][:, 0]
            columns.append(scores if self._levels is None else np.interp(scores, *self._levels))
        return np.column_stack(columns)

    def traits(self, places: Offsets) -> dict[str, Floats]:
        return {"their scores": self._predictors[places, 1]}

    def found(self, places: Offsets) -> pd.DataFrame:
        scores = self._predictors[places, 1].clip(self._scorer.low, self._scorer.high)
        return pd.DataFrame({"crowd_score": scores})

    def audited(self, label: Any = None) -> Audited:
        if label is not None:
            raise InputError("ratings are compared by their means, so leave label out")
        sampled = np.zeros(len(self._outcome), np.bool_)
        sampled[self.sample.places] = True
        bounds = self._scorer.low, self._scorer.high
        return Audited(self._outcome, sampled, self._predictors, bounds)

    def estimates(self, groups: Groups) -> list[Estimates]:
        return [in_groups(self.audited(), groups).means()]

    def means(self, level: float, by: Any) -> pd.DataFrame:
        """Return the table that `Ratings.means` describes."""
        groups = self.groups(by)
        sizes = np.bincount(groups.codes[groups.codes >= 0])
        return pd.DataFrame(
            columns_of(self.estimates(groups)[0], level, "mean", sizes), groups.names
        )

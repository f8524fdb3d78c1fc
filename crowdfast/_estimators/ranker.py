"""The interface of the models that rank items from comparisons."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from crowdfast._components.ranking.estimate import Estimate
from crowdfast._data.comparisons import Comparisons
from crowdfast._data.matching import as_ids, example, locate
from crowdfast._diagnostics.ranking import leaderboard
from crowdfast._diagnostics.ranking.forecast import forecast
from crowdfast._diagnostics.ranking.next_pairs import next_pairs
from crowdfast._diagnostics.ranking.ranking_result import RankingResult
from crowdfast._diagnostics.ranking.ranking_summary import describe
from crowdfast._diagnostics.ranking.uncertainty import Uncertainty
from crowdfast._engine.driver import N_ITER, Stopping
from crowdfast._estimators.estimator import Configurable, Estimator, Format
from crowdfast._estimators.saved.ranking_format import RANKING
from crowdfast._io.comparison_sheets import as_comparisons, as_pairs
from crowdfast._utils import threads
from crowdfast._utils.arrays import Integers
from crowdfast._utils.errors import InputError, warn
from crowdfast._utils.validation import check_count, check_flag, check_number, seeded

_MOST_PAIRS = 10**7  # in one table from `compare`


@dataclass(eq=False)
class Ranker(Estimator[RankingResult], Configurable, ABC):
    """Scores items from comparisons. A subclass is a dataclass of settings, with `_learn`."""

    saved_as: ClassVar[Format] = RANKING

    n_iter: int = N_ITER
    n_threads: int | None = field(default=None, kw_only=True)

    @abstractmethod
    def _learn(self, comparisons: Comparisons) -> RankingResult:
        """Fit to some comparisons."""

    @property
    @abstractmethod
    def scores_(self) -> pd.Series:
        """The items' scores, in crowd-kit's form."""

    def fit(self, data: Any) -> Self:
        """Score the items.

        Parameters
        ----------
        data : table, path or Comparisons
            The columns left, right and label, with worker and prompt if known, or any other form
            that `read_comparisons` takes.

        Returns
        -------
        self
        """
        with threads.limit(self.n_threads), threads.blas_on_one_thread():
            comparisons = as_comparisons(data)
            if len(comparisons):
                result = self._learn(comparisons)
            else:
                none = np.empty(0)
                estimate = Estimate(comparisons.items, none.astype(np.int32), none, none, True)
                result = self._result_of(estimate, comparisons.notes, Uncertainty.of_nothing())
        for caution in result.cautions:
            warn(caution)
        return self._keep(result)

    def fit_predict(self, data: Any) -> pd.Series:
        """Fit, and return `scores_`."""
        return self.fit(data).scores_

    def ranking(self, level: float = 0.95, *, elo: bool = False) -> pd.DataFrame:
        """Return the leaderboard, from the best item down, group by group.

        Parameters
        ----------
        level : float
            The intervals' confidence. They allow for comparisons that share a prompt or a judge.
        elo : bool
            Whether to give scores as Elo ratings, with a mean of 1000, in place of logits.

        Returns
        -------
        pandas.DataFrame
            A row for each item: its `group` and its `rank` there; its `score`, from `low` to
            `high`; its rank's interval, `rank_low` to `rank_high`; the probability that it
            `beats_next` in one comparison that is no tie, and that its true score is `above_next`;
            and its `wins`, `ties` and `losses`.
        """
        result, elo = self.result_, check_flag("elo", elo)
        return leaderboard.leaderboard(result.estimate, result.uncertainty, check_level(level), elo)

    def compare(
        self, first: Any = None, second: Any = None, level: float = 0.95, *, elo: bool = False
    ) -> pd.DataFrame:
        """Set items head to head.

        Parameters
        ----------
        first, second : item or list of items, optional
            Each of the first meets each other of the second. By default, all items.
        level, elo
            As for `ranking`.

        Returns
        -------
        pandas.DataFrame
            A row for each pair: the scores' `difference`, from `low` to `high`; the probability
            that the first `beats` the second in one comparison that is no tie; and that its true
            score is `above` the second's. All are NaN for items of different groups.
        """
        estimate, uncertainty = self.result_.estimate, self.result_.uncertainty
        rows, columns = self._find(first), self._find(second)
        if len(rows) * len(columns) > _MOST_PAIRS:
            raise InputError(f"that is over {_MOST_PAIRS:,} pairs; name fewer items")
        rows, columns = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
        rows, columns = rows[rows != columns], columns[rows != columns]
        gaps = leaderboard.Gaps.between(estimate, uncertainty, rows, columns)
        level, elo = check_level(level), check_flag("elo", elo)
        pairs = [estimate.items[rows], estimate.items[columns]]
        table = leaderboard.head_to_head(estimate, uncertainty, gaps, level, elo)
        return table.set_axis(pd.MultiIndex.from_arrays(pairs, names=["first", "second"]))

    def predict_proba(self, data: Any) -> pd.DataFrame:
        """Forecast comparisons. New judges count as typical, and new items as their rivals' equals.

        Parameters
        ----------
        data : table, path or Comparisons
            The columns left and right, and worker if known. Any labels are not read.

        Returns
        -------
        pandas.DataFrame
            A row for each comparison, with the columns `left`, `tie` and `right`.
        """
        result = self.result_
        if not len(result.estimate.items):
            raise InputError("the model was fitted to no comparisons, so it can forecast none")
        with threads.limit(self.n_threads):
            table = forecast(result.estimate, result.uncertainty, as_pairs(data))
        same_rows = isinstance(data, pd.DataFrame) and len(data) == len(table)
        return table.set_axis(data.index) if same_rows else table

    def next_pairs(self, n: int = 100, *, link_groups: bool = True, seed: int = 0) -> pd.DataFrame:
        """Choose the pairs whose comparison would do most to settle the order.

        Parameters
        ----------
        n : int
            The most pairs. Each comes once, so few items give fewer.
        link_groups : bool
            Whether to begin with a pair that joins each separate group to the largest.
        seed : int
            For the choice of sides, which is random.

        Returns
        -------
        pandas.DataFrame
            The columns `left`, `right` and `reason`, with the most useful pair first.
        """
        result, link = self.result_, check_flag("link_groups", link_groups)
        n = check_count("n", n, 0)
        return next_pairs(result.estimate, result.uncertainty, n, link, seeded(seed))

    @property
    def groups_(self) -> pd.Series:
        """Each item's group, from 1 for the largest. No comparison links two groups."""
        estimate = self.result_.estimate
        return pd.Series(estimate.groups + 1, estimate.items.rename("item"), name="group")

    @property
    def converged_(self) -> bool:
        """Whether the fit met `tol`."""
        return self.result_.estimate.converged

    @property
    def loss_history_(self) -> list[float]:
        """Minus the objective for each comparison, after each iteration."""
        return (-self.result_.estimate.history[1:]).tolist()

    def __str__(self) -> str:
        return repr(self) if self._result is None else describe(self._result)

    def _repr_html_(self) -> str | None:
        return None if self._result is None else self.ranking().to_html(max_rows=20)

    def _stopping(self, tol: float, accelerate: bool) -> Stopping:
        n_iter = check_count("n_iter", self.n_iter, 0)
        return Stopping(n_iter + 1, tol, accelerate, rough=not n_iter)  # one pass is the start's

    def _result_of(
        self, estimate: Estimate, notes: tuple[str, ...], evidence: Uncertainty | Comparisons
    ) -> RankingResult:
        return RankingResult(type(self).__name__, self._settings(), estimate, notes, evidence)

    def _find(self, wanted: Any) -> Integers:
        estimate = self.result_.estimate
        if wanted is None:
            return leaderboard.ranked_order(estimate)
        several = pd.api.types.is_list_like(wanted) and not isinstance(wanted, tuple)
        names = as_ids([*wanted] if several else [wanted])
        found = locate(names, estimate.items)
        if (found < 0).any():
            raise InputError(f"the model has no item {example(names[found < 0])}")
        return found


def check_level(level: object) -> float:
    """Return an interval's confidence."""
    return check_number("level", level, 0.01, 0.999999)

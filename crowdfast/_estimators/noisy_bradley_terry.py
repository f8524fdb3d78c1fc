"""The default model of pairwise comparisons, and `rank`, which fits it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.ranking.estimate import Judges, Trait
from crowdfast._components.ranking.noisy import fit_noisy
from crowdfast._data.comparisons import LEFT_WON, RIGHT_WON, Comparisons
from crowdfast._diagnostics.ranking.judge_table import judge_table
from crowdfast._diagnostics.ranking.ranking_result import RankingResult
from crowdfast._diagnostics.ranking.uncertainty import assess
from crowdfast._estimators.ranker import Ranker, check_level
from crowdfast._io.comparison_sheets import read_comparisons
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_flag


@dataclass(eq=False)
class NoisyBradleyTerry(Ranker):
    """Scores from judges who each have a skill, a preference for a side, and a liking for ties.

    Unless it is a tie, logit P(left wins) = skill × (left's score − right's) + side. The typical
    judge's skill is 1, a guesser's 0, and a reversed judge's below 0. The priors are learned.

    Parameters
    ----------
    n_iter : int
        The most iterations of variational EM.
    tol : float
        Stop once three iterations together raise the bound by at most this for each comparison.
    regularization_ratio, random_state
        crowd-kit's settings. They have no effect: the priors are learned, and the fit is the same
        every time.
    sides : bool
        Whether left and right are where the judges saw the items.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    scores_ : pandas.Series
        The probability that a typical judge prefers each item to an average one.
    skills_ : pandas.Series
        The probability that each judge picks the better of two items that are one logit apart:
        0.73 for a typical judge, and 0.5 for a guesser.
    biases_ : pandas.Series
        The probability that each judge picks the left of two equal items.
    groups_, converged_, loss_history_
        Each item's group, whether `tol` was met, and the loss after each iteration.

    References
    ----------
    Davidson (1970). On extending the Bradley-Terry model to accommodate ties in paired comparison
    experiments. Journal of the American Statistical Association 65.

    Examples
    --------
    >>> import crowdfast as cf
    >>> games = {"left": ["a", "c", "c"], "right": ["b", "b", "a"], "label": ["a", "b", "a"]}
    >>> cf.NoisyBradleyTerry().fit(games).ranking().index.tolist()
    ['a', 'b', 'c']
    """

    tol: float = 1e-6
    regularization_ratio: float = 1e-5
    random_state: int = 0
    sides: bool = field(default=True, kw_only=True)

    @property
    def scores_(self) -> pd.Series:
        """The probability that a typical judge prefers each item to an average one."""
        estimate = self.result_.estimate
        return _probabilities(estimate.scores, estimate.items.rename("label"), "agg_score")

    @property
    def skills_(self) -> pd.Series:
        """The probability that each judge picks the better of two items one logit apart."""
        return _probabilities(self._judges.skill.mean, self._judges.ids.rename(None), "skill")

    @property
    def biases_(self) -> pd.Series:
        """The probability that each judge picks the left of two equal items."""
        return _probabilities(self._judges.side.mean, self._judges.ids.rename(None), "bias")

    def judge_table(self, level: float = 0.95) -> pd.DataFrame:
        """Describe the judges, from the most skilled. With no workers' column, all are judge 0.

        Parameters
        ----------
        level : float
            The intervals' confidence. A flag needs a whole interval to be past its mark.

        Returns
        -------
        pandas.DataFrame
            A row for each judge: the number of `comparisons`; `skill` and `side`, each with a
            `_low` and a `_high`; `left_share` and `tie_share`; and `flags`, among "reversed",
            "noisy", "prefers left", "prefers right" and "many ties".
        """
        return judge_table(self._judges, check_level(level))

    @property
    def _judges(self) -> Judges:
        nobody = Trait(np.empty(0), np.empty(0), 0, 0)
        none = Judges(pd.Index([]), np.empty((0, 3), np.int64), nobody, nobody, None)
        return self.result_.estimate.judges or none

    def _learn(self, comparisons: Comparisons) -> RankingResult:
        # Rows that always have the winner on one side were sorted so, and show no preference.
        both = comparisons.outcome.max() == LEFT_WON and comparisons.outcome.min() == RIGHT_WON
        sides = check_flag("sides", self.sides) and bool(both)
        stopping = self._stopping(self.tol, accelerate=True)
        estimate, information = fit_noisy(comparisons, stopping, sides)
        uncertainty = assess(comparisons, estimate, information)
        return self._result_of(estimate, comparisons.notes, uncertainty)


def rank(
    comparisons: Any, *, sides: bool = True, n_threads: int | None = None, **reading: Any
) -> NoisyBradleyTerry:
    """Rank items from pairwise comparisons, allowing for unreliable judges, sides and ties.

    Parameters
    ----------
    comparisons : table, path or Comparisons
        The columns left, right and label (the winner, or "tie"), with worker and prompt if known,
        or any other form that `read_comparisons` takes.
    sides : bool
        Whether left and right are where the judges saw the items.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.
    **reading
        Options of `read_comparisons`.

    Returns
    -------
    NoisyBradleyTerry
        The fitted model. `ranking()` gives its leaderboard.

    Examples
    --------
    >>> import crowdfast as cf
    >>> games = {"winner": ["a"] * 30 + ["b"] * 10, "loser": ["b"] * 30 + ["a"] * 10}
    >>> cf.rank(games).ranking().loc["a", ["rank_low", "rank_high", "beats_next"]].round(2).tolist()
    [1.0, 1.0, 0.73]
    """
    with threads.limit(n_threads):
        if reading or not isinstance(comparisons, Comparisons):
            comparisons = read_comparisons(comparisons, **reading)
        if not len(comparisons):
            raise InputError("there are no comparisons to rank by")
        return NoisyBradleyTerry(sides=sides, n_threads=n_threads).fit(comparisons)


def _probabilities(logits: Floats, index: pd.Index, name: str) -> pd.Series:
    return pd.Series(np.exp(-np.logaddexp(0, -logits)), index, name=name)

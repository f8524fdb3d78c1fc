"""The textbook model of pairwise comparisons."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdfast._components.ranking.maximum_likelihood import fit_plain
from crowdfast._data.comparisons import Comparisons
from crowdfast._diagnostics.ranking.ranking_result import RankingResult
from crowdfast._estimators.ranker import Ranker


@dataclass(eq=False)
class BradleyTerry(Ranker):
    """Scores by maximum likelihood, with every judge alike and a tie as half a win for each item.

    The likelihood has no maximum where some items never win or never lose against the rest. Each
    item of such a group gets one pseudo-count, a tie with an average item, so that all are finite.

    Parameters
    ----------
    n_iter : int
        The most Newton steps.
    tol : float
        Stop once the log-likelihood rises by next to this for each comparison.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    scores_ : pandas.Series
        Each item's strength. They sum to 1, and a beats b with the probability a / (a + b).
    groups_, converged_, loss_history_
        Each item's group, whether `tol` was met, and the loss after each step.

    See Also
    --------
    NoisyBradleyTerry : Allows for unreliable judges, sides and ties.

    References
    ----------
    Bradley and Terry (1952). Rank analysis of incomplete block designs: I. Biometrika 39.

    Examples
    --------
    >>> import crowdfast as cf
    >>> games = {"winner": ["a", "a", "a", "b"], "loser": ["b", "b", "b", "a"]}
    >>> cf.BradleyTerry().fit_predict(games).round(2).to_dict()
    {'a': 0.75, 'b': 0.25}
    """

    tol: float = 1e-9

    @property
    def scores_(self) -> pd.Series:
        """Each item's strength. They sum to 1."""
        estimate = self.result_.estimate
        strengths = np.exp(estimate.scores - estimate.scores.max(initial=0))
        return pd.Series(strengths / strengths.sum(), estimate.items.rename(None), name="agg_score")

    def _learn(self, comparisons: Comparisons) -> RankingResult:
        estimate = fit_plain(comparisons, self._stopping(self.tol, accelerate=False))
        return self._result_of(estimate, comparisons.notes, comparisons)

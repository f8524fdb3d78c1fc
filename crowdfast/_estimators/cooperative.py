"""The aggregator for workers who follow one another."""

from dataclasses import dataclass, field

import numpy as np

from crowdfast._components.annotators import SMOOTHING
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL
from crowdfast._engine.em import Fit
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._estimators.following import Following, Leaders


@dataclass(eq=False)
class Cooperative(Following, IterativeAggregator):
    """Workers with confusion matrices, some of whom copy a leader part of the time.

    Parameters
    ----------
    leaders
        "learn" finds who follows whom, and nobody does without good evidence. "chain" has each
        worker follow the next better one. A list has each follow the one before. A mapping is
        {follower: leader}.
    copy_rate
        "learn" fits a rate for each follower. "leader" is the paper's: the leader's accuracy on
        the label that they gave.
    smoothing
        As in `DawidSkene`. `IterativeAggregator` has the other parameters.
    """

    leaders: Leaders = "learn"
    copy_rate: str = "learn"
    n_iter: int = field(default=N_ITER, kw_only=True)
    tol: float = field(default=TOL, kw_only=True)
    smoothing: float = field(default=SMOOTHING, kw_only=True)

    def _learn(self, batch: Batch, learned: Statistics, warm: Statistics | None) -> Fit:
        learn = super()._learn

        def fit(earlier: Statistics) -> Fit:
            suits = warm is not None and np.array_equal(warm.leaders, earlier.leaders)
            return learn(batch, earlier, warm if suits else None)

        return self._fit_followers(batch, learned, fit)

"""The aggregator for workers who follow one another."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from crowdfast._components.copying import copying_model
from crowdfast._components.following import Following, Leaders
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL
from crowdfast._engine.em import Fit
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.result import Start
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._estimators.crowd_model import Followers


@dataclass(eq=False)
class Cooperative(IterativeAggregator, Followers):
    """Workers with confusion matrices, some of whom copy a leader part of the time.

    Parameters
    ----------
    leaders : "learn", "chain", list or mapping, default="learn"
        "learn" finds who follows whom, and nobody does without good evidence. "chain" has each
        worker follow the next better one. A list has each follow the one before. A mapping is
        {follower: leader}.
    copy_rate : "learn" or "leader", default="learn"
        "learn" fits a rate for each follower. "leader" is the paper's: the leader's accuracy on
        the label that they gave.
    n_iter, tol, smoothing, accelerate, warm_start, n_threads
        As in `DawidSkene`.

    Attributes
    ----------
    labels_, probas_, priors_, errors_, skills_
        As in `DawidSkene`. A follower's `errors_` count copied answers too.
    leaders_, copy_rates_ : Series
        Each follower's leader, and how often they copy.
    alone_errors_ : DataFrame
        Like `errors_`, for the answers that each worker gives when not copying.

    References
    ----------
    V. Raykar et al., "Learning from crowds", JMLR 11, 2010, and the paper on cooperative
    crowdsourcing that extends it. docs/cooperative.md corrects that paper's M-step.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(1000, 5, 2, 5, accuracy=0.8, leaders={4: 0}, copy_rate=0.9)
    >>> model = cf.Cooperative(leaders={4: 0}).fit(crowd.votes)
    >>> model.copy_rates_.round(1).to_dict()
    {4: 0.9}
    """

    leaders: Leaders = "learn"
    copy_rate: str = "learn"
    n_iter: int = field(default=N_ITER, kw_only=True)
    tol: float = field(default=TOL, kw_only=True)
    smoothing: float = field(default=SMOOTHING, kw_only=True)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        following, last = Following(self.leaders, self.copy_rate), start.warm
        annotators = partial(copying_model, smoothing=self.smoothing, tied=following.tied)

        def fit(earlier: Statistics) -> Fit:
            suits = last is not None and np.array_equal(last.leaders, earlier.leaders)
            return self._train(batch, Start(earlier, start.last if suits else None), annotators)

        return following.fit(batch, start.earlier, fit)

"""The one-coin aggregator."""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from crowdfast._components.coins import Coins
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.result import Start
from crowdfast._estimators.textbook import TextbookEM


@dataclass(eq=False)
class OneCoinDawidSkene(TextbookEM):
    """Independent workers, each with one skill. It suits many classes, or few votes a worker.

    Parameters
    ----------
    n_iter : int
        The most passes over the votes. With 0, the probabilities are the vote shares.
    tol : float
        Stop once three passes together raise the objective by at most this much a vote.
    smoothing : float
        The pseudo-counts of each worker, right as often as the whole crowd's votes are.
    accelerate : bool
        Whether to extrapolate between EM steps.
    warm_start : bool
        Whether `fit` starts from the last fit, if the votes still have all its workers and classes.
        This suits further votes on the same tasks.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_, probas_
        Each task's likeliest class, and its class probabilities.
    priors_, errors_, skills_
        The classes' prevalence, and the workers' confusion matrices and accuracy.
    n_iter_, converged_, loss_history_, log_likelihood_
        How the fit went.

    Warns
    -----
    CrowdfastWarning
        If the fit overturns most of a class's uncontested tasks, or leaves it with no task.

    See Also
    --------
    aggregate : The default model, which is more accurate on most votes.

    References
    ----------
    Zhang, Y., Chen, X., Zhou, D. and Jordan, M. I. (2016). Spectral methods meet EM: a provably
    optimal algorithm for crowdsourcing. Journal of Machine Learning Research 17, 1-44.

    Examples
    --------
    >>> import crowdfast as cf
    >>> cf.OneCoinDawidSkene().fit_predict([["a", "a", "b"], ["b", "b", "b"]]).tolist()
    ['a', 'b']
    """

    _collapses: ClassVar[bool] = True

    smoothing: float = field(default=SMOOTHING, kw_only=True)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        return self._train(batch, start, partial(Coins, smoothing=self.smoothing))

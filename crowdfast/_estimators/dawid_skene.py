"""Dawid and Skene's aggregator."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, get_args

import pandas as pd

from crowdfast._components.confusions import Confusions
from crowdfast._components.initial_error import Strategy, as_history, assigned
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.result import Start
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.textbook import TextbookEM, or_data, with_shares
from crowdfast._utils.errors import warn
from crowdfast._utils.validation import check_choice


@dataclass(eq=False)
class DawidSkene(TextbookEM):
    """Independent workers, each with a confusion matrix.

    Parameters
    ----------
    n_iter : int
        The most passes over the votes. With 0, the probabilities are the vote shares.
    tol : float
        Stop once three passes together raise the objective by at most this much a vote.
    initial_error_strategy : {"assign", "addition"}, optional
        Whether `fit`'s `initial_error` is where EM starts, or counts of earlier votes to add.
    smoothing : float
        The pseudo-counts of each worker on each class, spread over the labels as the whole crowd's
        votes are. With 0, the fit is by maximum likelihood.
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
    Dawid, A. P. and Skene, A. M. (1979). Maximum likelihood estimation of observer error-rates
    using the EM algorithm. Applied Statistics 28, 20-28.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(500, 5, 2, 5, accuracy=[0.9, 0.9, 0.8, 0.8, 0.2])
    >>> cf.DawidSkene().fit(crowd.votes).skills_.round(1).tolist()
    [0.9, 0.9, 0.8, 0.8, 0.2]
    """

    initial_error_strategy: Strategy | None = None
    smoothing: float = field(default=SMOOTHING, kw_only=True)

    @or_data
    def fit(self, votes: Any, true_labels: Any = None, initial_error: Any = None) -> Self:
        """Learn about the workers, and label the tasks.

        Parameters
        ----------
        votes : table, matrix, path or Votes
            A table with the columns task, worker and label, a tasks × workers matrix, or a file.
        true_labels : Series, dict, table or path, optional
            The known classes of some tasks.
        initial_error : DataFrame, optional
            Counts or probabilities, shaped like `errors_`; see `initial_error_strategy`.

        Returns
        -------
        self
        """
        return self._fit_given(votes, true_labels, initial_error)

    @or_data
    def fit_predict(
        self, votes: Any, true_labels: Any = None, initial_error: Any = None
    ) -> pd.Series:
        """Fit, and return `labels_`."""
        return self._fit_given(votes, true_labels, initial_error).labels_

    @or_data
    def fit_predict_proba(
        self, votes: Any, true_labels: Any = None, initial_error: Any = None
    ) -> pd.DataFrame:
        """Fit, and return `probas_`."""
        return self._fit_given(votes, true_labels, initial_error).probas_

    def _learn(self, batch: Batch, start: Start) -> Fit:
        strategy, table = self.initial_error_strategy, self._given
        if strategy is not None:
            check_choice("initial_error_strategy", strategy, get_args(Strategy))
        if table is None:
            pass
        elif strategy == "addition":
            history = as_history(start.earlier, table)
            start = start if history.is_empty else Start(history)
        elif strategy == "assign":
            counts = assigned(with_shares(batch, start.earlier), table)
            start = _StartAt(start.earlier, counts=counts)
        else:
            warn("initial_error is not used, since initial_error_strategy is None")
        return self._train(batch, start, partial(Confusions, smoothing=self.smoothing))


@dataclass(frozen=True, eq=False)
class _StartAt(Start):
    counts: Statistics | None = None

    @property
    def warm(self) -> Statistics | None:
        return self.counts

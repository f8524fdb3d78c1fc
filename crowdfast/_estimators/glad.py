"""The GLAD aggregator."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from crowdfast._components.abilities import AbilityParameters, GladParameters, fit_abilities
from crowdfast._data.by_id import as_numbers, numbers_by_id
from crowdfast._data.matching import example
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.model import class_shares
from crowdfast._engine.result import FitResult, Start
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.version_2 import GLAD_FIT
from crowdfast._estimators.textbook import TextbookEM
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

MAX_ABILITY = 100  # log-odds


@dataclass(eq=False)
class GLAD(TextbookEM):
    """Workers with one ability each, on tasks that may be easy or hard for everyone.

    Parameters
    ----------
    n_iter : int
        The most passes over the votes. With 0, the probabilities are the vote shares.
    tol : float
        Stop once three passes together raise the objective by at most this much a vote.
    silent : bool
        Needless: only a fit that takes seconds shows its progress.
    labels_priors : Series or dict, optional
        Each class's prevalence. By default they are equally common.
    alphas_priors_mean : Series or dict, optional
        The mean of the prior on some workers' ability. By default it is the crowd's ability.
    betas_priors_mean : Series or dict, optional
        It must be the same for every task, since a task's ease is summed out and not fitted.
    m_step_max_iter, m_step_tol : optional
        Needless: an M-step is one step of Fisher scoring.
    accelerate : bool
        Whether to extrapolate between EM steps.
    warm_start : bool
        Whether `fit` starts from the last fit, if the votes still have all its workers and classes.
        This suits further votes on the same tasks.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    alphas_, betas_, spread_
        The workers' abilities, the tasks' log ease, and its standard deviation.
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
    Whitehill, J., Ruvolo, P., Wu, T., Bergsma, J. and Movellan, J. (2009). Whose vote should count
    more: optimal integration of labels from labelers of unknown expertise. NeurIPS 22.

    Examples
    --------
    >>> import crowdfast as cf
    >>> model = cf.GLAD().fit(cf.simulate(500, 4, 2, 4, accuracy=[0.9, 0.9, 0.9, 0.5]).votes)
    >>> int(model.alphas_.idxmin())
    3
    """

    saved_as: ClassVar[Format] = GLAD_FIT

    silent: bool = True
    labels_priors: Any = None
    alphas_priors_mean: Any = None
    betas_priors_mean: Any = None
    m_step_max_iter: int | None = None
    m_step_tol: float | None = None

    @property
    def alphas_(self) -> pd.Series:
        """Each worker's ability: the log-odds of being right on a task of middling ease."""
        result = self.result_
        return pd.Series(_abilities(result).ability, result.workers, name="alpha", copy=True)

    @property
    def betas_(self) -> pd.Series:
        """The expected log of each task's ease. It is 0 for a middling one, and less if harder."""
        return self._diagnose(lambda result: result.once(_betas))

    @property
    def spread_(self) -> float:
        """How far tasks differ: the standard deviation of their log ease."""
        return _abilities(self.result_).spread

    def _learn(self, batch: Batch, start: Start) -> Fit:
        earlier, means = start.earlier, np.array(np.nan)
        if self.alphas_priors_mean is not None:
            means = numbers_by_id("alphas_priors_mean", self.alphas_priors_mean, earlier.workers)
            if np.isnan(means).all() or np.nanmax(np.abs(means)) > MAX_ABILITY:
                raise InputError(
                    f"alphas_priors_mean must give some of these workers a number within "
                    f"±{MAX_ABILITY}"
                )
        betas = {} if self.betas_priors_mean is None else self.betas_priors_mean
        if len(np.unique(as_numbers("betas_priors_mean", betas))) > 1:
            raise InputError("betas_priors_mean cannot differ by task: their ease is summed out")
        prevalence = self._prevalence(earlier.classes)
        fit = fit_abilities(batch, start, self._stopping(batch, start), prevalence, means)
        return replace(fit, posterior=batch.infer_shares(prevalence)) if self._only_starts else fit

    def _prevalence(self, classes: pd.Index) -> Floats:
        if self.labels_priors is None:
            return np.full(len(classes), 1 / len(classes))
        given = numbers_by_id("labels_priors", self.labels_priors, classes)
        if not (positive := given > 0).all():
            lost = example(classes, int(positive.argmin()))
            raise InputError(f"labels_priors must give the class {lost} a number above 0")
        return class_shares(given / given.max(), smoothed=False)


def _abilities(result: FitResult) -> AbilityParameters:
    return cast(AbilityParameters, result.parameters.annotators)


def _betas(result: FitResult) -> pd.Series:
    tasks = result.local.votes.tasks
    assert result.observations
    log_ease = cast(GladParameters, result.parameters).log_ease(result.observations.batch())
    return pd.Series(log_ease, tasks, name="beta")

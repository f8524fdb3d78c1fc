"""The MACE aggregator."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from crowdfast._components.beta_guessers import BetaGuessers
from crowdfast._components.guessers import GuesserParameters, Guessers
from crowdfast._data.matching import locate
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit, MakeAnnotators
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.result import FitResult, Start
from crowdfast._estimators.textbook import TextbookEM
from crowdfast._utils.arrays import Floats, Integers
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice, check_number

_ROWS_A_WORKER = 32  # within which a shuffled frame has nearly always shown them all


@dataclass(eq=False)
class MACE(TextbookEM):
    """Independent workers who know the answer some of the time, and otherwise guess by habit.

    Parameters
    ----------
    n_iter : int
        The most passes over the votes. With 0, the probabilities are the vote shares.
    tol : float
        Stop once three passes together raise the objective by at most this much a vote.
    smoothing : float
        The pseudo-counts of each worker, known as often as the whole crowd's votes are, and of
        their guesses of each label.
    alpha, beta : float, optional
        Pseudo-counts of guessing and of knowing, in place of those that `smoothing` gives. If only
        one is set, the other is 0.5.
    n_restarts, method, default_noise, random_state, verbose : optional
        crowd-kit's settings, which are needless here: there is one run, to the posterior's mode,
        from a start that the votes decide, and a long fit shows its progress.
    accelerate : bool
        Whether to extrapolate between EM steps.
    warm_start : bool
        Whether `fit` starts from the last fit, if the votes still have all its workers and classes.
        This suits further votes on the same tasks.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    spamming_, thetas_ : ndarray
        Each worker's chances of guessing and of knowing, and their guesses.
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

    Notes
    -----
    The rows of `skills_`, `spamming_` and `thetas_` are in one order. After a fit to a pandas frame
    with a row a vote, that is the order in which the workers first appear. Otherwise it is sorted.

    References
    ----------
    Hovy, D., Berg-Kirkpatrick, T., Vaswani, A. and Hovy, E. (2013). Learning whom to trust with
    MACE. NAACL-HLT.

    Examples
    --------
    >>> import crowdfast as cf
    >>> model = cf.MACE().fit(cf.simulate(500, 4, 2, 4, accuracy=[0.9, 0.9, 0.9, 0.5]).votes)
    >>> int(model.skills_.index[model.spamming_[:, 0].argmax()])
    3
    """

    _collapses: ClassVar[bool] = True

    smoothing: float = field(default=SMOOTHING, kw_only=True)
    alpha: float | None = field(default=None, kw_only=True)
    beta: float | None = field(default=None, kw_only=True)
    n_restarts: int | None = field(default=None, kw_only=True)
    method: str | None = field(default=None, kw_only=True)
    default_noise: float | None = field(default=None, kw_only=True)
    random_state: Any = field(default=None, kw_only=True)
    verbose: int = field(default=0, kw_only=True)

    #: The workers of the frame that was fitted, as they first appear in it.
    _appearance = cast("pd.Index | None", None)

    @property
    def spamming_(self) -> Floats:
        """Workers × 2: the chances of guessing and of knowing. Rows are ordered like `skills_`."""
        competence = _guessers(self.result_).competence[self._rows()]
        return np.column_stack([1 - competence, competence])

    @property
    def thetas_(self) -> Floats:
        """Workers × labels: what each answers when guessing. Columns are those of `probas_`."""
        return self.result_.once(_habits)[self._rows()]

    def _skills(self) -> pd.Series:
        return super()._skills().iloc[self._rows()]

    def _rows(self) -> Integers:
        """Return the order of the workers. Those of later batches come last."""
        workers = self.result_.workers
        if self._appearance is None:
            return np.arange(len(workers))
        return np.argsort(locate(workers, self._appearance).astype(np.uint32), kind="stable")

    def _fit(self, source: Any, true_labels: Any) -> Self:
        super()._fit(source, true_labels)
        self._appearance = None
        if self._result and isinstance(source, pd.DataFrame) and "worker" in source.columns:
            self._appearance = _as_they_appear(source["worker"], self._result.workers)
        return self

    def _learn(self, batch: Batch, start: Start) -> Fit:
        if isinstance(self.tol, int) and self.tol >= 1:
            raise InputError("MACE's first settings are n_iter and tol; give n_restarts= by name")
        if self.method is not None:
            check_choice("method", self.method, ("vb", "em"))
        annotators: MakeAnnotators = partial(Guessers, smoothing=self.smoothing)
        if self.alpha is not None or self.beta is not None:
            given = {"alpha": self.alpha, "beta": self.beta}.items()
            alpha, beta = (check_number(k, 0.5 if v is None else v, 0, 1e15) for k, v in given)
            annotators = partial(BetaGuessers, smoothing=self.smoothing, guessed=alpha, known=beta)
        return self._train(batch, start, annotators)


def _as_they_appear(column: pd.Series, workers: pd.Index) -> pd.Index:
    """Return a column's distinct ids, from its first rows if those have all the workers."""
    first = pd.Index(column.iloc[: _ROWS_A_WORKER * len(workers)].unique())
    return first if locate(workers, first).min() >= 0 else pd.Index(column.unique())


def _guessers(result: FitResult) -> GuesserParameters:
    return cast(GuesserParameters, result.parameters.annotators)


def _habits(result: FitResult) -> Floats:
    return _guessers(result).habits()

"""What every classifier here shares: scikit-learn's interface, and labels for rows with votes."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.result import FitResult
from crowdfast._estimators.advice import WorkerAdvice
from crowdfast._estimators.classifier_result import ClassifierResult
from crowdfast._estimators.scoring import score
from crowdfast._estimators.targets import Targets, read_targets
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._votes import is_partitioned

Method = TypeVar("Method", bound=Callable[..., Any])


def whole_or_not(fit: Method) -> Method:
    """Undo a fit that fails, or the old weights would be left with the new features' names."""

    @wraps(fit)
    def attempt(self: VoteClassifier, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, attempt)


class VoteClassifier(WorkerAdvice, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier learned from votes. A subclass supplies `fit` and `predict_log_proba`."""

    classes: object
    missing: object
    classes_: NDArray[Any]

    @property
    def result_(self) -> ClassifierResult:
        """All that the last fit found. Its inside may change in any release."""
        return cast(ClassifierResult, super().result_)

    @property
    def posterior_(self) -> Any:
        """Training rows × classes, given each row's features, votes and any gold."""
        return self._diagnose(lambda result: result.once(_posterior))

    def predict_proba(self, X: Any, *, votes: Any = None, tasks: Any = None) -> Floats:
        """Return each class's probability.

        Parameters
        ----------
        X : array, frame or sparse matrix
            A row a task.
        votes : table, matrix, path or Votes, optional
            Votes on these rows, in any form that `fit` takes, to count beside the features.
            Unseen workers count as typical ones, and nothing is learned.
        tasks : sequence, optional
            The rows' ids, if they are not X's index.

        Returns
        -------
        ndarray
            Rows × `classes_`.
        """
        if votes is None:
            return np.exp(self.predict_log_proba(X))
        if is_partitioned(X):
            raise InputError("labelling from features and votes together needs X in memory")
        prior, targets = self._prior(X), self._targets(X, votes, None, tasks)
        if not (isinstance(targets.labels, GroupedVotes) and len(self.result_.workers)):
            raise InputError("votes= needs votes, not soft labels, both here and in the fit")
        with threads.limit(self.n_threads):
            return self.result_.combine(targets.labels, prior)

    def predict(self, X: Any, *, votes: Any = None, tasks: Any = None) -> NDArray[Any]:
        """Return each row's likeliest class.

        Parameters
        ----------
        X, votes, tasks
            As for `predict_proba`.

        Returns
        -------
        ndarray
            One of `classes_` for each row.
        """
        if votes is None:
            return self._predict(X)
        return self.classes_[self.predict_proba(X, votes=votes, tasks=tasks).argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, tasks: Any = None) -> float:
        """Score the classifier on held-out labels, however noisy. It needs no true ones.

        Parameters
        ----------
        X, y, sample_weight, tasks
            As for `fit`.

        Returns
        -------
        float
            For votes, their log-likelihood, for each vote. For soft labels, or the labels that
            rules imply, their mean log-probability. For a plain sequence of labels, the accuracy.
        """
        log_proba = self.predict_log_proba(X)
        return self._diagnose(score, log_proba, self._targets(X, y, None, tasks), sample_weight)

    def next_votes(
        self,
        budget: int = 100,
        *,
        target: float | None = None,
        workers: Any = None,
        per_worker: int | None = None,
    ) -> pd.DataFrame:
        """Return the training rows that would gain most from one more vote, and whom to ask.

        Rows with no votes yet are among them, unless their features settle their class.

        Parameters
        ----------
        budget, target, workers, per_worker
            As for `Consensus.next_votes`.

        Returns
        -------
        DataFrame
            A row a task, the most useful first.
        """
        from crowdfast._diagnostics.next_votes import next_votes

        return self._diagnose(
            lambda result: next_votes(result.judge, budget, target, workers, per_worker)
        )

    def _prior(self, X: Any) -> Floats:
        """Return the probabilities that the labeller puts beside votes."""
        return np.exp(self.predict_log_proba(X))

    def _predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _targets(self, X: Any, y: Any, true_labels: Any, tasks: Any) -> Targets:
        options = {"classes": self.classes, "missing": self.missing, "n_threads": self.n_threads}
        return read_targets(X, y, true_labels, tasks, **options)

    def _keep(self, result: FitResult) -> Self:
        self.classes_ = result.classes.to_numpy()
        return super()._keep(result)


def _posterior(result: FitResult) -> Any:
    if (soft := cast(ClassifierResult, result).soft_posterior) is not None:
        return soft.copy()
    return result.local.values.copy() if result.tasks.in_memory else result.tasks.frame

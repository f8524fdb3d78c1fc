"""Classifiers whose predictions come from `coef_` and `intercept_`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, validate_data

from crowdfast._components.confusions import Confusions
from crowdfast._components.linear_weights import LinearParameters, log_proba
from crowdfast._engine.em import MakeAnnotators
from crowdfast._engine.result import FitResult
from crowdfast._estimators.classifier_result import ClassifierResult, Labeller
from crowdfast._estimators.folds import N_FOLDS, dealt
from crowdfast._estimators.labelling import relabel
from crowdfast._estimators.vote_classifier import VoteClassifier
from crowdfast._utils import threads
from crowdfast._utils.arrays import Flags, Floats
from crowdfast._utils.errors import InputError, warn
from crowdfast._utils.threads import blas_on_one_thread
from crowdfast._votes import is_partitioned

_FITTED = "classes_", "coef_", "intercept_", "n_features_in_", "feature_names_in_"
_SMALL = 2**20  # entries of an X that is copied for later use, where a larger one is only watched
_WATCHED = 64  # of its rows
_AMPLE = 500  # rows a weight, from which a fit owes next to nothing to any one row

#: Given X and which rows to learn from, returns the slopes and then the intercepts, by output.
Refit = Callable[[Any, Flags], Floats]


class _NotNumbersError(InputError, TypeError):
    """scikit-learn expects a TypeError where X holds other objects."""


def _by_partition(method: Callable[[Any, Any], NDArray[Any]]) -> Callable[[Any, Any], Any]:
    """Let a method that takes X give a lazy Dask array, where X is on Dask."""

    @wraps(method)
    def dispatch(self: LinearClassifier, X: Any) -> Any:
        if not is_partitioned(X):
            return method(self, X)
        from crowdfast._engine.dask.prediction import by_partition

        check_is_fitted(self, "coef_")
        weights = clone(self)  # workers need nothing else of the fit
        vars(weights).update({n: getattr(self, n) for n in _FITTED if hasattr(self, n)})
        return by_partition(partial(method, weights), X)

    return dispatch


class LinearClassifier(VoteClassifier):
    """A classifier whose log-odds are linear. With two classes, `coef_` has one row."""

    smoothing: float
    coef_: Floats
    intercept_: Floats

    @_by_partition
    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of the second class or, with more, a score for each.

        Parameters
        ----------
        X : array, frame or sparse matrix
            A row a task. If it is on Dask, so is the result.

        Returns
        -------
        ndarray
            A number a row, or rows × `classes_`.
        """
        check_is_fitted(self, "coef_")
        scores = self._validated(X, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @_by_partition
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the log of each class's probability, from the features alone.

        Parameters
        ----------
        X : array, frame or sparse matrix
            A row a task. If it is on Dask, so is the result.

        Returns
        -------
        ndarray
            Rows × `classes_`.
        """
        return log_proba(self.decision_function(X), len(self.classes_))

    @_by_partition
    def _predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]

    def _validated(self, X: Any, reset: bool) -> Any:
        """Return X as floats. A fit checks for itself that they are finite, in its first pass."""
        formats = "csr" if self.__sklearn_tags__().input_tags.sparse else False
        options = {"accept_sparse": formats, "dtype": [np.float64, np.float32]}
        try:
            return validate_data(self, X, reset=reset, ensure_all_finite=not reset, **options)
        except TypeError as error:
            raise _NotNumbersError(f"X must be a matrix of numbers: {error}") from None
        except (OverflowError, ValueError) as error:
            raise InputError(str(error)) from None

    def _weights(self, coef: Floats, intercept: Floats) -> dict[str, Any]:
        """Return the fields of `LinearParameters`, for the features that are being fitted."""
        names = getattr(self, "feature_names_in_", None)
        names = None if names is None else names.tolist()
        return {"coef": coef, "intercept": intercept, "feature_names": names}

    def _with_labeller(
        self, result: ClassifierResult, matrix: Any, refit: Refit
    ) -> ClassifierResult:
        """Return the result with a labeller, which will find out-of-fold predictions when asked."""
        own_model = self._annotators() if self._keeps_own_model(result) else None
        out_of_fold = _OutOfFold(result, matrix, refit, self.n_threads)
        return replace(
            result,
            labeller=Labeller(partial(relabel, result, out_of_fold, own_model)),
        )

    def _annotators(self) -> MakeAnnotators:
        return partial(Confusions, smoothing=self.smoothing)

    def _keeps_own_model(self, result: ClassifierResult) -> bool:
        """Return whether no vote meets another, so that only this fit can judge them."""
        assert result.observations
        return not (result.ruled or result.observations.store.outline.overlap)

    def _keep(self, result: FitResult) -> Self:
        weights = result.parameters
        assert isinstance(weights, LinearParameters)
        self.n_features_in_ = weights.coef.shape[1]
        self.coef_, self.intercept_ = weights.coef.copy(), weights.intercept.copy()
        if weights.feature_names is not None:
            self.feature_names_in_ = np.array(weights.feature_names, object)
        return super()._keep(result)


class _OutOfFold:
    """Each training row's probabilities, from weights that owe nothing to its votes."""

    def __init__(self, result: FitResult, matrix: Any, refit: Refit, n_threads: int | None) -> None:
        self._result, self._refit, self._n_threads = result, refit, n_threads
        self._matrix = matrix.copy() if matrix.size <= _SMALL else matrix
        self._watched = self._some_rows()

    def __call__(self) -> Floats | None:
        whole, seen, matrix = self._result.parameters, self._result.observations, self._matrix
        assert isinstance(whole, LinearParameters) and seen is not None
        if not np.array_equal(self._watched, self._some_rows()):
            warn("X was changed in place after the fit, so its rows are labelled from votes alone")
            return None
        votes = seen.store.in_memory()
        voted = votes.votes_per_task > 0
        labelled = voted if seen.gold is None else voted | (seen.gold >= 0)
        scores = matrix @ whole.coef.T + whole.intercept
        if N_FOLDS <= np.count_nonzero(labelled) < _AMPLE * (whole.coef.size + len(whole.coef)):
            folds = np.full(len(labelled), -1)
            folds[labelled] = dealt(votes.tasks[labelled])
            with threads.limit(self._n_threads), blas_on_one_thread():
                for fold in range(N_FOLDS):
                    weights = self._refit(matrix, folds != fold)
                    scores[folds == fold] = matrix[folds == fold] @ weights[:-1] + weights[-1]
        return np.exp(log_proba(scores, len(whole.prevalence)))

    def _some_rows(self) -> Any:
        rows = self._matrix[:: 1 + self._matrix.shape[0] // _WATCHED]
        return (rows.data if sparse.issparse(rows) else rows).copy()

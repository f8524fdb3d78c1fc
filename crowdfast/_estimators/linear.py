"""What every classifier here shares: scikit-learn's interface, from `coef_` and `intercept_`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from crowdfast._components.linear_weights import LinearParameters
from crowdfast._engine.result import FitResult
from crowdfast._estimators.advice import WorkerAdvice
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._votes import is_partitioned

_FITTED = "classes_", "coef_", "intercept_", "n_features_in_", "feature_names_in_"

Method = TypeVar("Method", bound=Callable[..., Any])


class _NotNumbersError(InputError, TypeError):
    """scikit-learn expects a TypeError where X holds other objects."""


def whole_or_not(fit: Method) -> Method:
    """Undo a fit that fails, or the old weights would be left with the new features' names."""

    @wraps(fit)
    def attempt(self: LinearClassifier, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, attempt)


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


class LinearClassifier(WorkerAdvice, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose log-odds are linear. With two classes, `coef_` has one row."""

    classes_: NDArray[Any]
    coef_: Floats
    intercept_: Floats

    @_by_partition
    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of the second class or, with more, a score for each."""
        check_is_fitted(self, "coef_")
        scores = self._validated(X, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @_by_partition
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the log of `predict_proba`."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return special.log_expit(np.column_stack([-scores, scores]))
        return special.log_softmax(scores, axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability, from the features alone."""
        return np.exp(self.predict_log_proba(X))

    @_by_partition
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class, from the features alone."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]

    def _validated(self, X: Any, reset: bool) -> Any:
        """Return X as floats. A fit checks for itself that they are finite, in its first pass."""
        sparse = "csr" if self.__sklearn_tags__().input_tags.sparse else False
        options = {"accept_sparse": sparse, "dtype": [np.float64, np.float32]}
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

    def _keep(self, result: FitResult) -> Self:
        weights = result.parameters
        assert isinstance(weights, LinearParameters)
        self.classes_, self.n_features_in_ = result.classes.to_numpy(), weights.coef.shape[1]
        self.coef_, self.intercept_ = weights.coef.copy(), weights.intercept.copy()
        if weights.feature_names is not None:
            self.feature_names_in_ = np.array(weights.feature_names, object)
        return super()._keep(result)

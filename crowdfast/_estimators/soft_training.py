"""Train any scikit-learn classifier on soft labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import has_fit_parameter

from crowdfast._utils.arrays import Floats, Integers
from crowdfast._utils.errors import InputError

_COPIES = 3  # of a row, at most: one for each of its likeliest classes
_NEGLIGIBLE = 0.02  # a probability that is not worth a copy


def teach(estimator: Any, X: Any, labels: Floats, weights: Floats | None) -> Any:
    """Return a clone fitted to rows × classes of probabilities. Rows of NaN are left out."""
    rows = np.flatnonzero(~np.isnan(labels[:, 0]))
    if len(rows) < len(labels):
        X, labels = _safe_indexing(X, rows), labels[rows]
        weights = None if weights is None else weights[rows]
    return _fit(clone(estimator), X, labels, weights)


def out_of_fold(
    estimator: Any,
    X: Any,
    labels: Floats,
    weights: Floats | None,
    folds: list[tuple[Integers, Integers]],
) -> tuple[Floats, Any]:
    """Return each row's `opinions` from a clone that did not see it, or NaN; and one such clone."""
    found, fitted = np.full(labels.shape, np.nan), None
    for train, test in folds:
        others = np.full(labels.shape, np.nan)
        others[train] = labels[train]
        taught = ~np.isnan(others[:, 0]) & (True if weights is None else weights > 0)
        if len(np.unique(others[taught].argmax(axis=1))) > 1:
            fitted = teach(estimator, X, others, weights)
            found[test] = opinions(fitted, _safe_indexing(X, test), labels.shape[1])
    return found, fitted


def opinions(fitted: Any, X: Any, n_classes: int) -> Floats:
    """Return rows × classes of a classifier's probabilities, or the nearest thing that it has."""
    if hasattr(fitted, "predict_proba"):
        given = fitted.predict_proba(X)
    elif hasattr(fitted, "decision_function"):
        scores = fitted.decision_function(X)
        scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
        given = special.softmax(scores, axis=1)
    else:
        given = np.asarray(fitted.predict(X))[:, None] == fitted.classes_
    values = np.zeros((len(given), n_classes))
    values[:, fitted.classes_] = given
    return values


def _fit(estimator: Any, X: Any, labels: Floats, weights: Floats | None) -> Any:
    likeliest = labels.argmax(axis=1)
    if isinstance(estimator, Pipeline):  # copies of rows would distort a scaler or a vocabulary
        if len(estimator) > 1:
            X = (head := estimator[:-1]).fit_transform(X, likeliest)
            estimator.steps[:-1] = head.steps
        _fit(estimator[-1], indexable(X)[0], labels, weights)
        return estimator
    if not has_fit_parameter(estimator, "sample_weight"):
        if weights is not None:
            raise InputError(f"{type(estimator).__name__} takes no sample_weight")
        return estimator.fit(X, likeliest)
    ranked = np.argsort(-labels, axis=1, kind="stable")[:, : _copies(estimator)]
    chances = np.take_along_axis(labels, ranked, axis=1)
    chances[:, 1:] *= chances[:, 1:] >= _NEGLIGIBLE
    rows, rank = np.nonzero(chances)
    if len(rows) == len(labels):
        return estimator.fit(X, likeliest, sample_weight=weights)
    shares = chances[rows, rank] / chances.sum(axis=1)[rows]
    shares *= 1 if weights is None else weights[rows]
    return estimator.fit(_safe_indexing(X, rows), ranked[rows, rank], sample_weight=shares)


def _copies(estimator: Any) -> int:
    """Return 1 if the classifier holds out rows of its own, which their copies would give away."""
    settings = estimator.get_params(deep=False)
    return 1 if "cv" in settings or settings.get("early_stopping") is True else _COPIES

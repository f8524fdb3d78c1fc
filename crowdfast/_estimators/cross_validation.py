"""Cross-validate classifiers on votes, which scikit-learn cannot cut into folds by itself."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable

from crowdfast._estimators.folds import N_FOLDS, splits
from crowdfast._estimators.targets import Targets, read_targets
from crowdfast._utils.errors import InputError


def align_votes(
    X: Any, y: Any, true_labels: Any = None, *, tasks: Any = None, **reading: Any
) -> Targets:
    """Join votes and gold to the rows of X, so that scikit-learn can cut them into folds.

    Parameters
    ----------
    X : array, frame or sparse matrix
        A row a task.
    y, true_labels, tasks
        As for `RaykarClassifier.fit`.
    **reading
        Options of `Votes`, such as `classes` and `missing`.

    Returns
    -------
    Targets
        The `y` for any crowdfast classifier, alone or in a pipeline or search. Indexing it selects
        rows, with their votes and gold.

    Examples
    --------
    >>> import crowdfast as cf
    >>> from sklearn.model_selection import KFold, cross_val_score
    >>> crowd = cf.simulate(300, 6, 2, 3, n_features=4, seed=0)
    >>> y = cf.align_votes(crowd.features, crowd.votes, tasks=range(300))
    >>> cross_val_score(cf.RaykarClassifier(), crowd.features, y, cv=KFold(3)).shape
    (3,)
    """
    return read_targets(X, y, true_labels, tasks, **reading)


def cross_val_proba(
    estimator: Any,
    X: Any,
    y: Any,
    true_labels: Any = None,
    *,
    tasks: Any = None,
    cv: Any = N_FOLDS,
    groups: Any = None,
) -> pd.DataFrame:
    """Return each row's class probabilities from a classifier that never saw its votes or gold.

    Parameters
    ----------
    estimator : classifier
        One of crowdfast's, or a pipeline that ends in one. It is cloned for each fold.
    X, y, true_labels, tasks
        As for `RaykarClassifier.fit`.
    cv : int or splitter
        The number of folds, into which tasks are dealt by id, or a scikit-learn splitter that
        needs no labels and tests each row once.
    groups : array, optional
        Each row's group, for a splitter such as `GroupKFold`.

    Returns
    -------
    DataFrame
        Tasks × classes, in the order of X's rows.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(300, 6, 2, 3, n_features=4, seed=0)
    >>> model = cf.RaykarClassifier()
    >>> cf.cross_val_proba(model, crowd.features, crowd.votes, tasks=range(300)).shape
    (300, 2)
    """
    last = estimator
    while isinstance(last, Pipeline):
        last = last[-1]
    if not hasattr(last, "missing"):
        raise InputError(
            f"{type(last).__name__} cannot learn from votes; wrap it in crowdfast.CrowdClassifier"
        )
    targets = read_targets(X, y, true_labels, tasks, classes=last.classes, missing=last.missing)
    (X,), folds = indexable(X), splits(cv, targets.tasks, groups=groups)
    values = np.empty((len(targets), len(targets.domain)))
    for train, test in folds:
        fitted = clone(estimator).fit(_safe_indexing(X, train), targets[train])
        values[test] = fitted.predict_proba(_safe_indexing(X, test))
    return pd.DataFrame(values, targets.tasks, targets.domain.labels)

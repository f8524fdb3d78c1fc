"""What scikit-learn did to X and y before it passed them on.

A pipeline's steps drop X's index, a fold renumbers its rows, and `cross_val_predict` recodes each
column of y. None of that shows in the arguments of `fit`, and each would join or read votes wrongly
without an error. scikit-learn has no way to ask, so this reads its calls in progress.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from crowdfast._utils.errors import InputError

_MODULES = "sklearn.pipeline", "sklearn.model_selection"


def before_pipeline(X: Any) -> Any:
    """Return X as it entered any pipelines that it has come through. They keep its rows' order."""
    for call in _calls():
        if call.f_globals["__name__"] != "sklearn.pipeline":
            continue
        if (given := call.f_locals.get("X")) is not None and n_rows(given) == n_rows(X):
            X = given
    return X


def is_fold(X: Any) -> bool:
    """Return whether scikit-learn cut X's rows from a larger matrix."""
    given = (call.f_locals.get("X") for call in _calls())
    return any(whole is not None and n_rows(whole) != n_rows(X) for whole in given)


def refuse_recoded(y: Any) -> None:
    """Refuse a matrix that `cross_val_predict` took for several targets."""
    for call in _calls():
        method = call.f_locals.get("method") if call.f_code.co_name == "_fit_and_predict" else None
        if method not in (None, "predict") and np.ndim(y) == 2:
            raise InputError(
                f'cross_val_predict(method="{method}") takes each column of y for a separate '
                "target and recodes its labels; use crowdfast.cross_val_proba(estimator, X, y)"
            )


def n_rows(X: Any) -> int:
    """Return the rows of a matrix, frame or list."""
    shape = (
        X.shape
        if hasattr(X, "shape")
        else (len(X),)
        if isinstance(X, list)
        else np.asarray(X).shape
    )
    if not shape:
        raise InputError(f"X must have a row for each task, but is {X!r:.60}")
    return int(shape[0])


def _calls() -> Iterator[FrameType]:
    """Yield scikit-learn's pipelines and searches that are in progress, from the innermost."""
    call = inspect.currentframe()
    while call := call and call.f_back:
        if call.f_globals.get("__name__", "").startswith(_MODULES):
            yield call

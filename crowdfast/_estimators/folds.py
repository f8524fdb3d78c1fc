"""Put each row in one fold, for out-of-fold predictions."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from crowdfast._utils.arrays import Integers
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_count

N_FOLDS = 5


def dealt(tasks: pd.Index, n_folds: int = N_FOLDS, strata: Integers | None = None) -> Integers:
    """Deal tasks into folds, each stratum evenly, in a way that their order cannot affect."""
    hashes = pd.util.hash_pandas_object(tasks).to_numpy()
    order = np.argsort(hashes) if strata is None else np.lexsort((hashes, strata))
    folds = np.empty(len(tasks), np.intp)
    folds[order] = np.arange(len(tasks)) % n_folds
    return folds


def splits(
    cv: Any, tasks: pd.Index, strata: Integers | None = None, groups: Any = None
) -> list[tuple[Integers, Integers]]:
    """Return the rows to train and test on, given a number of folds, a splitter, or its splits."""
    rows = np.arange(len(tasks))
    if isinstance(cv, Integral):
        if groups is not None:
            raise InputError("groups needs a splitter that uses them, such as cv=GroupKFold(5)")
        folds = dealt(tasks, min(check_count("cv", cv, 2), len(tasks)), strata)
        return [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]
    try:
        found = [(rows[a], rows[b]) for a, b in check_cv(cv).split(rows, strata, groups)]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"cv must be a number of folds, a splitter or splits: {error}") from None
    if not found or not np.array_equal(np.sort(np.concatenate([b for _, b in found])), rows):
        raise InputError("cv must put each row in exactly one test fold")
    return found

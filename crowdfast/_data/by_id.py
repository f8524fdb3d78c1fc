"""Numbers that a user gives by worker or by class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.matching import as_ids, example, locate
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError


def numbers_by_id(name: str, given: Any, ids: pd.Index) -> Floats:
    """Return the number that a Series or dict has for each of `ids`, or NaN."""
    values = as_numbers(name, given)
    known = given.index if isinstance(given, pd.Series) else as_ids([*given])
    if not known.is_unique:
        raise InputError(f"{name} has the {ids.name} {example(known[known.duplicated()])} twice")
    return np.append(values, np.nan)[locate(ids, known)]


def as_numbers(name: str, given: Any) -> Floats:
    """Return the values of a Series or dict, which are finite or NaN."""
    if not isinstance(given, pd.Series | Mapping):
        raise InputError(f"{name} must be a Series or dict, not {type(given).__name__}")
    series = given if isinstance(given, pd.Series) else pd.Series([*given.values()], dtype=object)
    try:
        values = series.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if np.isinf(values).any():
        raise InputError(f"{name} must hold finite numbers")
    return values

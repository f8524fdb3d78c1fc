"""Lists that have been turned into text, as `pandas.read_csv` and Dask both leave them."""

import ast
import json
from contextlib import suppress
from typing import Any

import pandas as pd


def listed_sets(values: pd.Index) -> list[frozenset[Any]] | None:
    """Return the sets that some texts spell in JSON or Python, or None unless all of them do."""
    sets = []
    for value in values:
        if (options := _options(value)) is None:
            return None
        sets.append(options)
    return sets or None


def _options(text: object) -> frozenset[Any] | None:
    if isinstance(text, str) and text[:1] + text[-1:] == "[]":
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return frozenset(parse(text))
    return None

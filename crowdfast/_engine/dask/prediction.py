"""Apply a fitted classifier to partitioned features."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from crowdfast._engine.dask.graph import each, row_blocks


def by_partition(predict: Callable[[Any], Any], X: Any) -> Any:
    """Return a lazy Dask array of predict(partition), for a Dask array or DataFrame."""
    none = predict(example_row(X))[:0]
    parts = each(partial(_unless_empty, predict, none), row_blocks(X))
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    blocks = [
        da.from_delayed(part, (size, *none.shape[1:]), meta=none)
        for part, size in zip(parts, sizes, strict=True)
    ]
    return da.concatenate(blocks)


def example_row(X: Any) -> Any:
    """Return a row in memory with the columns of X."""
    ones = np.ones((1, X.shape[-1]))
    return ones if isinstance(X, da.Array) else pd.DataFrame(ones, columns=X.columns)


def _unless_empty(predict: Callable[[Any], Any], none: Any, rows: Any) -> Any:
    return predict(rows) if rows.shape[0] else none

"""Tables in memory that leave nothing to work out: task, worker and label, or a matrix."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.answers import NO_LABELS, as_lists, as_ratings
from crowdfast._data.columns import Column, encode
from crowdfast._data.matching import example
from crowdfast._data.options import Kind
from crowdfast._data.vote_table import ROLES, VoteTable
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError

#: If more of the votes than this are repeats, they may be answers to different questions.
MANY_REPEATS = 0.25
_PATHS = str, os.PathLike


def are_paths(source: Any) -> bool:
    """Return whether `source` is a path or a list of paths."""
    if isinstance(source, list | tuple):
        return all(isinstance(item, _PATHS) for item in source)
    return isinstance(source, _PATHS)


def encode_plain(source: Any, kind: Kind = "nominal") -> VoteTable | None:
    """Encode a table with the columns task, worker and label, or a tasks × workers matrix.

    Return None for any other table, and for one with a column of questions.
    """
    if isinstance(source, pd.DataFrame):
        names = list(source.columns)
        if source.index.name == "task" and not {"worker", "label"} & {*names}:
            return None if _asks_several(names) else encode_wide(source, kind)
        if not {*ROLES} <= {*names} and {*ROLES} <= {*names, *source.index.names}:
            return encode_plain(source.reset_index(), kind)
    elif isinstance(source, dict) and not {*ROLES} <= source.keys():
        return None
    elif isinstance(source, dict) or hasattr(source, "__arrow_c_stream__"):
        source = as_arrow(source)
        names = source.column_names
    elif isinstance(source, list | tuple) and source and isinstance(source[0], dict):
        return None
    else:
        return encode_matrix(source, kind)

    if _asks_several(names) or any(names.count(role) != 1 for role in ROLES):
        return None
    return encode_roles(source, kind)


def may_hide_questions(source: Any, n_repeats: int, n_votes: int) -> bool:
    """Return whether a table's other columns could explain why so many votes are repeats."""
    if n_repeats <= MANY_REPEATS * n_votes:
        return False
    names = source if isinstance(source, dict) else getattr(source, "columns", ())
    return len(names) > len(ROLES)


def encode_roles(source: Any, kind: Kind = "nominal") -> VoteTable:
    """Encode the columns task, worker and label of a pandas or Arrow table."""
    columns = {role: source[role] for role in ROLES}
    labels, name = columns["label"], "the column 'label'"
    values = as_ratings(labels, kind)
    lists = as_lists(labels, kind, name) if values is None else None
    roles = ROLES if values is None and lists is None else ROLES[:2]
    task, worker, *label = threads.map(
        lambda role: encode(columns[role], f"the column {role!r}"), roles, 3 * len(source)
    )
    if lists is not None:
        return VoteTable(task, worker, lists[0], ticks=lists[1])
    classes = label[0] if label else NO_LABELS
    return VoteTable(task, worker, classes, values=values, order=levels_of(labels))


def encode_wide(frame: Any, kind: Kind = "nominal") -> VoteTable:
    """Encode a frame with a column a worker, whose tasks are its index or its column `task`."""
    if not isinstance(frame, pd.DataFrame):
        frame = as_arrow(frame).to_pandas()
    if "task" in frame.columns:
        frame = frame.set_index("task")
    encoded = encode_matrix(frame.to_numpy(), kind)
    encoded.task = _encode_axis(frame.index, "task")
    encoded.worker = _encode_axis(frame.columns, "worker")
    encoded.order = levels_of(frame.iloc[:, 0]) if len({*frame.dtypes}) == 1 else None
    return encoded


def encode_matrix(source: Any, kind: Kind = "nominal") -> VoteTable:
    """Encode a tasks × workers matrix, numbering the tasks and workers from 0."""
    matrix = as_matrix(source)
    task, worker = (
        Column(np.arange(n, dtype=np.int32), pd.RangeIndex(n), "") for n in matrix.shape
    )
    cells = matrix.ravel()
    if (values := as_ratings(cells, kind)) is not None:
        return VoteTable(task, worker, NO_LABELS, wide=True, values=values)
    if cells.dtype == object and kind in ("auto", "multilabel") and _holds_lists(cells):
        cells = pd.Series(cells).map(lambda c: frozenset(c) if np.ndim(c) else c).to_numpy()
    return VoteTable(task, worker, encode(cells, "the matrix"), wide=True)


def as_matrix(source: Any) -> Any:
    """Return anything that NumPy takes for a matrix as one, with None where it is masked."""
    if hasattr(source, "tocoo"):
        raise InputError(
            "in a sparse matrix, a vote of 0 cannot be told from no vote; give a table with the "
            "columns task, worker and label, such as the row, col and data of its tocoo()"
        )
    # NumPy would turn NaN beside text into "nan".
    matrix = np.array(source, object) if isinstance(source, list | tuple) else np.asarray(source)
    if matrix.ndim != 2:
        raise InputError(
            "the votes must be a table with the columns task, worker and label, a tasks × workers "
            f"matrix or a path, not {type(source).__name__} with shape {matrix.shape}"
        )
    if np.ma.is_masked(source):
        return np.where(np.ma.getmaskarray(source), None, matrix)  # type: ignore[call-overload]
    return matrix


def as_arrow(source: Any) -> pa.Table:
    """Return a dict of columns, or any table that Arrow can take, as Arrow's."""
    try:
        return pa.table(source)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"this {type(source).__name__} is not a table of votes: {error}") from None


def levels_of(cells: Any) -> pd.Index | None:
    """Return the categories of an ordered column of pandas or Arrow."""
    if isinstance(cells, pa.ChunkedArray):
        if not (pa.types.is_dictionary(cells.type) and cells.type.ordered and cells.num_chunks):
            return None
        return pd.Index(cells.unify_dictionaries().chunk(0).dictionary.drop_null().to_pylist())
    dtype = getattr(cells, "dtype", None)
    return dtype.categories if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else None


def _asks_several(names: list[Any]) -> bool:
    return any(str(name).lower().startswith("question") for name in names)


def _holds_lists(cells: Any) -> bool:
    return any(isinstance(cell, list | np.ndarray) for cell in cells[:1000])


def _encode_axis(ids: pd.Index, role: str) -> Column:
    column = encode(ids.to_flat_index(), f"the {role} ids")
    if (column.codes < 0).any():
        raise InputError(f"the {role} at position {column.codes.argmin()} has no id")
    if role == "worker" and len(column.values) < len(ids):
        raise InputError(f"the worker {example(ids[ids.duplicated()])} has several columns")
    return column

"""Encode the votes in a frame or matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdfast._data.columns import Column, encode
from crowdfast._data.matching import example
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError

ROLES = ("task", "worker", "label")


@dataclass
class VoteTable:
    """Votes as columns of codes, not yet checked or grouped."""

    task: Column
    worker: Column
    label: Column
    #: If so, `task` has a code a row, `worker` a code a column, and `label` all rows end to end.
    wide: bool = False
    #: Says where a row is in the user's source, for messages.
    place: Callable[[int], str] = "row {} (counting from 0)".format
    #: What was merged or dropped on the way, for the summary.
    notes: list[str] = field(default_factory=list)
    #: Known answers that came with the votes, by task.
    gold: pd.Series | None = None
    #: Whether labels that differ only in case, spacing or Unicode form were made one.
    loose_labels: bool = False
    #: Whether these are only some of the votes, and so may be none, or look unlike labels.
    partial: bool = False


def encode_table(source: Any) -> VoteTable:
    """Encode a frame with the columns task, worker and label, or a tasks × workers matrix."""
    if isinstance(source, pd.DataFrame):
        names = list(source.columns)
        if source.index.name == "task" and not {"worker", "label"} & {*names}:
            return encode_wide(source)
        if not {*ROLES} <= {*names} and {*ROLES} <= {*names, *source.index.names}:
            return encode_table(source.reset_index())
    elif isinstance(source, dict) or hasattr(source, "__arrow_c_stream__"):
        source = _as_arrow(source)
        names = source.column_names
    else:
        return encode_matrix(source)

    check_columns(names)
    columns = {role: source[role] for role in ROLES}
    task, worker, label = threads.map(
        lambda role: encode(columns[role], f"the column {role!r}"), ROLES, 3 * len(source)
    )
    return VoteTable(task, worker, label)


def check_columns(names: list[Any]) -> None:
    if any(names.count(role) != 1 for role in ROLES):
        raise InputError(
            f"the votes need one column each named task, worker and label, but have "
            f"{names[:12]}; for a column a worker, use Votes.from_wide"
        )


def encode_wide(frame: Any) -> VoteTable:
    """Encode a frame with a column a worker, whose tasks are its index or its column `task`."""
    if not isinstance(frame, pd.DataFrame):
        frame = _as_arrow(frame).to_pandas()
    if "task" in frame.columns:
        frame = frame.set_index("task")
    encoded = encode_matrix(frame.to_numpy())
    encoded.task = _encode_axis(frame.index, "task")
    encoded.worker = _encode_axis(frame.columns, "worker")
    return encoded


def encode_matrix(source: Any) -> VoteTable:
    """Encode a tasks × workers matrix, numbering the tasks and workers from 0."""
    if hasattr(source, "tocoo"):
        raise InputError(
            "in a sparse matrix, a vote of 0 cannot be told from no vote; give a table with the "
            "columns task, worker and label, such as the row, col and data of its tocoo()"
        )
    if isinstance(source, list | tuple):  # NumPy would turn NaN beside text into "nan"
        source = np.array(source, object)
    matrix = np.asarray(source)
    if matrix.ndim != 2:
        raise InputError(
            "the votes must be a table with the columns task, worker and label, a tasks × workers "
            f"matrix or a path, not {type(source).__name__} with shape {matrix.shape}"
        )
    if np.ma.is_masked(source):
        matrix = np.where(np.ma.getmaskarray(source), None, matrix)  # type: ignore[call-overload]
    task, worker = (
        Column(np.arange(n, dtype=np.int32), pd.RangeIndex(n), "") for n in matrix.shape
    )
    return VoteTable(task, worker, encode(matrix.ravel(), "the matrix"), wide=True)


def _encode_axis(ids: pd.Index, role: str) -> Column:
    column = encode(ids.to_flat_index(), f"the {role} ids")
    if (column.codes < 0).any():
        raise InputError(f"the {role} at position {column.codes.argmin()} has no id")
    if role == "worker" and len(column.values) < len(ids):
        raise InputError(f"the worker {example(ids[ids.duplicated()])} has several columns")
    return column


def _as_arrow(source: Any) -> pa.Table:
    try:
        return pa.table(source)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"this {type(source).__name__} is not a table of votes: {error}") from None

"""Tables in memory. Their values keep their types."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa

from crowdfast._data.plain import as_arrow, as_matrix
from crowdfast._data.vote_table import in_memory
from crowdfast._io.nesting import is_nested
from crowdfast._io.sheet import Sheet

_SAMPLE = 1000  # cells that show whether a column of objects holds lists


def open_table(source: Any) -> Sheet:
    """Open a pandas, Polars or Arrow table, a dict of columns, a list of records or a matrix."""
    header: list[Any]
    columns: list[Any]
    if isinstance(source, dict):
        header, columns = [*source], [_column(cells) for cells in source.values()]
        if len({*map(len, columns)}) > 1:
            as_arrow(source)  # which says what is wrong
    elif isinstance(source, list | tuple) and source and isinstance(source[0], dict):
        header = [*dict.fromkeys(field for record in source for field in record)]
        columns = [[record.get(field) for record in source] for field in header]
    elif hasattr(source, "__arrow_c_stream__") and not isinstance(source, pd.DataFrame):
        table = as_arrow(source)
        header, columns = table.column_names, table.columns
    else:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(as_matrix(source))
        header, columns = _with_index(frame)
    nested = [i for i, cells in enumerate(columns) if _holds_lists(cells)]
    return Sheet(
        "the table",
        header,
        lambda wanted, _: [columns[i] for i in wanted],
        in_memory,
        nested=nested,
        typed=True,
    )


def _column(cells: Any) -> Any:
    if isinstance(cells, pa.Array):
        return pa.chunked_array([cells])
    return cells if hasattr(cells, "dtype") or isinstance(cells, pa.ChunkedArray) else [*cells]


def _with_index(frame: pd.DataFrame) -> tuple[list[Any], list[Any]]:
    """Put the index first, as a file would have it."""
    index = frame.index
    levels = [
        ("" if name is None else name, index.get_level_values(level))
        for level, name in enumerate(index.names)
        if name is None or name not in frame.columns
    ]
    named = [*levels, *frame.items()]
    return [name for name, _ in named], [cells for _, cells in named]


def _holds_lists(cells: Any) -> bool:
    if isinstance(cells, pd.Series):
        if isinstance(cells.dtype, pd.ArrowDtype):
            return bool(pa.types.is_nested(cells.dtype.pyarrow_dtype))
        return cells.dtype == object and is_nested(cells.dropna().iloc[:_SAMPLE])
    return is_nested(cells)

"""Parquet, and Arrow's own format, which is also called Feather."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pyarrow import ipc, parquet

from crowdfast._io.sheet import Sheet, check_size
from crowdfast._io.source import File, head
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError


def open_parquet(source: File) -> Sheet:
    """Read the header now, and columns when they are asked for."""
    with _reading(source.name, "Parquet"):
        file = parquet.ParquetFile(pa.BufferReader(source.data))
        n_rows, schema = file.metadata.num_rows, file.schema_arrow

    def read(fields: list[str]) -> pa.Table:
        return file.read(fields, use_threads=threads.count(10 * n_rows) > 1)

    return _as_sheet(source.name, "Parquet", schema, n_rows, read)


def open_arrow(source: File) -> Sheet:
    """Read a file or a stream of record batches."""
    reader = ipc.open_file if head(source.data, 6) == b"ARROW1" else ipc.open_stream
    with _reading(source.name, "Arrow"):
        table = reader(source.data).read_all()
    return _as_sheet(source.name, "Arrow", table.schema, len(table), table.select)


def _as_sheet(
    name: str, form: str, schema: pa.Schema, n_rows: int, read: Callable[[list[str]], pa.Table]
) -> Sheet:
    # pandas stores its index last, where a table of text has it first; and a range as its ends.
    with _reading(name, form):
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        ranges = {
            str(level["name"]): range(level["start"], level["stop"], level["step"])
            for level in index
            if isinstance(level, dict) and level["name"] not in (None, *schema.names)
        }
    ranges = {field: span for field, span in ranges.items() if len(span) == n_rows}
    header = [*ranges, *sorted(schema.names, key=lambda field: field not in index)]

    def load(columns: Sequence[int], _: int) -> list[pa.ChunkedArray]:
        wanted = [header[i] for i in columns]
        check_size(name, n_rows, len(columns))
        with _reading(name, form):
            table = read([field for field in wanted if field not in ranges])
            table.validate(full=True)
            return [_numbers(ranges[f]) if f in ranges else table[f] for f in wanted]

    lists = {field.name for field in schema if pa.types.is_nested(field.type)}
    nested = [i for i, field in enumerate(header) if field in lists]
    return Sheet(name, header, load, lambda row: f"{name}, row {row + 1}", nested=nested)


def _numbers(span: range) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(span.start, span.stop, span.step)])


@contextmanager
def _reading(name: str, form: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise InputError(f"cannot read {name} as {form}: {str(error).strip()}") from None

"""Parquet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import parquet

from crowdfast._io.sheet import Sheet, check_size
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError


def open_parquet(data: pa.Buffer, name: str) -> Sheet:
    """Read the header now, and columns when they are asked for."""
    with _reading(name):
        file = parquet.ParquetFile(pa.BufferReader(data))
        fields = file.schema_arrow.names
    # pandas stores its index last, where a table of text would have it first.
    header = sorted(fields, key=lambda field: field != "__index_level_0__")

    def load(columns: Sequence[int], _: int) -> list[pa.ChunkedArray]:
        n_rows, wanted = file.metadata.num_rows, [header[i] for i in columns]
        check_size(name, n_rows, len(columns))
        with _reading(name):
            table = file.read(wanted, use_threads=threads.count(10 * n_rows) > 1)
            table.validate(full=True)
            return [table[field] for field in wanted]

    return Sheet(name, header, load, lambda row: f"{name}, row {row + 1}")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, UnicodeError, pa.ArrowException) as error:
        raise InputError(f"cannot read {name} as Parquet: {str(error).strip()}") from None

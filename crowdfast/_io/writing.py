"""Write a table of results."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from crowdfast._io.atomic import replacing
from crowdfast._io.source import FilePath
from crowdfast._io.text import FORMULA_STARTS, TEXT, escape, from_cells, is_formula
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError

_FORMATS = {
    **dict.fromkeys(["", ".csv", ".txt"], ","),
    ".tsv": "\t",
    ".parquet": "parquet",
    **dict.fromkeys([".jsonl", ".ndjson"], "lines"),
    ".json": "json",
}
_COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_as_text = json.JSONEncoder(ensure_ascii=False, default=str).encode
_PIECE = 1 << 16  # rows formatted at a time
# Any usual separator is quoted, since a spreadsheet may split on one that is not ours.
_NEEDS_QUOTES = '",;\t\r\n'
_SPECIAL = _NEEDS_QUOTES + FORMULA_STARTS


def format_of(path: FilePath) -> tuple[str, str | None]:
    """Return the format and the compression that a path's extension asks for."""
    name = Path(os.fspath(path).lower())
    compression = _COMPRESSION.get(name.suffix)
    suffix = (Path(name.stem) if compression else name).suffix
    if suffix not in _FORMATS or (compression and suffix == ".parquet"):
        raise InputError(
            f"cannot write {path}: the extension must be .csv, .tsv, .parquet, .jsonl or .json"
        )
    return _FORMATS[suffix], compression


def write_table(frame: pd.DataFrame, to: FilePath | BinaryIO, n_threads: int | None = None) -> int:
    """Write a frame and its named index to a path, or as CSV to a stream.

    Return how many values were escaped to keep a spreadsheet from running them as formulas.
    """
    frame = frame.reset_index(drop=not any(frame.index.names))
    if not isinstance(to, str | os.PathLike):
        return _write_delimited(frame, to, ",", n_threads)
    kind, compression = format_of(to)
    with replacing(to) as file, pa.output_stream(file, compression) as stream:
        if kind == "parquet":
            from pyarrow import parquet

            parquet.write_table(_as_arrow(frame), stream)
        elif kind == "json":
            stream.write(_as_json(frame, lines=False))
        elif kind == "lines":
            for at in range(0, len(frame), _PIECE):
                stream.write(_as_json(frame.iloc[at : at + _PIECE], lines=True))
        else:
            return _write_delimited(frame, stream, kind, n_threads)
    return 0


def _as_json(frame: pd.DataFrame, lines: bool) -> bytes:
    return frame.to_json(
        None, orient="records", lines=lines, force_ascii=False, double_precision=15
    ).encode()


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    def convert(column: pd.Series) -> Any:
        try:
            array = pa.array(column)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # such as numbers among text
            return from_cells(column.astype(object).tolist())
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        return array.cast(TEXT if kind == pa.string() else kind)

    return pa.table([convert(column) for _, column in frame.items()], [*map(str, frame.columns)])


def _write_delimited(
    frame: pd.DataFrame, stream: BinaryIO, separator: str, n_threads: int | None
) -> int:
    table = _as_arrow(frame)
    for at, column in enumerate(table.columns):
        if pa.types.is_nested(column.type):
            cells = [None if cell is None else _as_text(cell) for cell in column.to_pylist()]
            table = table.set_column(at, table.column_names[at], [pa.array(cells, TEXT)])
    names = pa.array(table.column_names, TEXT)
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(
        escape(names, is_formula(names)).to_pylist()
    )
    stream.write(header.getvalue().encode())
    n_escaped = 0
    for text, count in _pieces(table, separator, n_threads):
        stream.write(text)
        n_escaped += count
    return n_escaped


def _pieces(
    table: pa.Table, separator: str, n_threads: int | None
) -> Iterator[tuple[pa.Buffer, int]]:
    """Format the rows on several threads, a few pieces at a time."""

    def format_rows(start: int) -> tuple[pa.Buffer, int]:
        columns, n_escaped, quoted = table.slice(start, _PIECE).columns, 0, False
        for i, column in enumerate(columns):
            # Most columns have no special character at all, which is quick to see.
            if column.type == TEXT and _has_any(column, _SPECIAL):
                risky = is_formula(column)
                if count := pc.sum(risky).as_py():
                    columns[i], n_escaped = escape(column, risky), n_escaped + count
                quoted |= _has_any(column, _NEEDS_QUOTES)
        options = arrow_csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
        )
        sink = pa.BufferOutputStream()
        arrow_csv.write_csv(pa.table(columns, table.column_names), sink, options)
        return sink.getvalue(), n_escaped

    starts = range(0, len(table), _PIECE)
    with threads.limit(n_threads):
        for at in range(0, len(starts), 16):
            yield from threads.map(format_rows, starts[at : at + 16], 100 * len(table))


def _has_any(texts: pa.ChunkedArray, characters: str) -> bool:
    """Return whether any text holds one of these characters."""
    data = bytes(pa.concat_arrays(texts.chunks).buffers()[2] or b"")
    return any(character.encode() in data for character in characters)

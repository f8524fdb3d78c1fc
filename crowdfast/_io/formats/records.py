"""JSON and JSON Lines."""

from __future__ import annotations

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from crowdfast._io.formats.documents import as_columns
from crowdfast._io.nesting import is_nested, unnest
from crowdfast._io.sheet import Sheet
from crowdfast._io.text import TEXT
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError

_SPACE = re.compile(r"\s*")
#: Below this many bytes, Python's parser is as quick as Arrow's.
_SMALL = 1 << 16
_SAMPLE_LINES = 256
#: Arrow makes a whole column of every key, which objects that are keyed by ids cannot afford.
_MAX_PATHS = 200


def open_json(data: pa.Buffer, name: str) -> Sheet:
    """Read records, any of pandas' orients, or an object keyed by ids."""
    table = _read_lines(data) if data.size > _SMALL else None
    try:
        if table is None:
            columns, place = as_columns(_parse(str(data, "utf-8"), name), name)
        else:
            columns, place = dict(zip(table.column_names, table.columns, strict=True)), None
    except RecursionError as error:
        raise InputError(f"cannot read {name} as JSON: {error}") from None
    nested = [i for i, cells in enumerate(columns.values()) if is_nested(cells)]
    return Sheet.of(
        name, columns, place or (lambda row: f"{name}, record {row + 1}"), nested=nested
    )


def _read_lines(data: pa.Buffer) -> pa.Table | None:
    """Read JSON Lines with Arrow, if each field keeps its type and no value would be changed."""

    def read(text: Any, schema: pa.Schema | None) -> pa.Table:
        return arrow_json.read_json(
            pa.BufferReader(text),
            arrow_json.ReadOptions(use_threads=threads.count(len(text)) > 1, block_size=1 << 22),
            arrow_json.ParseOptions(schema),
        )

    with suppress(pa.ArrowException):
        sample = read(_some_lines(data), None)
        if len(sample) < 2 or len(_leaves(sample)) > _MAX_PATHS:
            return None
        # Left to itself, Arrow would read an id such as 2026-03-01 as a time.
        table = read(data, _without_times(sample.schema))
        if any(pa.types.is_timestamp(leaf.type) for leaf in _leaves(table)):
            table = read(data, _without_times(table.schema))
        floats = (leaf for leaf in _leaves(table) if pa.types.is_floating(leaf.type))
        if all((pc.max(pc.abs(leaf)).as_py() or 0) < 2**53 for leaf in floats):
            return table
    return None


def _some_lines(data: pa.Buffer) -> bytes:
    """Return lines from all through the text."""
    view, line = memoryview(data), re.compile(rb"\n[^\n]+")
    found = (line.search(view, at) for at in range(0, data.size, data.size // _SAMPLE_LINES))
    first = re.match(rb"[^\n]*", view)
    if not first or not line.search(view, first.end()):
        return b""
    return first[0] + b"".join({match.start(): match[0] for match in found if match}.values())


def _leaves(table: pa.Table) -> list[pa.ChunkedArray]:
    return [field.leaves for column in table.columns for _, field in unnest(column, "")]


def _without_times(schema: pa.Schema) -> pa.Schema:
    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct({field.name: plain(field.type) for field in kind})
        if pa.types.is_list(kind):
            return pa.list_(plain(kind.value_type))
        return TEXT if kind in (pa.string(), pa.null()) or pa.types.is_timestamp(kind) else kind

    return pa.schema({field.name: plain(field.type) for field in schema})


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = Counter(field for field, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {repeated!r} twice")
    return fields


def _parse(text: str, name: str) -> Any:
    """Return the one value in the text, or a list of its several."""
    decoder = json.JSONDecoder(object_pairs_hook=_refuse_repeats)
    values, at = [], 0
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg}, at column {error.colno})"
        ) from None
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    return values[0] if len(values) == 1 else values

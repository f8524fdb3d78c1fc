"""JSON and JSON Lines."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from crowdfast._io.layouts import label_studio, peerannot
from crowdfast._io.names import role_of
from crowdfast._io.sheet import Sheet, check_size
from crowdfast._io.source import head
from crowdfast._io.text import TEXT, from_cells
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError

_SPACE = re.compile(r"\s*")
_TYPES = {str: TEXT, type(None): TEXT, int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def open_json(data: pa.Buffer, name: str) -> Sheet:
    """Read records, columns, a platform's nested export, or an object of answers by task."""

    def place(row: int) -> str:
        return f"{name}, record {row + 1}"

    table = _flat_lines(data)
    if table is not None:
        return Sheet.of(name, table, place)
    try:
        return _as_sheet(_parse(str(data, "utf-8"), name), name, place)
    except (RecursionError, UnicodeError) as error:
        raise InputError(f"cannot read {name} as JSON: {error}") from None


def _flat_lines(data: pa.Buffer) -> pa.Table | None:
    """Read JSON Lines with Arrow, if each field keeps the type that it has in the first line."""
    with suppress(ValueError, KeyError, AttributeError, RecursionError, pa.ArrowException):
        first = json.loads(head(data, 1 << 16).partition(b"\n")[0])
        # Left to itself, Arrow would read an id such as 2026-03-01 as a time.
        schema = pa.schema({field: _TYPES[type(value)] for field, value in first.items()})
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=threads.count(data.size) > 1, block_size=1 << 22),
            arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        return table if len(table) > 1 else None
    return None


def _parse(text: str, name: str) -> Any:
    """Return the one value in the text, or a list of its several."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            repeated = Counter(field for field, _ in pairs).most_common(1)[0][0]
            raise ValueError(f"an object has the key {repeated!r} twice")
        return fields

    decoder = json.JSONDecoder(object_pairs_hook=refuse_repeats)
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


def _as_sheet(document: Any, name: str, place: Callable[[int], str]) -> Sheet:
    records = document if isinstance(document, list) else [document]
    if not any(records):
        raise InputError(f"{name} has no records")
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"{place(row)}: expected an object, not {str(record)[:40]!r}")
    if label_studio.is_export(records[0]):
        return label_studio.flatten(records, name)

    if isinstance(document, dict):
        kinds = {type(value) for value in document.values()}
        has_columns = {"task", "task?"} & {role_of(field) for field in list(document)[:100]}
        rows = next(iter(document.values()))
        if (
            has_columns
            and kinds == {dict}
            and all(c.keys() == rows.keys() for c in document.values())
        ):
            # pandas writes a frame as columns, each an object by row.
            records = [{field: cells[row] for field, cells in document.items()} for row in rows]
        elif kinds == {dict}:
            return peerannot.flatten(document, name)
        elif kinds == {list} and len(document) == 1:  # {"votes": [...]}
            return _as_sheet(rows, name, place)
        elif kinds == {list} and len({*map(len, document.values())}) == 1:
            records = [
                dict(zip(document, row, strict=True))
                for row in zip(*document.values(), strict=True)
            ]
        elif not has_columns and not kinds & {list, dict}:
            records = [{"task": task, "label": label} for task, label in document.items()]

    fields = dict.fromkeys(field for record in records for field in record)
    check_size(name, len(records), len(fields))
    columns = {field: from_cells([record.get(field) for record in records]) for field in fields}
    return Sheet.of(name, pa.table(columns), place)

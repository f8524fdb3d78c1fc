"""The table in a JSON document: records, pandas' orients, or an object keyed by ids."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain, islice, zip_longest
from typing import Any

from crowdfast._io.names import numbered, role_of
from crowdfast._io.sheet import check_size
from crowdfast._utils.errors import InputError

Columns = dict[str, list[Any]]
#: The columns made of an object of objects, whose keys are all ids.
KEYED = "outer key", "inner key", "value"


def as_columns(document: Any, name: str) -> tuple[Columns, Callable[[int], str] | None]:
    """Return a document's columns and, if its rows are not records, what says where one is."""
    if not isinstance(document, dict):
        return _from_records(document if isinstance(document, list) else [document], name), None
    values = [*document.values()]
    kinds, roles = {*map(type, values)}, _roles(document)
    has_tasks = bool(roles & {"task", "task?"})
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]

    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"} and kinds == {list}:
        columns = _from_rows(document["data"], name, document["columns"])
        index = document.get("index")
        if index and any(len(cells) != len(index) for cells in columns.values()):
            raise InputError(f"{name}: the index and the data differ in length")
        return ({"": index} if index else {}) | columns, None
    if len(tables) == 1 and not has_tasks and not isinstance(document.get("data"), dict):
        return _from_records(tables[0], name), None  # {"votes": [...]}, or pandas' "table"
    if kinds == {dict}:
        return _from_objects(document, name, has_tasks)
    if kinds == {list} and roles and len({*map(len, values)}) == 1:
        return document, None
    if roles or not document:
        return _from_records([document], name), None
    if kinds & {list, dict}:
        return {"key": [*document], "value": values}, _by_key(name, [*document])
    return {"task": [*document], "label": values}, None


def _roles(names: Iterable[str]) -> set[str]:
    return {role for name in islice(names, 100) if (role := role_of(name))}


def _by_key(name: str, keys: list[str]) -> Callable[[int], str]:
    return lambda row: f"{name}, key {keys[row]!r}"


def _from_records(records: list[Any], name: str) -> Columns:
    if not any(records):
        raise InputError(f"{name} has no records")
    if isinstance(records[0], list):
        titled = all(isinstance(cell, str) for cell in records[0]) and len(_roles(records[0])) > 1
        return _from_rows(records[titled:], name, records[0] if titled else None)
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, record {row + 1}: expected an object, not {str(record)[:40]!r}"
            )
    fields = dict.fromkeys(chain.from_iterable(records))
    check_size(name, len(records), len(fields))
    return {field: [record.get(field) for record in records] for field in fields}


def _from_rows(rows: list[Any], name: str, header: list[Any] | None) -> Columns:
    if not all(isinstance(row, list) for row in rows):
        raise InputError(f"{name}: expected every row to be a list")
    width = max(map(len, rows), default=0)
    check_size(name, len(rows), width)
    names = numbered(width) if header is None else [*map(str, header)]
    if len({*names}) < len(names) or (rows and width != len(names)):
        raise InputError(f"{name}: the rows need one name of its own for each of their cells")
    columns = [[*cells] for cells in zip_longest(*rows)] or [[] for _ in names]
    return dict(zip(names, columns, strict=True))


def _from_objects(
    document: dict[str, dict[str, Any]], name: str, has_tasks: bool
) -> tuple[Columns, Callable[[int], str] | None]:
    objects = [*document.values()]
    first = objects[0]
    if all(cells.keys() == first.keys() for cells in objects) and (
        has_tasks or _roles(document) >= {"worker", "label"}
    ):  # pandas writes a frame as columns, each an object by row
        columns = {field: [cells[row] for row in first] for field, cells in document.items()}
        return {"": [*first]} | columns, None

    some = objects[:100]
    fields = _roles(dict.fromkeys(chain.from_iterable(some))) - {"worker?"}
    if fields or any(isinstance(cell, dict) for cells in some for cell in cells.values()):
        columns = _from_records(objects, name)
        title = "" if "task" in fields else "task"
        return {title: [*document]} | columns, _by_key(name, [*document])

    # An outer key with nothing under it gets an empty row, so that a task with no votes stays.
    objects = [cells or {"": None} for cells in objects]
    outer = [key for key, cells in zip(document, objects, strict=True) for _ in cells]
    cells = outer, [*chain.from_iterable(objects)], [*chain(*(c.values() for c in objects))]
    return dict(zip(KEYED, cells, strict=True)), _by_key(name, outer)

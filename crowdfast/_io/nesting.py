"""Lists and objects in cells, taken apart into a flat column for each path."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._utils.arrays import Flags, Offsets

#: Text that starts as JSON does, or as Python prints a list or a dict.
PACKED = (
    r"""^(\[\s*([\[{"'\]]|(-?[\d.]+|true|false|True|False|null|None|nan)\s*[,\]])|\{\s*["'}])"""
)
LISTS = (list, np.ndarray, set, frozenset)
#: Objects with more keys than this, that mostly lack them, are keyed by ids and not by fields.
_MANY_KEYS = 200
_LIST_TYPES = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType


@dataclass(frozen=True)
class Field:
    """The values at one path, end to end, and the lists that they were in, outermost first.

    List i of a level holds the items starts[i] to starts[i + 1] of the next.
    """

    leaves: Any
    lists: tuple[Offsets, ...] = ()
    #: For each level, which lists were there at all, be they empty.
    given: tuple[Flags, ...] = ()

    def within(self, sizes: Any, given: Flags) -> Field:
        """Return the field as the contents of lists of these sizes."""
        starts = np.append(0, np.cumsum(sizes, dtype=np.int64))
        return Field(self.leaves, (starts, *self.lists), (given, *self.given))

    def row_of(self, level: int, item: int) -> int:
        """Return the table's row that holds an item of this level."""
        for starts in reversed(self.lists[:level]):
            item = int(np.searchsorted(starts, item, "right")) - 1
        return item


def is_nested(cells: Any) -> bool:
    """Return whether a column holds lists or objects."""
    if isinstance(cells, pa.ChunkedArray):
        return bool(pa.types.is_nested(cells.type))
    holds_objects = isinstance(cells, list) or getattr(cells, "dtype", None) == np.dtype(object)
    return holds_objects and any(issubclass(kind, (dict, *LISTS)) for kind in {*map(type, cells)})


def unnest(cells: Any, path: str) -> Iterator[tuple[str, Field]]:
    """Yield each path in a column of Arrow's or of Python's values, with what it holds."""
    if isinstance(getattr(cells, "dtype", None), pd.ArrowDtype):
        cells = cells.array.__arrow_array__()
    if isinstance(cells, pa.ChunkedArray):
        return _unnest_arrow(cells, path)
    return _unnest_objects(list(cells), path)


def parse(text: str) -> Any:
    """Return the list or object that a text spells in JSON or in Python, or else the text."""
    if not re.match(PACKED, text):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            # NumPy prints ['a' 'b'], which Python would read as one text.
            spaced = re.sub(r"'\s+'", "', '", text) if "', '" not in text else text
            return ast.literal_eval(re.sub(r"(?<=[\[ ,])nan(?=[,\]])", "None", spaced))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return text


def _unnest_arrow(array: pa.ChunkedArray, path: str) -> Iterator[tuple[str, Field]]:
    kind = array.type
    if pa.types.is_map(kind):
        array = array.cast(pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type})))
    if pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _unnest_arrow(child, f"{path}.{field.name}")
    elif isinstance(array.type, _LIST_TYPES):
        sizes = pc.list_value_length(array).fill_null(0).to_numpy()
        yield from _within(
            _unnest_arrow(pc.list_flatten(array), path), sizes, np.asarray(array.is_valid())
        )
    else:
        yield path, Field(array)


def _unnest_objects(cells: list[Any], path: str) -> Iterator[tuple[str, Field]]:
    kinds = {*map(type, cells)}
    if any(issubclass(kind, LISTS) for kind in kinds):
        given = np.array([not _is_nothing(cell) for cell in cells], bool)
        lists = [
            cell if isinstance(cell, LISTS) else (cell,) if there else ()
            for cell, there in zip(cells, given, strict=True)
        ]
        inner = _unnest_objects([*chain.from_iterable(lists)], path)
        yield from _within(inner, [*map(len, lists)], given)
    elif any(issubclass(kind, dict) for kind in kinds):
        objects = [cell if isinstance(cell, dict) else {} for cell in cells]
        keys = dict.fromkeys(chain.from_iterable(objects))
        if len(keys) > _MANY_KEYS and 10 * sum(map(len, objects)) < len(keys) * len(objects):
            pairs = [[{"key": k, "value": v} for k, v in cell.items()] for cell in objects]
            yield from _unnest_objects(pairs, path)
            return
        plain = [None if isinstance(cell, dict) else cell for cell in cells]
        if not keys or not all(map(_is_nothing, plain)):
            yield path, Field(plain)
        for key in keys:
            yield from _unnest_objects([cell.get(key) for cell in objects], f"{path}.{key}")
    else:
        yield path, Field(cells)


def _within(
    fields: Iterator[tuple[str, Field]], sizes: Sequence[int], given: Flags
) -> Iterator[tuple[str, Field]]:
    """Put fields in the same lists, which they then share."""
    outer = Field(None).within(sizes, given)
    for path, field in fields:
        yield path, Field(field.leaves, outer.lists + field.lists, outer.given + field.given)


def _is_nothing(cell: object) -> bool:
    return cell is None or cell is pd.NA or (isinstance(cell, float) and cell != cell)

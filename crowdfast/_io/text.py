"""Cells as text, and text that a spreadsheet would take for a formula."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import Column, encode
from crowdfast._utils.errors import InputError

TEXT = pa.large_string()
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# Unicode's spaces, and what else cannot be seen: NUL, the zero-width space, the byte-order mark.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
FORMULA_STARTS = "-=+@－＝＋＠"
# Apostrophes count too, so that escaping can be undone exactly.
_FORMULA = rf"^['\s]*[{FORMULA_STARTS}]"


def cell_text(value: object) -> str | None:
    """Return a cell of a JSON file or a workbook as text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | list | dict | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=_as_json)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(value)


def _as_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def from_cells(cells: Sequence[object]) -> pa.ChunkedArray:
    """Return cells as a column of text, or of booleans if that is all that they are."""
    kinds = {*map(type, cells)} - {type(None)}
    if kinds == {bool}:
        return pa.chunked_array([cells], pa.bool_())
    try:
        return pa.chunked_array([cells if kinds == {str} else [*map(cell_text, cells)]], TEXT)
    except UnicodeError as error:  # JSON can spell half of a character
        raise InputError(f"a value is not valid Unicode: {error}") from None


def as_text(array: Any) -> Any:
    """Return an Arrow column of any type as text."""
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if kind in (TEXT, pa.string(), pa.bool_(), pa.null()) or pa.types.is_integer(kind):
        return array.cast(TEXT)
    if not pa.types.is_floating(kind):
        return pa.chunked_array([[*map(cell_text, array.to_pylist())]], TEXT)
    coded = array.cast(pa.float64()).combine_chunks().dictionary_encode()
    return pa.chunked_array([_float_texts(np.asarray(coded.dictionary)).take(coded.indices)])


def _float_texts(numbers: Any) -> pa.Array:
    """Return each `cell_text`. Where neither has an exponent, Arrow's is the same and faster."""
    sizes, texts = np.abs(numbers), pa.array(numbers, pa.float64()).cast(TEXT)
    others = ~((sizes >= 1e-4) & (sizes < 1e10))
    spelled = pa.array([*map(cell_text, numbers[others].tolist())], TEXT)
    return pc.replace_with_mask(texts, others, spelled)


def end_to_end(arrays: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Join columns into one: of text, if their types differ."""
    if len({array.type for array in arrays}) > 1:
        arrays = [as_text(array) for array in arrays]
    return pa.chunked_array([chunk for array in arrays for chunk in array.chunks], arrays[0].type)


def texts_of(values: pd.Index) -> pa.Array:
    """Return distinct values as one Arrow array of text."""
    if values.dtype.kind in "biu" or values.inferred_type == "string":
        array = pa.array(values)
        return (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).cast(TEXT)
    if values.dtype == np.float64:
        return _float_texts(values.to_numpy())
    return pa.array([*map(cell_text, values.tolist())], TEXT)


def encode_text(array: pa.ChunkedArray, name: str, escaped: bool) -> Column:
    """Encode a column, with its values as text less surrounding spaces."""
    column = encode(array, name)
    written = texts_of(column.values)
    clean = pc.utf8_trim(written, SPACES)
    clean = unescape(clean) if escaped else clean
    if not clean.equals(written):
        values = pc.if_else(pc.equal(clean, ""), None, clean)
        return column.replace(pd.Index(values.to_pandas()))
    return Column(column.codes, pd.Index(clean.to_pandas()), name)


def is_formula(texts: Any) -> Any:
    """Return which texts need an apostrophe in front to stay text in a spreadsheet."""
    risky = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(risky).as_py():
        return risky
    return pc.and_not(risky, pc.match_substring_regex(texts, NUMBER))


def escape(texts: Any, which: Any) -> Any:
    """Put an apostrophe before some texts."""
    return pc.if_else(which, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unescape(texts: pa.Array) -> pa.Array:
    """Take away the apostrophes that were put before formulas."""
    marked = pc.starts_with(texts, "'")
    if not pc.any(marked).as_py():
        return texts
    rest = pc.utf8_slice_codeunits(texts, 1)
    return pc.if_else(pc.and_(marked, is_formula(rest)), rest, texts)

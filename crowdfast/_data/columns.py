"""A column of ids or labels of any type, as integer codes and the values that they stand for."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdfast._data.numbering import number_integers, number_strings, recode, renumber
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError

MAX_ROWS = 2**31 - 1
_STRING_TYPES = (pa.string(), pa.large_string(), pa.string_view())


@dataclass(frozen=True)
class Column:
    """Row i holds values[codes[i]], or nothing where the code is -1.

    `replace`, `without`, `sorted` and `compact` change `codes` in place, so only the column that
    they return may be used afterwards.
    """

    codes: Codes
    values: pd.Index
    name: str = ""

    def replace(self, values: pd.Index) -> Column:
        """Give each value a new one. Those that become equal merge, and nulls become nothing."""
        mapping, merged = values.factorize()
        if len(merged) < len(values):
            recode(self.codes, mapping.astype(np.int32))
        return Column(self.codes, pd.Index(merged), self.name)

    def without(self, unwanted: NDArray[np.bool_]) -> Column:
        """Empty the rows that hold the values flagged in `unwanted`."""
        if not unwanted.any():
            return self
        mapping = np.where(unwanted, -1, np.cumsum(~unwanted) - 1).astype(np.int32)
        return Column(recode(self.codes, mapping), self.values[~unwanted], self.name)

    def compact(self) -> Column:
        """Forget the values that no row holds."""
        return self.without(self.counts() == 0)

    def first_values(self, most: int) -> list[Any]:
        """Return the first few values."""
        return (self.values if len(self.values) <= most else self.values[:most]).tolist()

    def counts(self) -> NDArray[np.intp]:
        """Return how many rows hold each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def take(self, rows: Any) -> Column:
        """Return some rows."""
        return Column(self.codes[rows], self.values, self.name)

    def copy(self) -> Column:
        """Return the column with codes of its own."""
        return Column(self.codes.copy(), self.values, self.name)

    def blank(self, rows: NDArray[np.bool_]) -> Column:
        """Return a copy with the flagged rows empty."""
        return Column(np.where(rows, np.int32(-1), self.codes), self.values, self.name)

    def holds(self, wanted: Any) -> NDArray[np.bool_]:
        """Return which rows hold one of the values flagged in `wanted`."""
        return np.append(np.asarray(wanted, bool), False)[self.codes]

    def sorted(self) -> Column:
        """Number the values in sorted order."""
        if self.values.dtype.kind != "O" and self.values.is_monotonic_increasing:
            return self
        order = sort_order(self.values)
        if (order[1:] > order[:-1]).all():
            return self
        return Column(renumber(self.codes, order, len(order)), self.values[order], self.name)


def sort_order(values: pd.Index) -> NDArray[np.intp]:
    """Return the order that sorts `values`; by their text if they cannot be compared."""
    try:
        return values.argsort()
    except TypeError:
        return np.argsort([str(value) for value in values])


def encode(source: Any, name: str) -> Column:
    """Encode a NumPy, pandas or Arrow column. NaN, None and the empty string are nothing.

    Numbers come out sorted, and other values in order of appearance.
    """
    if len(source) > MAX_ROWS:
        raise InputError(f"{name} has {len(source):,} rows; the limit in memory is {MAX_ROWS:,}")
    if not len(source):
        return Column(np.empty(0, np.int32), pd.Index([]), name)
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return _encode_arrow(pa.chunked_array(getattr(source, "chunks", [source])), name)
    if isinstance(source.dtype, np.dtype):
        array = source.to_numpy() if isinstance(source, pd.Series) else np.asarray(source)
        return _encode_numpy(array, name)
    if isinstance(source.dtype, pd.CategoricalDtype):
        return _look_up(source.array.codes, source.dtype.categories, name)
    if isinstance(source.array, pd.arrays.ArrowExtensionArray):
        return encode(pa.array(source.array), name)
    return _encode_objects(source.array, name)


def _encode_numpy(array: NDArray[Any], name: str) -> Column:
    if array.dtype.kind in "biuf" and array.itemsize <= 8:
        dtype = np.dtype(np.float32) if array.dtype == np.float16 else array.dtype.newbyteorder("=")
        bits = np.require(array, dtype, ["C", "A"]).view(f"i{dtype.itemsize}")
        codes, distinct = number_integers(bits)
        column = Column(codes, pd.Index(distinct.view(dtype), copy=False), name)
        return column if dtype.kind in "bi" else _tidy(column)
    if array.dtype.kind in "UT" or pd.api.types.infer_dtype(array) == "string":
        objects = array.astype(object, copy=False)
        return encode(pa.array(objects, pa.large_string(), from_pandas=True), name)
    return _encode_objects(array, name)


def _encode_arrow(array: pa.ChunkedArray, name: str) -> Column:
    if array.type in _STRING_TYPES:
        codes, distinct = number_strings(array)
        empty = np.diff(np.frombuffer(distinct.buffers()[1], np.int64, len(distinct) + 1)) == 0
        return Column(codes, pd.Index(distinct.to_pandas()), name).without(empty)
    if pa.types.is_nested(array.type):
        raise InputError(f"{name} holds values of type {array.type}, not single ids or labels")
    if pa.types.is_dictionary(array.type):
        return _encode_dictionary(array, name)
    if array.null_count == len(array):
        return Column(np.full(len(array), -1, np.int32), pd.Index([]), name)
    if array.null_count:  # NumPy would hold them as NaN, and round large integers
        present = encode(array.drop_null(), name)
        codes = np.full(len(array), -1, np.int32)
        codes[np.asarray(array.is_valid())] = present.codes
        return Column(codes, present.values, name)
    return encode(array.to_pandas(), name)


def _encode_dictionary(array: pa.ChunkedArray, name: str) -> Column:
    """Each chunk may have a dictionary of its own, and that may hold nulls or repeat a value."""
    chunks = array.chunks
    shared = all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks[1:])
    dictionaries = [chunk.dictionary for chunk in (chunks[:1] if shared else chunks)]
    words = encode(pa.chunked_array(dictionaries), name)
    starts = np.cumsum([0, *map(len, dictionaries)])
    codes = []
    for i, chunk in enumerate(chunks):
        mapping = words.codes if shared else words.codes[starts[i] : starts[i + 1]]
        codes.append(recode(np.array(chunk.indices.cast(pa.int32()).fill_null(-1)), mapping))
    return _look_up(np.concatenate(codes), words.values, name)


def _encode_objects(array: Any, name: str) -> Column:
    try:
        codes, distinct = pd.factorize(array)
    except TypeError as error:
        raise InputError(f"{name} must hold single ids or labels ({error})") from None
    listed = list(distinct)
    # Python holds True equal to 1, so they share a code. Beside numbers, it is the number.
    if any(map(_is_flag, listed)) and pd.api.types.infer_dtype(array[codes >= 0]) != "boolean":
        _refuse_lookalikes(listed, name)
        if not any(isinstance(value, str) for value in listed):
            listed = [int(value) if _is_flag(value) else value for value in listed]
    exact = any(isinstance(value, int) and abs(value) > 2**53 for value in listed)
    mixed = exact and any(isinstance(value, float) for value in listed)
    values = pd.Index(listed, dtype=object if mixed else None, tupleize_cols=False)
    return _tidy(Column(codes.astype(np.int32), values, name))


def _look_up(codes: NDArray[Any], categories: pd.Index, name: str) -> Column:
    """Encode a categorical column, leaving out the categories that no row has."""
    column = _encode_numpy(codes, name)
    column = column.without(column.values.to_numpy() < 0)
    return _tidy(Column(column.codes, categories[column.values.to_numpy()], name))


def _tidy(column: Column) -> Column:
    """Apply the rules that hold whatever type a column had."""
    column = column.without(np.asarray(column.values.isna()))
    values = column.values
    if values.dtype.kind == "f":
        # Missing values turn a column of integers into floats.
        numbers = values.to_numpy()
        if np.all((numbers == np.floor(numbers)) & (np.abs(numbers) <= 2**53)):
            values = values.astype(np.int64)
        return column.replace(values).sorted()
    if values.dtype.kind in "biu":
        return column.sorted()
    if values.dtype == object and values.inferred_type != "string":
        _refuse_lookalikes(values, column.name)
    return column.without(np.asarray(values == ""))


def _is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def _refuse_lookalikes(values: Any, name: str) -> None:
    """Refuse a value beside its own text, such as 1 and "1", or True and "true"."""
    texts = {value.strip().lower(): value for value in values if isinstance(value, str)}
    for value in values if texts else ():
        forms = [] if isinstance(value, str) else [str(value).lower()]
        if isinstance(value, Real | np.bool_) and value % 1 == 0:
            whole = int(value)  # type: ignore[arg-type]
            forms += [f"{whole}", f"{whole}.0", {0: "false", 1: "true"}.get(whole, f"{whole}")]
        for form in forms:
            if form in texts:
                raise InputError(
                    f"{name} holds both {value} and {texts[form]!r}; convert the column to one type"
                )

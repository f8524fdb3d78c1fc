"""A column of ids or labels of any type, as integer codes and the values that they stand for."""

from __future__ import annotations

from dataclasses import dataclass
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

    The methods change `codes` in place, so only the column that they return may be used afterwards.
    """

    codes: Codes
    values: pd.Index
    name: str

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

    def sorted(self) -> Column:
        """Number the values in sorted order."""
        if self.values.is_monotonic_increasing:
            return self
        order = sort_order(self.values)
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
        return _encode_numpy(np.asarray(source), name)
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
        kind = array.type.value_type
        plain = pa.dictionary(pa.int32(), pa.large_string() if kind in _STRING_TYPES else kind)
        whole = array.cast(plain).combine_chunks()
        values = pd.Index(whole.dictionary.to_pandas(integer_object_nulls=True))
        return _look_up(whole.indices.fill_null(-1).to_numpy(), values, name)
    if array.null_count:  # NumPy would hold them as NaN, and round large integers
        return _encode_arrow(array.dictionary_encode(), name)
    return encode(array.to_pandas(), name)


def _encode_objects(array: Any, name: str) -> Column:
    try:
        codes, distinct = pd.factorize(array)
    except TypeError as error:
        raise InputError(f"{name} must hold single ids or labels ({error})") from None
    values = pd.Index(list(distinct), tupleize_cols=False)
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


def _refuse_lookalikes(values: pd.Index, name: str) -> None:
    texts = {value for value in values if isinstance(value, str)}
    for value in values:
        if not isinstance(value, str) and str(value) in texts:
            raise InputError(
                f"{name} holds both {value} and {str(value)!r}; convert the column to one type"
            )
